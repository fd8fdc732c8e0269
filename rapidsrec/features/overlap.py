"""How similar each end of a pair is to the other end's neighbours, by the neighbours they share.

Each similarity is a weighted count, and gives a column per statistic. The largest values matter
more than the sum: one citing paper whose other references the user all has says more than many
that share one.
"""

from typing import NamedTuple

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import Columns
from rapidsrec.features.common.two_hops import Factors, cosine_like, from_items, from_users, limited
from rapidsrec.ops.arrays import Advance
from rapidsrec.ops.csr import Csr
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.settings import Settings

Config = Settings


class Prepared(NamedTuple):
    from_user: Factors
    from_item: Factors


def memory(config: Config, graph: Graph, content: int) -> int:
    return 40 * graph.entry_count


def width(config: Config, graph: Graph, content: int) -> int:
    of_users, of_items = len(graph.relations_of("user")), len(graph.relations_of("item"))
    return 5 * (3 + of_users + 4 * of_items)


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Prepared:
    edges = graph.interactions
    from_user = {"similar_users": (*cosine_like(edges, 0.25), edges.T)}
    from_item = {"similar_items": (*cosine_like(edges.T, 0.25), edges)}
    for name, relation in graph.relations_of("user").items():
        circles = relation.undirected.with_self_loops()
        from_user[f"{name}:similar_users"] = (*cosine_like(circles, 0.25), edges.T)
    for name, relation in graph.relations_of("item").items():
        out, into = relation.edges, relation.edges.T
        from_user[f"{name}:sources_covered"] = (edges, into.normalised(0, 1, smoothing=2), into)
        from_user[f"{name}:sources_rare"] = (edges.normalised(0, 0.5), into, into)
        from_user[f"{name}:targets_covered"] = (edges, out.normalised(0, 1, smoothing=2), out)
        from_item[f"{name}:similar_items"] = (*cosine_like(into, 0), edges)
    blocks = [(edges.T, 0, 0), (graph.item_links.with_self_loops(), 0, graph.user_count)]
    neighbourhoods = Csr.from_blocks(blocks, (graph.item_count, graph.node_count))
    from_item["similar_neighbourhoods"] = (*cosine_like(neighbourhoods, 0.25), edges)
    return Prepared(limited(from_user), limited(from_item))


def columns(prepared: Prepared, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    yield from from_users(prepared.from_user, pairs)
    advance(len(pairs) // 2)
    yield from from_items(prepared.from_item, pairs)
