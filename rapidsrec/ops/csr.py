"""A sparse matrix as three arrays that either device's kernels can read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rapidsrec.ops.arrays import (
    distinct,
    distinct_with_inverse,
    is_member,
    offsets_of,
    owners,
    segment_places,
    stable_order,
)
from rapidsrec.ops.backend import Array, Backend, Rebuildable, backend_of
from rapidsrec.ops.ranks import best_first
from rapidsrec_kernels.portable.hashing import RANGE, draw

# A `column_count` that suits any ids or nodes.
ID_RANGE = 1 << 32


def pair_keys(rows: Array, columns: Array, column_count: int) -> Array:
    """One sortable int64 per pair: an item-item key overflows int32 past 46,340 items."""
    return rows.astype(np.int64) * column_count + columns


def split_keys(keys: Array, column_count: int) -> tuple[Array, Array]:
    rows = keys // column_count
    return rows.astype(np.int32), (keys - rows * column_count).astype(np.int32)


@dataclass(frozen=True, eq=False)
class Csr(Rebuildable):
    """int32 indices and float32 values. Rows are sorted and free of repeats, unless `grouped`."""

    indptr: Array
    indices: Array
    data: Array
    shape: tuple[int, int]
    symmetric: bool = field(default=False, kw_only=True)  # then it is its own transpose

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
    def empty(cls, backend: Backend, shape: tuple[int, int]) -> "Csr":
        nothing = backend.xp.empty(0, dtype=np.int32)
        return cls.from_edges(nothing, nothing, shape)

    @classmethod
    def identity(cls, backend: Backend, size: int) -> "Csr":
        bounds = backend.xp.arange(size + 1, dtype=np.int32)
        return cls(bounds, bounds[:-1], backend.xp.ones(size, dtype=np.float32), (size, size))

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

    @classmethod
    def from_blocks(cls, blocks: list[tuple["Csr", int, int]], shape: tuple[int, int]) -> "Csr":
        """Join matrices that do not overlap, each given with its first row and column."""
        join = blocks[0][0].backend.xp.concatenate
        blocks = sorted(blocks, key=lambda block: block[2])  # so that rows come out sorted
        return cls.grouped(
            join([matrix.rows + down for matrix, down, _ in blocks]),
            join([matrix.indices + right for matrix, _, right in blocks]),
            join([matrix.data for matrix, _, _ in blocks]),
            shape,
        )

    @classmethod
    def from_slots(cls, columns: Array, values: Array, width: int) -> "Csr":
        """From two arrays with a row of slots for each row. A column of -1 is none."""
        used = columns >= 0
        indptr = offsets_of(used.sum(axis=1), np.int32)
        return cls(indptr, columns[used], values[used], (len(columns), width))

    @classmethod
    def stacked(cls, parts: Sequence["Csr"]) -> "Csr":
        """One under another."""
        if len(parts) == 1:
            return parts[0]
        join = parts[0].backend.xp.concatenate
        indptr = offsets_of(join([part.degrees for part in parts]), np.int32)
        entries = join([part.indices for part in parts]), join([part.data for part in parts])
        return cls(indptr, *entries, (len(indptr) - 1, parts[0].shape[1]))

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
    def longest_row(self) -> int:
        return int(self.degrees.max())

    @cached_property
    def largest_value(self) -> float:
        """In magnitude."""
        return float(abs(self.data).max()) if self.nnz else 0.0

    @cached_property
    def rows(self) -> Array:
        """The row of each entry."""
        return owners(self.indptr).astype(np.int32, copy=False)

    @cached_property
    def keys(self) -> Array:
        """The `pair_keys` of the entries."""
        return pair_keys(self.rows, self.indices, self.shape[1])

    def holds(self, rows: Array, columns: Array) -> Array:
        return is_member(pair_keys(rows, columns, self.shape[1]), self.keys)

    @cached_property
    def _transposed(self) -> "Csr":
        return Csr.grouped(self.indices, self.rows, self.data, (self.shape[1], self.shape[0]))

    @property
    def T(self) -> "Csr":
        return self if self.symmetric else self._transposed

    @property
    def unsigned(self) -> tuple[Array, Array, Array]:
        """For a kernel. Unsigned indices save Numba a test for negative ones on every access."""
        return self.indptr.view(np.uint32), self.indices.view(np.uint32), self.data

    def where(self, kept: Array) -> "Csr":
        """The entries that a mask keeps."""
        return Csr._from_sorted(self.rows[kept], self.indices[kept], self.data[kept], self.shape)

    def thinned(self, most: int) -> "Csr":
        """About `most` entries of each longer row. Such rows tend to keep the same columns."""
        if self.longest_row <= most:
            return self
        luck = draw(1, self.indices.astype(np.int64)) / RANGE
        return self.where(luck * self.degrees[self.rows] < most)

    def strongest(self, most: int) -> "Csr":
        """The `most` largest entries of each row."""
        if self.longest_row <= most:
            return self
        kept = self.degrees[self.rows] <= most
        crowded = self.backend.xp.flatnonzero(~kept)
        order, places = best_first(self.data[crowded], self.rows[crowded])
        kept[crowded[order[places < most]]] = True
        return self.where(kept)

    def leading(self, most: int) -> "Csr":
        """The first `most` entries of each row."""
        sizes = self.backend.xp.minimum(self.degrees, most)
        rows, places = segment_places(sizes)
        at = self.indptr[rows] + places
        return Csr(offsets_of(sizes, np.int32), self.indices[at], self.data[at], self.shape)

    def with_self_loops(self) -> "Csr":
        xp = self.backend.xp
        every = xp.arange(self.shape[0], dtype=np.int32)
        rows, columns = (xp.concatenate([end, every]) for end in (self.rows, self.indices))
        return Csr.from_edges(rows, columns, self.shape)

    def undirected(self) -> "Csr":
        """Each edge in both directions, with weight 1."""
        xp = self.backend.xp
        ends = [self.rows, self.indices]
        both = Csr.from_edges(xp.concatenate(ends), xp.concatenate(ends[::-1]), self.shape)
        return replace(both, symmetric=True)

    def normalised(self, by_row: float, by_column: float, smoothing: int = 0) -> "Csr":
        """The same edges, each divided by these powers of its two ends' degrees + `smoothing`."""
        xp, data = self.backend.xp, self.data
        for power, ends in ((by_row, self.rows), (by_column, self.indices)):
            if power and self.nnz:
                degrees = xp.maximum(xp.bincount(ends) + smoothing, 1)
                data = data * (degrees.astype(np.float64) ** -power).astype(np.float32)[ends]
        return replace(self, data=data, symmetric=self.symmetric and by_row == by_column)

    def row_normalised(self) -> "Csr":
        return self.normalised(1, 0)

    def symmetrically_normalised(self) -> "Csr":
        return self.normalised(0.5, 0.5)

    def top(self, count: int) -> "Csr":
        """The first `count` rows."""
        stop = int(self.indptr[count])
        parts = self.indptr[: count + 1], self.indices[:stop], self.data[:stop]
        return Csr(*parts, (count, self.shape[1]))

    def entries(self, rows: Array) -> tuple[Array, Array]:
        """For each entry of these rows: the position of its row among them, and its own."""
        places, offsets = segment_places(self.degrees[rows])
        return places, self.indptr[rows][places] + offsets

    def take(self, rows: Array) -> "Csr":
        """These rows, in this order."""
        if len(rows) == 1 and not self.backend.on_gpu:  # a query's, in far fewer steps
            bounds = self.indptr[rows[0] : rows[0] + 2]
            own = slice(*bounds)
            return Csr(bounds - bounds[0], self.indices[own], self.data[own], (1, self.shape[1]))
        at, indptr = self.entries(rows)[1], offsets_of(self.degrees[rows], np.int32)
        return Csr(indptr, self.indices[at], self.data[at], (len(rows), self.shape[1]))

    def __matmul__(self, other: "Csr") -> "Csr":
        """For a product with few paths, since it lists them all."""
        firsts, seconds = other.entries(self.indices)
        shape, values = (self.shape[0], other.shape[1]), self.data[firsts] * other.data[seconds]
        return Csr.from_edges(self.rows[firsts], other.indices[seconds], shape, values)

    def column_sums(self, values: Array) -> Array:
        """`values @ self` for a vector."""
        xp = self.backend.xp
        if not self.nnz:
            return xp.zeros(self.shape[1])
        return xp.bincount(self.indices, self.data * values[self.rows], self.shape[1])

    def row_sums(self, values: Array) -> Array:
        """`self @ values` for a vector."""
        totals = offsets_of(self.data * values[self.indices], np.float64)[self.indptr]
        return (totals[1:] - totals[:-1]).astype(np.float32)
