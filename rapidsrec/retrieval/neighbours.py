"""Each item's precomputed neighbours. Their sum over a history is a quick list."""

import json
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rapidsrec.ops.arrays import random_words, ratio
from rapidsrec.ops.backend import Array, Rebuildable
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.pushes import SampledProducts
from rapidsrec.runtime.bundle import Bundle, as_json
from rapidsrec_kernels.portable.hashing import RANGE

# Each item's score moves by up to this share, so that none ties and any k gives the same order.
JITTER = 1e-3
NEAR_ITEMS = 60
REGRESSED = 50  # of an item's first neighbours


@dataclass(frozen=True)
class Mix:
    weights: dict[str, float]  # of each kind of neighbour
    power: float = 0.15  # of the neighbour's degree
    half_life: float | None = None  # of a history, in events


@dataclass(frozen=True, eq=False)
class Neighbours(Rebuildable):
    matrix: Csr  # from items to items, strongest first
    mix: Mix  # with no weights if an earlier format did not keep them
    coefficients: Array | None = None  # of `training.regression`, for each entry of the matrix

    @classmethod
    def from_bundle(cls, arrays: Bundle) -> "Neighbours":
        shape = (len(arrays["indptr"]) - 1,) * 2
        matrix = Csr(arrays["indptr"], arrays["items"], arrays["weights"], shape)
        return cls(matrix, Mix(**json.loads(arrays["mix.json"])), arrays.get("coefficients"))

    def as_bundle(self) -> Bundle:
        matrix, mix = self.matrix, as_json(vars(self.mix))
        return {
            "indptr": matrix.indptr,
            "items": matrix.indices,
            "weights": matrix.data,
            "mix.json": mix,
        } | ({} if self.coefficients is None else {"coefficients": self.coefficients})

    @property
    def regression(self) -> Csr | None:
        """From each item to those that predict it."""
        if self.coefficients is None:
            return None
        return replace(self.matrix, data=self.coefficients).leading(REGRESSED)

    @cached_property
    def _paths(self) -> SampledProducts:
        return SampledProducts([(self.matrix,)], self.matrix.degrees)

    @cached_property
    def jitter(self) -> Array:
        luck = random_words(self.matrix.backend, self.matrix.shape[1], 0) / RANGE
        return (1 - JITTER * luck).astype(np.float32)

    def _slots(
        self, histories: Csr, seen: Csr, count: int, factors: Array | None
    ) -> tuple[Array, Array]:
        rows = self.matrix.backend.xp.arange(histories.shape[0], dtype=np.int32)
        factors = self.jitter if factors is None else self.jitter * factors
        budgets = histories.degrees.astype(np.int64) * max(self.matrix.longest_row, 1) + 1
        paths = self._paths.after(histories, budgets)  # which are enough to be exact
        return paths.best(rows, factors, seen, count)

    def best(self, histories: Csr, seen: Csr, count: int, factors: Array | None = None) -> Csr:
        """Each row's scores for up to `count` items that it has not `seen`, in no order."""
        return Csr.from_slots(*self._slots(histories, seen, count, factors), self.matrix.shape[1])

    def near(self, histories: Csr, seen: Csr) -> Csr:
        """The best few items, as a history in its own right. A row adds up to 1.

        The last place weighs 0, so it does not matter which item rounding puts there.
        """
        items, scores = self._slots(histories, seen, NEAR_ITEMS, None)
        scores = scores - scores[:, :1]  # a heap has its least first
        items[scores <= 0] = -1
        totals = scores.sum(axis=1, keepdims=True, dtype=np.float64)
        return Csr.from_slots(items, ratio(scores, totals), self.matrix.shape[1])

    def widened(self, item_count: int) -> "Neighbours":
        """For a graph with more items, which have no neighbours and are nobody's."""
        matrix, xp = self.matrix, self.matrix.backend.xp
        if not (added := item_count - matrix.shape[0]):
            return self
        indptr = xp.concatenate([matrix.indptr, xp.full(added, matrix.nnz, dtype=np.int32)])
        return replace(self, matrix=replace(matrix, indptr=indptr, shape=(item_count,) * 2))
