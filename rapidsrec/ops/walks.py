"""Random walks on a graph."""

import numpy as np

from rapidsrec.ops.arrays import derive_seed, permutation
from rapidsrec.ops.backend import Array, Backend
from rapidsrec.ops.csr import Csr
from rapidsrec_kernels.portable import walks as bodies


def walk_starts(backend: Backend, nodes: int, per_node: int, seed: int) -> Array:
    """`per_node` rounds of every node, each round in a new order."""
    rounds = [permutation(backend, nodes, derive_seed(seed, turn + 1)) for turn in range(per_node)]
    return backend.xp.concatenate(rounds).astype(np.int32)


def random_walks(
    graph: Csr,
    starts: Array,
    length: int,
    seed: int,
    *,
    weighted: bool = False,
    p: float = 1.0,
    q: float = 1.0,
) -> Array:
    """A row of `length` nodes per start, padded with -1 after a dead end. Weights are positive."""
    backend, nodes = graph.backend, graph.shape[0]
    aliases = backend.xp.empty((graph.nnz if weighted else 0, 2), dtype=np.uint32)
    if weighted:
        backend.launch(bodies.fill_aliases, nodes, graph.indptr, graph.indices, graph.data, aliases)
    filters = backend.xp.zeros(0 if q == 1 else graph.nnz, dtype=np.uint16)
    if q != 1:
        backend.launch(bodies.fill_filters, nodes, graph.indptr, graph.indices, filters)
    walks = backend.xp.empty((len(starts), length), dtype=np.int32)
    walks[:, 0] = starts
    backend.launch(
        bodies.walk,
        len(walks),
        graph.indptr,
        graph.indices,
        graph.data,
        aliases,
        filters,
        float(p),
        float(q),
        derive_seed(seed, 0),
        walks,
    )
    return walks
