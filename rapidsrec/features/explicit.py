"""Degrees, shared neighbours and path counts."""

import numpy as np

from rapidsrec.bundle import Bundle
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns
from rapidsrec.features._paths import PathSettings, Products, products
from rapidsrec.features._support import support
from rapidsrec.ops.arrays import ratio

Config = PathSettings


def prepare(config: Config, learnt: list[Bundle], graph: Graph) -> Products:
    return products([(graph.reads, graph.reads.T, graph.reads)], graph, config)


def columns(prepared: Products, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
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
    paths = prepared.read(pairs.users, pairs.items, advance)[0]
    yield "apap_count", paths
    # Of all the (item of the user, reader of the item) combinations, the share that are edges.
    yield "apap_ratio", ratio(paths, user_degree * item_degree)
