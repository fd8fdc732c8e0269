"""How like the user each neighbour of the item is, and how like the item each of the user's is.

Each likeness is a weighted count of shared neighbours, and gives a column per statistic. The
largest values matter more than the sum: one citing paper whose other references the user has all
read says more than many that share one.
"""

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns, learn_nothing
from rapidsrec.ops.arrays import stable_order
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.two_hop import path_statistics
from rapidsrec.settings import Settings

Config = Settings
fit = learn_nothing


def _cosine_like(matrix: Csr, rare: float) -> tuple[Csr, Csr]:
    """Factors of the cosine of two rows, with a shared column discounted by its degree."""
    weighted = matrix.normalised(0.5, rare)
    return weighted, weighted.T


def columns(fitted: Config, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    reads, cites, links = graph.reads, graph.citations, graph.undirected_citations
    from_user = {
        "readers": (*_cosine_like(reads, 0.25), reads.T),
        "near_readers": (*_cosine_like(graph.coauthors.with_self_loops(), 0.25), reads.T),
        "citers_covered": (reads, cites.T.normalised(0, 1, smoothing=2), cites.T),
        "citers_rare": (reads.normalised(0, 0.5), cites.T, cites.T),
        "references_covered": (reads, cites.normalised(0, 1, smoothing=2), cites),
    }
    for name, factors in from_user.items():
        for statistic, column in path_statistics(*factors, pairs.users, pairs.items).items():
            yield f"{name}_{statistic}", column
    advance(len(pairs) // 2)

    blocks = [(reads.T, 0, 0), (links.with_self_loops(), 0, graph.user_count)]
    everything = Csr.from_blocks(blocks, (graph.item_count, graph.node_count))
    from_item = {
        "coread": _cosine_like(reads.T, 0.25),
        "cocited": _cosine_like(cites.T, 0),
        "alike": _cosine_like(everything, 0.25),
    }
    xp, by_item = graph.backend.xp, stable_order(pairs.items)
    items, users = pairs.items[by_item], pairs.users[by_item]
    place = xp.empty(len(pairs), dtype=np.int64)
    place[by_item] = xp.arange(len(pairs))
    for name, (there, back) in from_item.items():
        for statistic, column in path_statistics(there, back, reads, items, users).items():
            yield f"{name}_{statistic}", column[place]
