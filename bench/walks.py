"""Walks against fastnode2vec's."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

from bench.harness import Bench, installed, on_every_core, to_scipy
from bench.results import Results, Row
from rapidsrec.ops.backend import Array, to_host
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.walks import random_walks, walk_starts
from rapidsrec_kernels.cpu.launch import THREADS

PER_NODE, LENGTH = 10, 40
KINDS: dict[str, dict[str, Any]] = {
    "uniform": {"weighted": False, "p": 1.0, "q": 1.0},
    "weighted, p=2": {"weighted": True, "p": 2.0, "q": 1.0},
    "p=2, q=0.5": {"weighted": False, "p": 2.0, "q": 0.5},
}
STEP_BYTES = 16  # two row bounds and a neighbour read, and a node written


def _fastnode2vec(graph: Csr, weighted: bool, p: float, q: float) -> Callable[[Array], np.ndarray]:
    """Its compiled walks, called from compiled code on every core: faster than its own API."""
    from fastnode2vec.graph import _csr_row_cumsum, _random_walk, _random_walk_weighted

    @numba.njit(nogil=True)
    def walk_from(indptr: Array, indices: Array, shares: Array, walks: Array) -> None:
        for row in walks:
            if weighted:
                row[:] = _random_walk_weighted(indptr, indices, shares, LENGTH, p, q, row[0])
            else:
                row[:] = _random_walk(indptr, indices, LENGTH, p, q, row[0])

    matrix = to_scipy(graph)
    shares = _csr_row_cumsum(matrix.indptr, matrix.data / matrix.sum(axis=1)[to_host(graph.rows)])

    def walk(starts: Array) -> np.ndarray:
        walks = np.empty((len(starts), LENGTH), dtype=np.int32)
        walks[:, 0] = to_host(starts)
        on_every_core(
            partial(walk_from, matrix.indptr, matrix.indices, shares),
            np.array_split(walks, 8 * THREADS),
        )
        return walks

    return walk


def _returns(walks: Array) -> float:
    """The share of steps that go straight back, which the weights, p and q all bear on."""
    return float((walks[:, 2:] == walks[:, :-2]).mean())


def walks(bench: Bench) -> Results:
    graph = bench.validation.graph.union("full", 3.0)
    starts = walk_starts(bench.backend, graph.shape[0], PER_NODE, 1)
    starts = starts[graph.degrees[starts] > 0]
    steps = len(starts) * (LENGTH - 1)
    for name, kind in KINDS.items():
        walk = partial(random_walks, graph, starts, LENGTH, 1, **kind)
        yield (
            ours := bench.measure(
                f"walks ({name})", walk, steps, "steps", STEP_BYTES * steps, repeats=5
            )
        )
        yield Row(
            f"{ours.name}: steps/s", ours.rate, bench.on_gpu(5e9 if name == "uniform" else 1e9)
        )
        peer = installed("fastnode2vec") and partial(_fastnode2vec(graph, **kind), starts)
        rate = steps / bench.median_seconds(peer) if peer else None
        yield from bench.against(ours, {"fastnode2vec": rate}, bench.on_cpu(3))
        title, share = f"{ours.name}, steps straight back", _returns(walk())
        yield Row(f"{title}: share", share)
        # Six standard errors of a share, were the steps of a walk to count as one.
        allowed = 6 * (2 * share / len(starts)) ** 0.5
        yield Row.difference(title, share, _returns(peer()) if peer else None, allowed)
