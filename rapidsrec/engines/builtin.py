"""The engine that needs no RAPIDS: Arrow, our own kernels, and scikit-learn on the CPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from rapidsrec.backend import Array, Backend, to_host
from rapidsrec.engines import array_estimators
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.paths import multiply_by_kernel
from rapidsrec.ops.sampling import uniform_non_edges
from rapidsrec.ops.walks import random_walks

Columns = dict[str, Any]  # arrays on the host or the device, or Arrow arrays
PARQUET_ROWS = 1 << 20


def as_table(columns: Columns) -> pa.Table:
    return pa.table({k: v if isinstance(v, pa.Array) else to_host(v) for k, v in columns.items()})


class Engine:
    """Each method that hands its work to a library adds that library's name to `ran`."""

    name = "builtin"

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.ran: dict[str, None] = {}

    def credit(self, library: str) -> None:
        self.ran[library] = None

    def _split(
        self, text: bytes, separator: str, width: int, kind: pa.DataType
    ) -> list[Any] | None:
        self.credit("Arrow")
        names = [str(column) for column in range(width)]
        try:
            table = csv.read_csv(
                pa.BufferReader(text),
                csv.ReadOptions(column_names=names),
                csv.ParseOptions(delimiter=separator, quote_char=False),
                csv.ConvertOptions(column_types=dict.fromkeys(names, kind)),
            )
        except pa.ArrowInvalid:
            return None
        return [column.combine_chunks() for column in table.columns]

    def split_text(self, text: bytes, separator: str, width: int) -> list[pa.Array] | None:
        """Unquoted rows of `width` fields, as columns of text. A ragged row gives None or nulls."""
        return self._split(text, separator, width, pa.string())

    def split_integers(self, text: bytes, separator: str, width: int) -> list[Array] | None:
        """Rows of digits, as int64 columns on the device. None if a field is empty or missing."""
        columns = self._split(text, separator, width, pa.int64())
        if columns is None or any(column.null_count for column in columns):
            return None
        return [self.backend.xp.asarray(column.to_numpy()) for column in columns]

    def read_parquet(self, source: Any, names: list[str]) -> Iterator[Columns]:
        """These columns of a path or a buffer, a part at a time: Arrow's, or device integers."""
        for batch in parquet.ParquetFile(source).iter_batches(PARQUET_ROWS, columns=names):
            self.credit("Arrow")
            yield {name: batch[name] for name in names}

    def csv_rows(self, columns: Columns) -> bytes:
        """With no header. Text is quoted only if some of it needs that."""
        self.credit("Arrow")
        table, sink = as_table(columns), pa.BufferOutputStream()
        texts = [c for c in table.columns if c.type in (pa.string(), pa.large_string())]
        plain = not any(pc.any(pc.match_substring_regex(c, '[",\r\n]')).as_py() for c in texts)
        style = "none" if plain else "needed"
        csv.write_csv(
            table,
            sink,
            csv.WriteOptions(include_header=False, batch_size=1 << 16, quoting_style=style),
        )
        return sink.getvalue().to_pybytes()

    @contextmanager
    def parquet_writer(self, path: Path) -> Iterator[Callable[[Columns], None]]:
        """Yields a function that appends rows. It must be called at least once."""
        writers: list[parquet.ParquetWriter] = []

        def write(columns: Columns) -> None:
            self.credit("Arrow")
            table = as_table(columns)
            if not writers:
                writers.append(parquet.ParquetWriter(path, table.schema, use_dictionary=False))
            writers[0].write_table(table)

        try:
            yield write
        finally:
            for writer in writers:
                writer.close()

    def walks(
        self,
        graph: Csr,
        starts: Array,
        length: int,
        seed: int,
        *,
        weighted: bool = False,
        p: float = 1.0,
        q: float = 1.0,
    ) -> Array:
        """As `ops.walks.random_walks`."""
        self.credit("rapidsrec")
        return random_walks(graph, starts, length, seed, weighted=weighted, p=p, q=q)

    def neighbours(
        self, graph: Csr, nodes: Array, fanout: int, seed: int, *, weighted: bool = False
    ) -> tuple[Array, Array]:
        """Edges, `fanout` from each of the distinct `nodes` that has any, with replacement."""
        starts = self.backend.xp.repeat(nodes[graph.degrees[nodes] > 0], fanout)
        return starts, Engine.walks(self, graph, starts, 2, seed, weighted=weighted)[:, 1].copy()

    def non_edges(self, reads: Csr, count: int, seed: int) -> tuple[Array, Array]:
        """As `ops.sampling.uniform_non_edges`."""
        self.credit("rapidsrec")
        return uniform_non_edges(reads, count, seed)

    def propagate(self, matrix: Csr, block: Array, spare: Callable[[], Array]) -> Array:
        """One step of sparse propagation: an `ops.paths.Multiply`."""
        self.credit("rapidsrec")
        return multiply_by_kernel(matrix, block, spare)

    @contextmanager
    def _estimators(self) -> Iterator[Any]:
        """PCA, NearestNeighbors, LogisticRegression and roc_auc_score, as scikit-learn has them."""
        if self.backend.on_gpu:
            self.credit("CuPy")
            yield array_estimators
            return
        from sklearn import decomposition, linear_model, metrics, neighbors

        self.credit("scikit-learn")
        yield SimpleNamespace(
            PCA=partial(decomposition.PCA, svd_solver="covariance_eigh"),
            NearestNeighbors=partial(neighbors.NearestNeighbors, algorithm="brute"),
            LogisticRegression=linear_model.LogisticRegression,
            roc_auc_score=metrics.roc_auc_score,
        )

    def principal_axes(self, rows: Array, count: int) -> tuple[Array, Array]:
        """The `count` axes of most variance, as rows, and those variances."""
        if rows.shape[1] == 1:  # which cuML refuses
            return self.backend.xp.ones((1, 1), dtype=np.float32), rows.var(axis=0, ddof=1)
        with self._estimators() as library:
            fitted = library.PCA(n_components=count).fit(rows)
            axes, xp = fitted.components_, self.backend.xp
            # An axis has no sign of its own. Take scikit-learn's, so that the devices agree.
            largest = axes[xp.arange(len(axes)), abs(axes).argmax(axis=1)]
            return axes * xp.sign(largest)[:, None], fitted.explained_variance_

    def nearest(self, rows: Array) -> Callable[[Array, int], Array]:
        """A function from queries and a count to the positions of each one's nearest rows."""
        with self._estimators() as library:
            fitted = library.NearestNeighbors().fit(rows)

        def search(queries: Array, count: int) -> Array:
            with self._estimators():
                return fitted.kneighbors(queries, count, return_distance=False)

        return search

    def calibration(self, log_odds: Array, labels: Array) -> tuple[float, float]:
        """The slope and offset that best turn `log_odds` into the labels' (Platt, 1999)."""
        with self._estimators() as library:
            regression = library.LogisticRegression(tol=1e-6)
            fitted = regression.fit(log_odds.astype(np.float64)[:, None], labels.astype(np.int32))
            return float(fitted.coef_.ravel()[0]), float(fitted.intercept_.ravel()[0])

    def auc(self, labels: Array, scores: Array) -> float | None:
        """None without both classes."""
        if labels.all() or not labels.any():
            return None
        with self._estimators() as library:
            return float(library.roc_auc_score(labels.astype(np.int32), scores))
