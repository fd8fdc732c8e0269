"""Small estimators: from scikit-learn on the CPU, and from cuML or `array_estimators` on a GPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from rapidsrec.engines import array_estimators
from rapidsrec.engines.credits import credit
from rapidsrec.engines.rapids import calling
from rapidsrec.ops.backend import Array, Backend


@dataclass(frozen=True)
class Estimators:
    backend: Backend

    @contextmanager
    def _library(self) -> Iterator[Any]:
        """PCA, NearestNeighbors and LogisticRegression, as scikit-learn has them."""
        if self.backend.on_gpu:
            credit("CuPy")
            yield array_estimators
            return
        from sklearn import decomposition, linear_model

        credit("scikit-learn")
        yield SimpleNamespace(
            PCA=partial(decomposition.PCA, svd_solver="covariance_eigh"),
            NearestNeighbors=array_estimators.NearestNeighbors,
            LogisticRegression=linear_model.LogisticRegression,
        )

    def principal_axes(self, rows: Array, count: int) -> tuple[Array, Array]:
        """The `count` axes of most variance, as rows, and those variances."""
        if rows.shape[1] == 1:  # which cuML refuses
            return self.backend.xp.ones((1, 1), dtype=np.float32), rows.var(axis=0, ddof=1)
        with self._library() as library:
            fitted = library.PCA(n_components=count).fit(rows)
            axes, xp = fitted.components_, self.backend.xp
            # An axis has no sign of its own. Take scikit-learn's, so that the devices agree.
            largest = axes[xp.arange(len(axes)), abs(axes).argmax(axis=1)]
            return axes * xp.sign(largest)[:, None], fitted.explained_variance_

    def nearest(self, rows: Array) -> Callable[[Array, int], Array]:
        """A function from queries and a count to the positions of each one's nearest rows."""
        with self._library() as library:
            fitted = library.NearestNeighbors().fit(rows)

        def search(queries: Array, count: int) -> Array:
            with self._library():
                return fitted.kneighbors(queries, count, return_distance=False)

        return search

    def calibration(self, log_odds: Array, labels: Array) -> tuple[float, float]:
        """The slope and offset that best turn `log_odds` into the labels' (Platt, 1999)."""
        with self._library() as library:
            regression = library.LogisticRegression(tol=1e-6)
            fitted = regression.fit(log_odds.astype(np.float64)[:, None], labels.astype(np.int32))
            return float(fitted.coef_.ravel()[0]), float(fitted.intercept_.ravel()[0])


class CumlEstimators(Estimators):
    @contextmanager
    def _library(self) -> Iterator[Any]:
        with calling(self.backend, "cuml") as cuml:
            on_device = {"output_type": "cupy"}
            yield SimpleNamespace(
                PCA=partial(cuml.PCA, svd_solver="full", **on_device),
                NearestNeighbors=partial(cuml.NearestNeighbors, algorithm="brute", **on_device),
                LogisticRegression=partial(cuml.LogisticRegression, **on_device),
            )
