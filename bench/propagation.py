"""Undirected propagation, `R C^k` for k up to 4, read at the candidates, against SciPy and CuPy."""

from functools import partial

import numpy as np

from bench.harness import Bench, on_every_core, to_scipy
from bench.results import Results, Row
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.paths import PathSettings, products
from rapidsrec.ops.backend import Array, to_host
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.paths import Chain

HOPS = 4
SCIPY_BLOCK = 32
CUPY_BLOCK = 512  # a larger sparse product risks CuPy's overflow


def chains_of(graph: Graph) -> list[Chain]:
    reads, links = graph.interactions.row_normalised(), graph.item_links.row_normalised()
    return [(reads,) + (links,) * hop for hop in range(1, HOPS + 1)]


def _scipy(reads: Csr, links: Csr, pairs: Pairs) -> np.ndarray:
    """Dense blocks of users on every core, which is faster than its sparse-by-sparse product."""
    start, pull, users, items = (
        to_scipy(reads),
        to_scipy(links.T),
        to_host(pairs.users),
        to_host(pairs.items),
    )
    cells = np.empty((HOPS, len(users)), dtype=np.float32)

    def push(first: int) -> None:
        low, high = np.searchsorted(users, np.array([first, first + SCIPY_BLOCK], users.dtype))
        block = start[first : first + SCIPY_BLOCK].T.toarray(order="C")
        for hop in range(HOPS):
            block = pull @ block
            cells[hop, low:high] = block[items[low:high], users[low:high] - first]

    on_every_core(push, range(0, reads.shape[0], SCIPY_BLOCK))
    return cells


def _cupy(reads: Csr, links: Csr, pairs: Pairs) -> Array:
    from cupyx.scipy.sparse import csr_matrix

    xp = reads.backend.xp
    start, step = (csr_matrix((m.data, m.indices, m.indptr), shape=m.shape) for m in (reads, links))
    cells = xp.empty((HOPS, len(pairs)), dtype=np.float32)
    for first in range(0, reads.shape[0], CUPY_BLOCK):
        inside = xp.flatnonzero((pairs.users >= first) & (pairs.users < first + CUPY_BLOCK))
        block = start[first : first + CUPY_BLOCK]
        for hop in range(HOPS):
            block = block @ step
            cells[hop, inside] = block.toarray()[pairs.users[inside] - first, pairs.items[inside]]
    return cells


def propagation(bench: Bench) -> Results:
    graph, pairs = bench.dataset.graph, bench.candidates
    chains = chains_of(graph)
    reads, links = chains[0]
    if not links.nnz:
        yield Row("propagation: item links", None)
        return

    def read() -> Array:
        return products(chains, graph, PathSettings(method="exact")).read(pairs.users, pairs.items)

    # The least work: two hops out from each user's items, and two back from each pair's item.
    onward = links.row_sums(links.degrees) * links.degrees
    cells = float(onward[reads.indices].sum()) + float(onward[pairs.items].sum())
    yield (
        ours := bench.measure(
            "propagation", read, len(pairs), "pairs", 12 * cells, 2 * cells, repeats=5
        )
    )
    name, peer = ("CuPy sparse by sparse", _cupy) if bench.backend.on_gpu else ("SciPy", _scipy)
    theirs = partial(peer, reads, links, pairs)
    yield from bench.against(
        ours, {name: len(pairs) / bench.median_seconds(theirs, 2)}, bench.on_cpu(5) or 2
    )
    yield Row.difference("propagation", to_host(read()), to_host(theirs()), 1e-5)
