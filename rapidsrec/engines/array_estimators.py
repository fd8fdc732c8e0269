"""The few scikit-learn estimators that we use, on device arrays, for a GPU that lacks cuML.

The CPU takes its nearest neighbours from here too: scikit-learn works them out in float64.
"""

from typing import Self

import numpy as np

from rapidsrec.ops.backend import Array, backend_of
from rapidsrec.ops.memory import block_bytes
from rapidsrec_kernels.cpu.nearest import keep_largest

DISTANCE_BYTES = {"cpu": 64 << 20, "cuda": 256 << 20}
NEWTON_STEPS = 50


class PCA:
    def __init__(self, n_components: int) -> None:
        self.count = n_components

    def fit(self, rows: Array) -> Self:
        centred = rows - rows.mean(axis=0)
        covariance = (centred.T @ centred).astype(np.float64) / (len(rows) - 1)
        variances, axes = backend_of(rows).xp.linalg.eigh(covariance)
        self.components_ = axes.T[::-1][: self.count].astype(np.float32)
        self.explained_variance_ = variances[::-1][: self.count].astype(np.float32)
        return self


class NearestNeighbors:
    def fit(self, rows: Array) -> Self:
        self.rows, self.half_squares = rows, (rows * rows).sum(axis=1) / 2
        return self

    def kneighbors(self, queries: Array, count: int, return_distance: bool) -> Array:
        backend = backend_of(queries)
        step = max(block_bytes(backend, DISTANCE_BYTES[backend.name]) // (4 * len(self.rows)), 1)
        nearest = backend.xp.empty((len(queries), count), dtype=np.int64)
        for first in range(0, len(queries), step):
            nearest[first:][:step] = self._best(queries[first:][:step] @ self.rows.T, count)
        return nearest

    def _best(self, dots: Array, count: int) -> Array:
        if (backend := backend_of(dots)).on_gpu:
            return backend.xp.argsort(self.half_squares - dots, axis=1)[:, :count]
        columns = np.zeros((len(dots), count), dtype=np.int32)
        values = np.full(columns.shape, -np.inf, dtype=dots.dtype)
        backend.launch(keep_largest, len(dots), dots, self.half_squares, columns, values, grain=32)
        return np.take_along_axis(columns, np.argsort(-values, axis=1), axis=1)


class LogisticRegression:
    """Of one column, by Newton's method, with the usual penalty of half the squared slope."""

    def __init__(self, tol: float) -> None:
        self.tolerance = tol

    def fit(self, rows: Array, labels: Array) -> Self:
        xp, x, line = backend_of(rows).xp, rows[:, 0], np.zeros(2)
        for _ in range(NEWTON_STEPS):
            chances = (1 + xp.tanh((float(line[0]) * x + float(line[1])) / 2)) / 2
            errors, weights = chances - labels, chances * (1 - chances)
            xx, x1, ones = (float((weights * x**power).sum()) for power in (2, 1, 0))
            gradient = [float((errors * x).sum()) + line[0], float(errors.sum())]
            step = np.linalg.solve([[xx + 1, x1], [x1, ones + 1e-12]], gradient)
            line -= step
            if np.abs(step).max() < self.tolerance:
                break
        self.coef_, self.intercept_ = line[:1], line[1:]
        return self
