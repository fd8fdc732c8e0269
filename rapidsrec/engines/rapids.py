"""cuDF, cuGraph and cuML 26.10. cuGraph is called through pylibcugraph, which takes CuPy arrays."""

import importlib
import io
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from rapidsrec import metrics
from rapidsrec.backend import Array, Backend
from rapidsrec.engines import checks
from rapidsrec.engines.builtin import Columns, Engine
from rapidsrec.memory import block_bytes
from rapidsrec.ops.arrays import derive_seed, permutation
from rapidsrec.ops.csr import Csr

LIBRARIES = {"cudf": "cuDF", "pylibcugraph": "cuGraph", "cuml": "cuML", "rmm": "RMM"}
# What RMM's pool may keep once it is idle.
KEPT_BYTES = 256 << 20
WALK_BYTES = 2 << 30
# Of working memory, checks included. Node2Vec also keeps an intersection of two rows per walker.
BYTES_PER_STEP = 64
BYTES_PER_NEIGHBOUR = 16
# cuML's AUC counts in float32.
EXACT_AUC_ROWS = 1 << 24
PLAIN_TYPES = {
    *(pa.int8(), pa.int16(), pa.int32(), pa.int64()),
    *(pa.float32(), pa.float64(), pa.string(), pa.large_string()),
}


def why_no_rapids() -> str | None:
    mend = 'install the `rapids` extra: pip install -c constraints.txt ".[rapids]"'
    if absent := [name for module, name in LIBRARIES.items() if find_spec(module) is None]:
        return f"{', '.join(absent)} cannot be found; {mend}"
    import cupy

    allocator = cupy.cuda.get_allocator()
    try:
        for module in LIBRARIES:
            importlib.import_module(module)
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        return f"RAPIDS does not import ({error}); {mend}"
    finally:
        if cupy.cuda.get_allocator() != allocator:  # importing cuDF or cuML moves CuPy onto RMM
            cupy.cuda.set_allocator(allocator)
    return None


def _share_memory() -> None:
    """Unless the caller has set RMM up, let it take memory as it needs it, and give it back."""
    resources = importlib.import_module("rmm.mr")
    if type(resources.get_current_device_resource()) is resources.CudaMemoryResource:
        pool = resources.CudaAsyncMemoryResource(release_threshold=KEPT_BYTES)
        resources.set_current_device_resource(pool)


def _suits_cudf(schema: pa.Schema, names: list[str]) -> bool:
    """cuDF moves a saved pandas index out of the columns, and reads float16 as text.

    So it is given only types that it is known to read as Arrow does.
    """
    saved_index = (schema.pandas_metadata or {}).get("index_columns", [])
    plain = all(schema.field(name).type in PLAIN_TYPES for name in names)
    return plain and not any(isinstance(level, str) for level in saved_index)


def _column(series: Any) -> Any:
    """Integers stay on the device."""
    if series.dtype.kind == "i" and not series.has_nulls:
        return series.to_cupy()
    return series.to_arrow()


class RapidsEngine(Engine):
    name = "rapids"

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self._graphs: weakref.WeakKeyDictionary[Csr, Any] = weakref.WeakKeyDictionary()
        self._matrices: weakref.WeakKeyDictionary[Csr, Any] = weakref.WeakKeyDictionary()
        _share_memory()

    @contextmanager
    def _calling(self, module: str) -> Iterator[Any]:
        """Yields a library. RAPIDS ignores CuPy's current stream, so wait before and after."""
        self.backend.release_memory()
        self.backend.synchronize()
        self.credit(LIBRARIES[module])
        with self.backend.xp.cuda.Stream.null:
            yield importlib.import_module(module)
            self.backend.synchronize()

    def _read_csv(self, text: bytes, separator: str, width: int, **options: object) -> list[Any]:
        names = [str(column) for column in range(width)]
        with self._calling("cudf") as cudf:
            frame = cudf.read_csv(
                io.BytesIO(text),
                sep=separator,
                header=None,
                names=names,
                quoting=3,
                compression=None,
                **options,
            )
            return [_column(frame[name]) for name in names]

    def split_text(self, text: bytes, separator: str, width: int) -> list[pa.Array] | None:
        return self._read_csv(text, separator, width, dtype="str", na_filter=False)

    def split_integers(self, text: bytes, separator: str, width: int) -> list[Array] | None:
        columns = self._read_csv(text, separator, width, dtype="int64")
        return None if any(isinstance(column, pa.Array) for column in columns) else columns

    def read_parquet(self, source: Any, names: list[str]) -> Iterator[Columns]:
        file = parquet.ParquetFile(source)
        if not _suits_cudf(file.schema_arrow, names):
            yield from super().read_parquet(source, names)
            return
        for group in range(file.num_row_groups):
            with self._calling("cudf") as cudf:
                frame = cudf.read_parquet(
                    source, columns=names, row_groups=[group], use_pandas_metadata=False
                )
                columns = {name: _column(frame[name]) for name in names}
            yield columns

    def csv_rows(self, columns: Columns) -> bytes:
        with self._calling("cudf") as cudf:
            return cudf.DataFrame(columns).to_csv(header=False, index=False).encode()

    @contextmanager
    def parquet_writer(self, path: Path) -> Iterator[Callable[[Columns], None]]:
        def write(columns: Columns) -> None:
            with self._calling("cudf") as cudf:
                writer.write_table(cudf.DataFrame(columns))

        open_writer = importlib.import_module("cudf").io.parquet.ParquetWriter
        with open_writer(str(path), index=False) as writer:
            yield write

    def _sample(self, function: str, graph: Csr, *arguments: Any, **options: Any) -> Any:
        """Call a sampler of cuGraph's on its copy of a graph, with weights for biased sampling."""
        with self._calling("pylibcugraph") as cugraph:
            if graph not in self._graphs:
                handle = cugraph.ResourceHandle()
                built = cugraph.SGGraph(
                    handle,
                    cugraph.GraphProperties(is_symmetric=False, is_multigraph=False),
                    graph.rows,
                    graph.indices,
                    weight_array=graph.data,
                    renumber=False,
                    vertices_array=self.backend.xp.arange(graph.shape[0], dtype=np.int32),
                )
                self._graphs[graph] = handle, built
            return getattr(cugraph, function)(*self._graphs[graph], *arguments, **options)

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
        xp, second_order = self.backend.xp, p != 1 or q != 1
        weighted = weighted and bool((graph.data != graph.data[:1]).any())
        if (second_order and weighted) or not graph.nnz:  # cuGraph's Node2Vec ignores weights
            return super().walks(graph, starts, length, seed, weighted=weighted, p=p, q=q)
        walk = partial(self._sample, f"{'biased' if weighted else 'uniform'}_random_walks")
        walker_bytes = BYTES_PER_STEP * length
        if second_order:
            walk = partial(self._sample, "node2vec_random_walks", p=float(p), q=float(q))
            walker_bytes += BYTES_PER_NEIGHBOUR * int(graph.degrees[graph.indices].mean())
        batch = max(block_bytes(self.backend, WALK_BYTES) // walker_bytes, 1)
        walks = xp.full((len(starts), length), -1, dtype=np.int32)
        walks[:, 0] = starts
        moving = xp.flatnonzero(graph.degrees[starts] > 0)
        for first in range(0, len(moving), batch):
            rows = moving[first : first + batch]
            state = derive_seed(seed, first)
            flat = walk(graph, starts[rows], length - 1, random_state=state)[0]
            walks[rows] = checks.checked_walks(graph, starts[rows], length, flat)
        return walks

    def neighbours(
        self, graph: Csr, nodes: Array, fanout: int, seed: int, *, weighted: bool = False
    ) -> tuple[Array, Array]:
        starts = nodes[graph.degrees[nodes] > 0]
        if not len(starts):
            return starts, starts
        sampled = self._sample(
            f"homogeneous_{'biased' if weighted else 'uniform'}_neighbor_sample",
            graph,
            starts,
            self.backend.xp.asarray([0, len(starts)], dtype=np.int64),
            np.array([fanout], dtype=np.int32),
            with_replacement=True,
            do_expensive_check=False,
            random_state=seed,
        )
        checks.check_neighbours(graph, nodes, fanout, sampled["majors"], sampled["minors"])
        return sampled["majors"], sampled["minors"]

    def non_edges(self, reads: Csr, count: int, seed: int) -> tuple[Array, Array]:
        xp, (height, width) = self.backend.xp, reads.shape
        density = reads.nnz / ((height - 1) * (width - 1))
        if density > 0.5:  # cuGraph draws pairs and drops the edges
            return super().non_edges(reads, count, seed)
        nodes = xp.arange(height + width, dtype=np.int32)
        is_user, is_item = nodes < height - 1, (nodes >= height) & (nodes < len(nodes) - 1)
        bipartite = Csr.from_blocks([(reads, 0, height)], (len(nodes), len(nodes)))
        # cuGraph reads the biases as the type of the weights. In float32 their running sum is too
        # coarse, and draws land on vertices with no bias.
        drawn = self._sample(
            "negative_sampling",
            replace(bipartite, data=bipartite.data.astype(np.float64)),
            int(1.1 * count / (1 - density)) + 1000,
            random_state=seed,
            vertices=nodes,
            src_bias=is_user.astype(np.float64),
            dst_bias=is_item.astype(np.float64),
            remove_false_negatives=True,
        )
        users, items = drawn["sources"], drawn["destinations"]
        # A draw of exactly 0, or past the rounded total, still gives the first or the last vertex.
        is_stray = (items == 0) | (users == len(nodes) - 1) | (items == len(nodes) - 1)
        users, items = users[~is_stray], items[~is_stray] - height
        checks.check_non_edges(reads, count, users, items)
        kept = permutation(self.backend, len(users), seed)[:count]  # they may come sorted
        return users[kept], items[kept]

    def propagate(self, matrix: Csr, block: Array, spare: Callable[[], Array]) -> Array:
        from cupyx.scipy.sparse import csr_matrix

        self.credit("CuPy sparse")
        if matrix not in self._matrices:
            parts = (matrix.data, matrix.indices, matrix.indptr)
            self._matrices[matrix] = csr_matrix(parts, shape=matrix.shape)
        return self._matrices[matrix] @ block

    @contextmanager
    def _estimators(self) -> Iterator[Any]:
        with self._calling("cuml") as cuml:
            on_device = {"output_type": "cupy"}
            yield SimpleNamespace(
                PCA=partial(cuml.PCA, svd_solver="full", **on_device),
                NearestNeighbors=partial(cuml.NearestNeighbors, algorithm="brute", **on_device),
                LogisticRegression=partial(cuml.LogisticRegression, **on_device),
                roc_auc_score=cuml.metrics.roc_auc_score,
            )

    def auc(self, labels: Array, scores: Array) -> float | None:
        return (super().auc if len(labels) <= EXACT_AUC_ROWS else metrics.auc)(labels, scores)
