"""Degrees, shared neighbours and path counts."""

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import Columns
from rapidsrec.features.common.paths import PathSettings, Products, products
from rapidsrec.features.common.support import degree_columns, item_support, user_support
from rapidsrec.ops.arrays import Advance, ratio
from rapidsrec.runtime.bundle import Bundle

Config = PathSettings


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Products:
    edges = graph.interactions
    return products([(edges, edges.T, edges)], graph, config)


def columns(prepared: Products, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    degrees, by_items = degree_columns(graph, pairs), item_support(graph, pairs)
    yield from degrees.items()
    for name, count in user_support(graph, pairs).items():
        yield f"{name}:support", count
        yield f"{name}:support_share", ratio(count, degrees[f"{name}:degree"])
        yield f"{name}:any_support", count > 0
    for (name, way), count in by_items.items():
        either = degrees["user_degree"] + degrees[f"{name}:{way}_degree"] - count
        yield f"{name}:{way}_support", count
        yield f"{name}:{way}_jaccard", ratio(count, either)
    if by_items:
        yield "item_support", sum(by_items.values())
    paths = prepared.read(pairs.users, pairs.items, advance)[0]
    yield "three_hop_paths", paths
    # Of all the (item of the user, user of the item) combinations, the share that are edges.
    yield "three_hop_share", ratio(paths, degrees["user_degree"] * degrees["item_degree"])
