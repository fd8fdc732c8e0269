"""Dense tables with one row per node, and the products that gather their rows.

Rows are padded with zeros to the kernels' width. A table that is gathered many times is stored as
(tiles, nodes, width): each tile holds some columns of every row, and fits the device's cache.
"""

import numpy as np

from rapidsrec.ops.arrays import ratio
from rapidsrec.ops.backend import Array, Backend, backend_of
from rapidsrec.ops.csr import Csr
from rapidsrec_kernels import ROW_MULTIPLE
from rapidsrec_kernels.portable.sampling import fill_uniform


def padded_width(dim: int) -> int:
    return -(-dim // ROW_MULTIPLE) * ROW_MULTIPLE


def copy_table(table: Array) -> Array:
    copy = backend_of(table).table(*table.shape, zeroed=False)
    copy[...] = table
    return copy


def random_table(backend: Backend, nodes: int, dim: int, bound: float, seed: int) -> Array:
    """(tiles, nodes, width), uniform on [-bound, bound) in the first `dim` columns."""
    width = min(padded_width(dim), backend.kernels.TILE_WIDTH)
    table = backend.table(-(-dim // width), nodes, width)
    backend.launch(fill_uniform, nodes, dim, bound, seed, table)
    return table


def mean_of_powers(matrix: Csr, table: Array, highest: int) -> Array:
    """The mean of `matrix**k @ table` for k from 0 to `highest`, by Horner's rule, per tile."""
    backend = matrix.backend
    out = backend.table(*table.shape, zeroed=False)
    buffers = backend.table(2, *table.shape[1:], zeroed=False)
    for tile in range(len(table)):
        current = table[tile]
        for power in range(1, highest + 1):
            last = power == highest
            target = out[tile] if last else buffers[power % 2]
            backend.kernels.spmm(
                matrix.indptr,
                matrix.indices,
                matrix.data,
                current,
                table[tile],
                1 / (highest + 1) if last else 1.0,
                target,
            )
            current = target
    return out


def sparse_product(matrix: Csr, table: Array, out: Array | None = None) -> Array:
    """`matrix @ table` for a tiled table."""
    backend = matrix.backend
    if out is None:
        out = backend.table(len(table), matrix.shape[0], table.shape[2], zeroed=False)
    for tile in range(len(table)):
        backend.kernels.spmm(
            matrix.indptr, matrix.indices, matrix.data, table[tile], None, 1.0, out[tile]
        )
    return out


def pair_dots(table: Array, left: Array, right: Array, others: Array | None = None) -> Array:
    """`table[left] . others[right]` for tiled tables, by default the same one, without copies."""
    backend, others = backend_of(table), table if others is None else others
    dots = backend.xp.zeros(len(left), dtype=np.float32)
    for tile in range(len(table)):
        backend.kernels.pair_dots(table[tile], left, right, dots, others[tile])
    return dots


def pair_distances(rows: Array, left: Array, right: Array) -> tuple[Array, Array, Array]:
    """Each pair's dot product, L1 distance and L2 distance in a (nodes, width) table."""
    backend = backend_of(rows)
    out = backend.xp.empty((3, len(left)), dtype=np.float32)
    backend.kernels.pair_distances(rows, left, right, out)
    return out[0], out[1], backend.xp.sqrt(out[2])


def unit_rows(matrix: Array) -> Array:
    """A padded table of the rows at unit length. Rows of zeros stay so."""
    backend = backend_of(matrix)
    rows = backend.table(len(matrix), padded_width(matrix.shape[1]))
    largest = backend.xp.maximum(matrix.max(axis=1), -matrix.min(axis=1))
    largest[largest == 0] = 1
    # Scaled first, so that no square overflows.
    backend.xp.divide(matrix, largest[:, None], out=rows[:, : matrix.shape[1]])
    rows *= ratio(1.0, row_norms(rows))[:, None]
    return rows


def row_norms(table: Array) -> Array:
    """Of a plain or a tiled table."""
    xp = backend_of(table).xp
    every = xp.arange(table.shape[-2], dtype=np.int32)
    return xp.sqrt(pair_dots(table.reshape(-1, *table.shape[-2:]), every, every))


def untiled(table: Array) -> Array:
    """A tiled table as one tile, which is laid out alike on every device."""
    tiles, nodes, width = table.shape
    out = backend_of(table).table(1, nodes, tiles * width, zeroed=False)
    for tile in range(tiles):
        out[0, :, tile * width : (tile + 1) * width] = table[tile]
    return out
