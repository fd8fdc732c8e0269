"""A sparse EASE (Steck, 2019): each item as a ridge regression on its closest neighbours.

Neighbours that say the same thing then share one weight, where a sum would count each in full.
"""

from dataclasses import replace

import numpy as np

from rapidsrec.ops.arrays import ratio
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.two_hop import path_statistics
from rapidsrec.retrieval.neighbours import REGRESSED

USERS = 512  # about the most of one item that count
RIDGE = 8.0  # times the root of a neighbour's number of users
STEPS = 3


def coefficients(interactions: Csr, items: Array, neighbours: Csr) -> Array:
    """One for each entry of `neighbours`, which has a row for each of `items`.

    All the regressions are solved together, by conjugate gradients, so no Gram matrix is formed.
    A user counts by the inverse root of its degree.
    """
    xp, closest = interactions.backend.xp, neighbours.leading(REGRESSED)
    found = xp.zeros(neighbours.nnz, dtype=np.float32)
    if not (closest.nnz and interactions.nnz):
        return found
    users, weighted = (e.T.thinned(USERS) for e in (interactions, interactions.normalised(0.5, 0)))

    def times_gram(rows: Csr) -> Array:
        return path_statistics(rows, users, weighted, closest.rows, closest.indices)["sum"]

    def row_dots(left: Array, right: Array) -> Array:
        return xp.bincount(closest.rows, left * right).astype(np.float32)[closest.rows]

    diagonal = weighted.row_sums(xp.ones(weighted.shape[1], np.float32))[closest.indices]
    ridge = RIDGE * xp.sqrt(diagonal * weighted.data.mean())
    scales = ratio(1.0, diagonal + ridge)
    residual = times_gram(Csr.identity(interactions.backend, users.shape[0]).take(items))
    solution, direction = xp.zeros_like(residual), residual * scales
    size = row_dots(residual, direction)
    for _ in range(STEPS):
        moved = times_gram(replace(closest, data=direction)) + ridge * direction
        step = ratio(size, row_dots(direction, moved))
        solution += step * direction
        residual -= step * moved
        size, earlier = row_dots(residual, residual * scales), size
        direction = residual * scales + ratio(size, earlier) * direction
    found[xp.arange(neighbours.nnz) - neighbours.indptr[neighbours.rows] < REGRESSED] = solution
    return found
