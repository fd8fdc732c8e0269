"""cuDF, cuGraph and cuML 26.10. cuGraph is called through pylibcugraph, which takes CuPy arrays."""

import importlib
import io
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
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


def why_no_rapids() -> str | None:
    mend = 'install the `rapids` extra: pip install ".[rapids]"'
    if absent := [name for module, name in LIBRARIES.items() if find_spec(module) is None]:
        return f"{', '.join(absent)} cannot be found; {mend}"
    try:
        for module in LIBRARIES:
            importlib.import_module(module)
    except (ImportError, OSError, RuntimeError) as error:
        return f"RAPIDS does not import ({error}); {mend}"
    finally:
        import cupy

        # Importing cuDF or cuML moves CuPy onto RMM. Its own pool is one that we can empty.
        cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc)
    return None


@cache
def _share_memory() -> None:
    """RAPIDS takes plain device memory as it needs it, and gives it back when it is done."""
    resources = importlib.import_module("rmm.mr")
    pool = resources.CudaAsyncMemoryResource(release_threshold=KEPT_BYTES)
    resources.set_current_device_resource(pool)


class RapidsEngine(Engine):
    name = "rapids"

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self._graphs: weakref.WeakKeyDictionary[Csr, Any] = weakref.WeakKeyDictionary()
        _share_memory()

    def _library(self, module: str) -> Any:
        if LIBRARIES[module] not in self.ran:  # once per stage
            self.backend.release_memory()
        self.credit(LIBRARIES[module])
        return importlib.import_module(module)

    def split_text(self, text: bytes, separator: str, width: int) -> list[pa.Array] | None:
        frame = self._library("cudf").read_csv(
            io.BytesIO(text),
            sep=separator,
            header=None,
            names=[str(column) for column in range(width)],
            dtype="str",
            na_filter=False,
            quoting=3,
            compression=None,
        )
        return [column.combine_chunks() for column in frame.to_arrow(preserve_index=False).columns]

    def read_parquet(self, source: Any, names: list[str]) -> Iterator[pa.Table]:
        for group in range(parquet.ParquetFile(source).num_row_groups):
            frame = self._library("cudf").read_parquet(
                source, columns=names, row_groups=[group], use_pandas_metadata=False
            )
            yield frame.to_arrow(preserve_index=False)

    def csv_rows(self, columns: Columns) -> bytes:
        return self._library("cudf").DataFrame(columns).to_csv(header=False, index=False).encode()

    @contextmanager
    def parquet_writer(self, path: Path) -> Iterator[Callable[[Columns], None]]:
        with self._library("cudf").io.parquet.ParquetWriter(str(path), index=False) as writer:
            yield lambda columns: writer.write_table(self._library("cudf").DataFrame(columns))

    def _graph(self, graph: Csr) -> tuple[Any, Any, Any]:
        """The library, a handle and its graph. That has weights, which biased sampling needs."""
        cugraph = self._library("pylibcugraph")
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
        return cugraph, *self._graphs[graph]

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
        cugraph, handle, built = self._graph(graph)
        walk = cugraph.biased_random_walks if weighted else cugraph.uniform_random_walks
        walker_bytes = BYTES_PER_STEP * length
        if second_order:
            walk = partial(cugraph.node2vec_random_walks, p=float(p), q=float(q))
            walker_bytes += BYTES_PER_NEIGHBOUR * int(graph.degrees[graph.indices].mean())
        batch = max(block_bytes(self.backend, WALK_BYTES) // walker_bytes, 1)
        walks = xp.full((len(starts), length), -1, dtype=np.int32)
        walks[:, 0] = starts
        moving = xp.flatnonzero(graph.degrees[starts] > 0)
        for first in range(0, len(moving), batch):
            rows = moving[first : first + batch]
            state = derive_seed(seed, first)
            flat = walk(handle, built, starts[rows], length - 1, random_state=state)[0]
            walks[rows] = checks.checked_walks(graph, starts[rows], length, flat)
        return walks

    def neighbours(
        self, graph: Csr, nodes: Array, fanout: int, seed: int, *, weighted: bool = False
    ) -> tuple[Array, Array]:
        starts = nodes[graph.degrees[nodes] > 0]
        if not len(starts):
            return starts, starts
        cugraph, handle, built = self._graph(graph)
        kind = "biased" if weighted else "uniform"
        sampled = getattr(cugraph, f"homogeneous_{kind}_neighbor_sample")(
            handle,
            built,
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
        cugraph, handle, built = self._graph(bipartite)
        drawn = cugraph.negative_sampling(
            handle,
            built,
            int(1.1 * count / (1 - density)) + 1000,
            random_state=seed,
            vertices=nodes,
            src_bias=is_user.astype(np.float32),
            dst_bias=is_item.astype(np.float32),
            remove_false_negatives=True,
        )
        users, items = drawn["sources"], drawn["destinations"] - height
        checks.check_non_edges(reads, count, users, items)
        kept = permutation(self.backend, len(users), seed)[:count]  # they may come sorted
        return users[kept], items[kept]

    def _estimators(self) -> Any:
        cuml, on_device = self._library("cuml"), {"output_type": "cupy"}
        return SimpleNamespace(
            PCA=partial(cuml.PCA, svd_solver="full", **on_device),
            NearestNeighbors=partial(cuml.NearestNeighbors, algorithm="brute", **on_device),
            LogisticRegression=partial(cuml.LogisticRegression, **on_device),
            roc_auc_score=cuml.metrics.roc_auc_score,
        )

    def auc(self, labels: Array, scores: Array) -> float | None:
        return (super().auc if len(labels) <= EXACT_AUC_ROWS else metrics.auc)(labels, scores)
