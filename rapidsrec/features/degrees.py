"""Degrees, the mean log degrees of neighbours, and direct links from the user to the item."""

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns, learn_nothing
from rapidsrec.features._support import support
from rapidsrec.settings import Settings

Config = Settings
fit = learn_nothing


def columns(fitted: Config, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    reads, readers, links = graph.reads, graph.reads.T, graph.undirected_citations
    for name, matrix, nodes in (
        ("user_items", reads, pairs.users),
        ("coauthors", graph.coauthors, pairs.users),
        ("item_readers", readers, pairs.items),
        ("references", graph.citations, pairs.items),
        ("citers", graph.citations.T, pairs.items),
    ):
        yield name, matrix.degrees[nodes]
    for name, neighbours, counted, nodes in (
        ("user_items_readers", reads, readers, pairs.users),
        ("user_items_links", reads, links, pairs.users),
        ("readers_items", readers, reads, pairs.items),
        ("links_readers", links, readers, pairs.items),
        ("links_links", links, links, pairs.items),
    ):
        logs = graph.backend.xp.log1p(counted.degrees.astype(np.float32))
        yield name, neighbours.row_normalised().row_sums(logs)[nodes]
    yield from support(graph, pairs)._asdict().items()
