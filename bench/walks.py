"""Walks against fastnode2vec's."""

from collections.abc import Iterator
from functools import partial

import numba
import numpy as np

from bench.harness import Bench, Row, installed, on_every_core, to_scipy
from rapidsrec.backend import Array, to_host
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.walks import random_walks
from rapidsrec_kernels.cpu.launch import THREADS

PER_NODE, LENGTH = 10, 40
KINDS = {
    "uniform": (False, 1.0, 1.0),
    "weighted, p=2": (True, 2.0, 1.0),
    "p=2, q=0.5": (False, 2.0, 0.5),
}


def _peer_seconds(bench: Bench, graph: Csr, weighted: bool, p: float, q: float) -> float:
    """Its compiled walks, called from compiled code on every core: faster than its own API."""
    from fastnode2vec.graph import _csr_row_cumsum, _random_walk, _random_walk_weighted

    @numba.njit(nogil=True)
    def walk_from(indptr: Array, indices: Array, shares: Array, nodes: Array) -> None:
        for node in nodes:
            if weighted:
                _random_walk_weighted(indptr, indices, shares, LENGTH, p, q, node)
            else:
                _random_walk(indptr, indices, LENGTH, p, q, node)

    matrix = to_scipy(graph)
    shares = _csr_row_cumsum(matrix.indptr, matrix.data / matrix.sum(axis=1)[to_host(graph.rows)])
    job = partial(walk_from, matrix.indptr, matrix.indices, shares)
    starts = np.array_split(np.tile(np.arange(graph.shape[0]), PER_NODE), 8 * THREADS)
    return bench.median_seconds(lambda: on_every_core(job, starts))


def walks(bench: Bench) -> Iterator[Row]:
    graph = bench.validation.graph.union("full", 3.0)
    millions = graph.shape[0] * PER_NODE * (LENGTH - 1) / 1e6
    for name, (weighted, p, q) in KINDS.items():
        ours = bench.median_seconds(
            partial(random_walks, graph, PER_NODE, LENGTH, 1, weighted=weighted, p=p, q=q)
        )
        yield Row(f"walks ({name}), ours: M steps/s", millions / ours)
        if not installed("fastnode2vec"):
            yield Row(f"walks ({name}), fastnode2vec", None)
            continue
        theirs = _peer_seconds(bench, graph, weighted, p, q)
        yield Row(f"walks ({name}), fastnode2vec: M steps/s", millions / theirs)
        yield Row(f"walks ({name}): speed-up", theirs / ours, at_least=2)
