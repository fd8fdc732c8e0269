"""How like the user each neighbour of the item is, and how like the item each of the user's is.

Each likeness is a weighted count of shared neighbours, and gives a column per statistic. The
largest values matter more than the sum: one citing paper whose other references the user has all
read says more than many that share one.
"""

from rapidsrec.bundle import Bundle
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns
from rapidsrec.features._two_hops import Factors, cosine_like, from_items, from_users, limited
from rapidsrec.ops.csr import Csr
from rapidsrec.settings import Settings

Config = Settings
Prepared = tuple[Factors, Factors]


def memory(config: Config, graph: Graph, content: int) -> int:
    return 80 * (graph.reads.nnz + graph.citations.nnz)


def prepare(config: Config, learnt: list[Bundle], graph: Graph) -> Prepared:
    reads, cites, links = graph.reads, graph.citations, graph.undirected_citations
    of_users = {
        "readers": (*cosine_like(reads, 0.25), reads.T),
        "near_readers": (*cosine_like(graph.coauthors.with_self_loops(), 0.25), reads.T),
        "citers_covered": (reads, cites.T.normalised(0, 1, smoothing=2), cites.T),
        "citers_rare": (reads.normalised(0, 0.5), cites.T, cites.T),
        "references_covered": (reads, cites.normalised(0, 1, smoothing=2), cites),
    }
    blocks = [(reads.T, 0, 0), (links.with_self_loops(), 0, graph.user_count)]
    everything = Csr.from_blocks(blocks, (graph.item_count, graph.node_count))
    of_items = {
        "coread": (*cosine_like(reads.T, 0.25), reads),
        "cocited": (*cosine_like(cites.T, 0), reads),
        "alike": (*cosine_like(everything, 0.25), reads),
    }
    return limited(of_users), limited(of_items)


def columns(prepared: Prepared, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    yield from from_users(prepared[0], pairs)
    advance(len(pairs) // 2)
    yield from from_items(prepared[1], pairs)
