"""Undirected propagation, `R C^k` for k up to 4, read at the candidates, against SciPy."""

from collections.abc import Iterator

import numpy as np

from bench.harness import Bench, Row, on_every_core, to_scipy
from rapidsrec.backend import to_host
from rapidsrec.data.graph import Pairs
from rapidsrec.ops.arrays import distinct
from rapidsrec.ops.paths import read_products

HOPS = 4
PEER_BLOCK = 32


def propagation(bench: Bench) -> Iterator[Row]:
    graph = bench.course.graph
    pairs = Pairs.from_keys(distinct(bench.course.candidate_keys), graph.item_count)
    reads, links = graph.reads.row_normalised(), graph.undirected_citations.row_normalised()
    chains = [(reads,) + (links,) * hop for hop in range(1, HOPS + 1)]
    read_products(chains, pairs.users[:1], pairs.items[:1])
    ours, found = bench.timed(lambda: read_products(chains, pairs.users, pairs.items))
    start, pull = to_scipy(reads), to_scipy(links.T)
    users, items = to_host(pairs.users), to_host(pairs.items)
    expected = np.empty((HOPS, len(users)), dtype=np.float32)

    def push(first: int) -> None:
        low, high = np.searchsorted(users, np.array([first, first + PEER_BLOCK], dtype=users.dtype))
        block = start[first : first + PEER_BLOCK].T.toarray(order="C")
        for hop in range(HOPS):
            block = pull @ block
            expected[hop, low:high] = block[items[low:high], users[low:high] - first]

    theirs, _ = bench.timed(lambda: on_every_core(push, range(0, graph.user_count, PEER_BLOCK)))
    yield Row("propagation, ours: seconds", ours)
    yield Row("propagation, SciPy in dense blocks on every core: seconds", theirs)
    yield Row("propagation: speed-up", theirs / ours, at_least=2)
    difference = float(np.abs(to_host(found) - expected).max())
    yield Row("propagation: largest difference", difference, at_most=1e-5)
