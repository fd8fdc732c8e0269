"""Negative sampling. Draws are exact, so a dense graph takes no longer than a sparse one."""

import numpy as np

from rapidsrec.ops.arrays import derive_seed, random_words
from rapidsrec.ops.backend import Array, backend_of
from rapidsrec.ops.csr import Csr, pair_keys, split_keys
from rapidsrec_kernels.portable import sampling as bodies


def non_edge_keys(edge_keys: Array, cells: int, count: int, seed: int) -> Array:
    """Draw uniformly, with replacement, from `range(cells)` less the sorted `edge_keys`."""
    backend = backend_of(edge_keys)
    high, low = (random_words(backend, count, derive_seed(seed, half)) for half in (0, 1))
    nth = ((high << 31) ^ low) % (cells - len(edge_keys))
    gaps_before_edge = edge_keys - backend.xp.arange(len(edge_keys), dtype=np.int64)
    return nth + backend.xp.searchsorted(gaps_before_edge, nth, side="right")


def uniform_non_edges(edges: Csr, count: int, seed: int) -> tuple[Array, Array]:
    """Rows and columns, drawn with replacement. None is a padding node."""
    height, width = edges.shape[0] - 1, edges.shape[1] - 1
    keys = pair_keys(edges.rows, edges.indices, width)
    return split_keys(non_edge_keys(keys, height * width, count, seed), width)


def ranking_batch(edges: Csr, size: int, negatives: int, seed: int) -> tuple[Array, Array]:
    """Users of up to `size` distinct edges, and per user that item, then non-edges."""
    backend, size = edges.backend, min(size, edges.nnz)
    users = backend.xp.empty(size, dtype=np.int32)
    items = backend.xp.empty((size, 1 + negatives), dtype=np.int32)
    backend.launch(
        bodies.ranking_batch,
        size,
        edges.indptr,
        edges.indices,
        edges.rows,
        edges.shape[1],
        seed,
        users,
        items,
    )
    return users, items
