"""Quick lists: the sum of the precomputed neighbours of a history's items."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rapidsrec.data.graph import Graph
from rapidsrec.data.sequences import recency_weights
from rapidsrec.ops.arrays import random_words
from rapidsrec.ops.backend import Array, Rebuildable
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.pushes import SampledProducts
from rapidsrec_kernels.portable.hashing import RANGE

# About the most items of a history that count.
LONGEST_HISTORY = 1000
# Each item's score moves by up to this share, so that none ties and any k gives the same order.
JITTER = 1e-3


def histories_of(graph: Graph, half_life: float | None) -> Csr:
    """From users to their items. `half_life` is in events, and None weighs all alike."""
    found = graph.interactions if half_life is None else graph.sequences.recent(half_life)
    return found.thinned(LONGEST_HISTORY)


@dataclass(frozen=True, eq=False)
class Neighbours(Rebuildable):
    matrix: Csr  # from items to items
    half_life: float | None = None

    @cached_property
    def _paths(self) -> SampledProducts:
        return SampledProducts([(self.matrix,)], self.matrix.degrees)

    @cached_property
    def _jitter(self) -> Array:
        luck = random_words(self.matrix.backend, self.matrix.shape[1], 0) / RANGE
        return (1 - JITTER * luck).astype(np.float32)

    def rows(self, items: Array) -> tuple[Csr, Csr]:
        """As `QuickLists.rows`, for one history, in order."""
        xp, shape = self.matrix.backend.xp, (1, self.matrix.shape[1])
        history = seen = Csr.from_edges(xp.zeros_like(items), items, shape)
        if self.half_life is not None:
            weights = recency_weights(xp.arange(len(items))[::-1], self.half_life)
            items, weights = items[weights > 0], weights[weights > 0]
            history = Csr.from_edges(xp.zeros_like(items), items, shape, weights)
        return history.thinned(LONGEST_HISTORY), seen

    def best(
        self, histories: Csr, seen: Csr, count: int, factors: Array | None = None
    ) -> tuple[Array, Array, Array]:
        """Rows, items and scores, in no order: up to `count` items that each row has not `seen`."""
        xp, rows = self.matrix.backend.xp, histories.shape[0]
        factors = self._jitter if factors is None else self._jitter * factors
        budgets = histories.degrees.astype(np.int64) * max(self.matrix.longest_row, 1) + 1
        paths = self._paths.after(histories, budgets)  # which are enough to be exact
        items, scores = paths.best(xp.arange(rows, dtype=np.int32), factors, seen, count)
        places, slots = xp.nonzero(items >= 0)
        return places, items[places, slots], scores[places, slots]

    def widened(self, item_count: int) -> "Neighbours":
        """For a graph with more items, which have no neighbours and are nobody's."""
        matrix, xp = self.matrix, self.matrix.backend.xp
        if not (added := item_count - matrix.shape[0]):
            return self
        indptr = xp.concatenate([matrix.indptr, xp.full(added, matrix.nnz, dtype=np.int32)])
        return replace(self, matrix=replace(matrix, indptr=indptr, shape=(item_count,) * 2))


class QuickLists:
    """For a graph's own users."""

    def __init__(self, graph: Graph, neighbours: Neighbours) -> None:
        self.graph, self.neighbours = graph, neighbours

    @cached_property
    def _histories(self) -> Csr:
        return histories_of(self.graph, self.neighbours.half_life)

    def rows(self, users: Array) -> tuple[Csr, Csr]:
        """Their histories, and what they have seen."""
        histories, barred = self._histories.take(users), self.graph.barred
        return histories, histories if self._histories is barred else barred.take(users)
