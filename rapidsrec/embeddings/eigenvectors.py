"""The leading eigenvectors of a normalised graph, by Chebyshev-filtered subspace iteration.

A few rounds leave them approximate, which is enough: they span where long walks end up.
"""

import numpy as np

from rapidsrec.ops.backend import Array, backend_of
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.tables import copy_table, random_table, sparse_product, untiled

ORDER = 4  # of the filter in each round
DAMPED = 0.6  # it damps the eigenvalues under this share of the largest
NEGLIGIBLE = 1e-6  # of the largest squared length: such a direction is rounding


def _largest_eigenvalue(matrix: Csr) -> float:
    """From below, by the vector of the roots of the degrees."""
    roots = matrix.backend.xp.sqrt(matrix.degrees.astype(np.float32))
    return float((matrix.row_sums(roots) * roots).sum(dtype=np.float64)) / matrix.nnz


def _filtered(matrix: Csr, table: Array, largest: float) -> Array:
    """`table`, times a polynomial of `matrix` that stays within 1 for the damped eigenvalues."""
    radius, centre = largest * (1 + DAMPED) / 2, largest * (DAMPED - 1) / 2
    spmm, (earlier, current) = matrix.backend.kernels.spmm, (table * 0, table)
    for step in range(ORDER):
        scale = (2 if step else 1) / radius
        addend = current * np.float32(-centre)
        addend -= earlier * np.float32(1 / scale)
        earlier, current = current, matrix.backend.table(*table.shape, zeroed=False)
        spmm(matrix.indptr, matrix.indices, matrix.data, earlier, addend, scale, current)
    return current


def _axes(products: Array) -> tuple[Array, Array]:
    """Of a small symmetric matrix, largest first."""
    values, axes = backend_of(products).xp.linalg.eigh(products.astype(np.float64))
    return values[::-1], axes[:, ::-1]


def _orthonormal(table: Array) -> Array:
    """The same span. If that is narrower than the table, the last columns are zeros."""
    squares, axes = _axes(table.T @ table)
    least = NEGLIGIBLE * float(squares[0])
    scales = (squares > least) / squares.clip(least, None) ** 0.5
    return copy_table(table @ (axes * scales).astype(np.float32))


def leading_eigenvectors(matrix: Csr, count: int, rounds: int, seed: int) -> tuple[Array, Array]:
    """A table with a column for each, and the eigenvalues. `matrix` is symmetric and not empty.

    A node with no edges gets zeros.
    """
    largest = _largest_eigenvalue(matrix)
    table = untiled(random_table(matrix.backend, matrix.shape[0], count, 1.0, seed))[0]
    table[matrix.degrees == 0] = 0
    for _ in range(rounds):
        table = _orthonormal(_filtered(matrix, table, largest))
    values, axes = _axes(table.T @ sparse_product(matrix, table[None])[0])
    return copy_table(table @ axes.astype(np.float32)), values.astype(np.float32)
