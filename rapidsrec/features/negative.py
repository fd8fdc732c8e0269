"""Negative evidence: support that is missing, and how surprising that is."""

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import Columns
from rapidsrec.features.common.support import item_support, user_support
from rapidsrec.ops.arrays import Advance
from rapidsrec.runtime.settings import Settings

Config = Settings


def columns(prepared: object, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    xp = graph.backend.xp
    no_users, no_items = (
        sum(support(graph, pairs).values(), xp.zeros(len(pairs), np.float32)) == 0
        for support in (user_support, item_support)
    )
    unsupported = no_users & no_items
    yield "no_item_support", no_items
    yield "unsupported", unsupported
    for name, flag, matrix, nodes in (
        ("popular_unsupported", unsupported, graph.interactions.T, pairs.items),
        ("active_unsupported", unsupported, graph.interactions, pairs.users),
        ("linked_user_unsupported", no_users, graph.user_links, pairs.users),
        ("linked_item_unsupported", no_items, graph.item_links, pairs.items),
    ):
        yield name, flag * xp.log1p(matrix.degrees.astype(np.float32))[nodes]
