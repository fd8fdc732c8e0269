"""The validation split."""

from dataclasses import dataclass, replace

from rapidsrec.backend import Array
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.ops.arrays import derive_seed, distinct, is_member, permutation
from rapidsrec.ops.csr import Csr, split_keys
from rapidsrec.ops.sampling import non_edge_keys


@dataclass(frozen=True, eq=False)
class Validation:
    graph: Graph  # without the held-out rows
    pairs: Pairs
    labels: Array  # bool, one per pair


def held_out_count(rows: int, share: float) -> int:
    return min(round(rows * share), rows - 1)


def split_by_row(graph: Graph, row_keys: Array, share: float, seed: int) -> Validation:
    """Hold out a share of the training rows, against as many uniform non-edges.

    `row_keys` are sorted and keep their repeats, so a held-out edge can remain in the graph.
    """
    backend, items = graph.backend, graph.item_count
    count = held_out_count(len(row_keys), share)
    shuffled = row_keys[permutation(backend, len(row_keys), derive_seed(seed, 0))]
    cells = graph.user_count * items
    negatives = non_edge_keys(graph.read_keys, cells, count, derive_seed(seed, 1))
    keys = distinct(backend.xp.concatenate([shuffled[:count], negatives]))
    kept = Csr.from_edges(*split_keys(shuffled[count:], items), graph.reads.shape)
    labels = is_member(keys, graph.read_keys)
    return Validation(replace(graph, reads=kept), Pairs.from_keys(keys, items), labels)
