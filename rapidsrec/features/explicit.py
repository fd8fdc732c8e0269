"""Degrees, shared neighbours and path counts."""

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns, learn_nothing
from rapidsrec.features._support import support
from rapidsrec.ops.arrays import ratio
from rapidsrec.ops.paths import read_products
from rapidsrec.settings import Settings

Config = Settings
fit = learn_nothing


def columns(fitted: Config, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    reads, links = graph.reads, support(graph, pairs)
    user_degree = reads.degrees[pairs.users].astype(np.float32)
    item_degree = reads.T.degrees[pairs.items].astype(np.float32)
    coauthors = graph.coauthors.degrees[pairs.users]
    yield "user_degree", user_degree
    yield "item_degree", item_degree
    yield "coauthors", coauthors
    yield "coauthor_readers", links.coauthor_readers
    yield "coauthor_reader_ratio", ratio(links.coauthor_readers, coauthors)
    yield "any_coauthor_reader", links.coauthor_readers > 0
    for name, matrix, shared in (
        ("references", graph.citations, links.references_read),
        ("citers", graph.citations.T, links.citers_read),
    ):
        degree = matrix.degrees[pairs.items]
        yield name, degree
        yield f"{name}_read", shared
        yield f"{name}_jaccard", ratio(shared, user_degree + degree - shared)
    yield "app_count", links.references_read + links.citers_read
    paths = read_products([(reads, reads.T, reads)], pairs.users, pairs.items, advance)[0]
    yield "apap_count", paths
    # Of all the (item of the user, reader of the item) combinations, the share that are edges.
    yield "apap_ratio", ratio(paths, user_degree * item_degree)
