"""A sparse matrix as three arrays that either device's kernels can read."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rapidsrec.backend import Array, Backend, backend_of
from rapidsrec.ops.arrays import distinct, distinct_with_inverse, ratio, stable_order


def pair_keys(rows: Array, columns: Array, column_count: int) -> Array:
    """One sortable int64 per pair: an item-item key overflows int32 past 46,340 items."""
    return rows.astype(np.int64) * column_count + columns


def split_keys(keys: Array, column_count: int) -> tuple[Array, Array]:
    rows = keys // column_count
    return rows.astype(np.int32), (keys - rows * column_count).astype(np.int32)


@dataclass(frozen=True, eq=False)
class Csr:
    """int32 indices and float32 values. Rows are sorted and free of repeats, unless `grouped`."""

    indptr: Array
    indices: Array
    data: Array
    shape: tuple[int, int]

    @classmethod
    def from_edges(
        cls, rows: Array, columns: Array, shape: tuple[int, int], weights: Array | None = None
    ) -> "Csr":
        """Repeats count once. With `weights` they add up instead."""
        xp = backend_of(rows).xp
        keys = pair_keys(rows, columns, shape[1])
        if weights is None or len(keys) == 0:
            keys = distinct(keys)
            data = xp.ones(len(keys), dtype=np.float32)
        else:
            keys, inverse = distinct_with_inverse(keys)
            data = xp.bincount(inverse, weights=weights).astype(np.float32)
        return cls._from_sorted(*split_keys(keys, shape[1]), data, shape)

    @classmethod
    def grouped(cls, rows: Array, columns: Array, data: Array, shape: tuple[int, int]) -> "Csr":
        """Keep every entry, in its given order within its row."""
        order = stable_order(rows)
        return cls._from_sorted(rows[order], columns[order], data[order], shape)

    @classmethod
    def _from_sorted(
        cls, rows: Array, columns: Array, data: Array, shape: tuple[int, int]
    ) -> "Csr":
        xp = backend_of(rows).xp
        indptr = xp.searchsorted(rows, xp.arange(shape[0] + 1, dtype=np.int32))
        return cls(indptr.astype(np.int32), columns, data, shape)

    @property
    def backend(self) -> Backend:
        return backend_of(self.indptr)

    @property
    def nnz(self) -> int:
        return len(self.indices)

    @cached_property
    def degrees(self) -> Array:
        return self.indptr[1:] - self.indptr[:-1]

    @cached_property
    def rows(self) -> Array:
        """The row of each entry."""
        xp = self.backend.xp
        entries = xp.arange(self.nnz, dtype=np.int32)
        return (xp.searchsorted(self.indptr, entries, side="right") - 1).astype(np.int32)

    @cached_property
    def T(self) -> "Csr":
        return Csr.grouped(self.indices, self.rows, self.data, (self.shape[1], self.shape[0]))

    def undirected(self) -> "Csr":
        """Each edge in both directions, with weight 1."""
        xp = self.backend.xp
        ends = [self.rows, self.indices]
        return Csr.from_edges(xp.concatenate(ends), xp.concatenate(ends[::-1]), self.shape)

    def row_normalised(self) -> "Csr":
        """The same edges, weighted 1 / degree of the row."""
        return replace(self, data=ratio(1.0, self.degrees)[self.rows])

    def symmetrically_normalised(self) -> "Csr":
        """The same undirected edges, weighted 1 / sqrt of the two ends' degrees."""
        scale = self.backend.xp.sqrt(ratio(1.0, self.degrees))
        return replace(self, data=scale[self.rows] * scale[self.indices])
