"""Negative sampling. Uniform draws are exact, so a dense graph takes no longer."""

import numpy as np

from rapidsrec.ops.arrays import derive_seed, random_words
from rapidsrec.ops.backend import Array, Backend, backend_of
from rapidsrec.ops.csr import Csr, pair_keys, split_keys
from rapidsrec_kernels.portable import sampling as bodies

Weights = tuple[Array, Array]  # float64, of each row and of each column
# Weights are rounded to this many steps, so that their sums are the same on every device.
WEIGHT_STEPS = 1 << 24


def _random_integers(backend: Backend, count: int, seed: int) -> Array:
    high, low = (random_words(backend, count, derive_seed(seed, half)) for half in (0, 1))
    return (high << 31) ^ low


def non_edge_keys(edge_keys: Array, cells: int, count: int, seed: int) -> Array:
    """Draw uniformly, with replacement, from `range(cells)` less the sorted `edge_keys`."""
    backend = backend_of(edge_keys)
    nth = _random_integers(backend, count, seed) % (cells - len(edge_keys))
    gaps_before_edge = edge_keys - backend.xp.arange(len(edge_keys), dtype=np.int64)
    return nth + backend.xp.searchsorted(gaps_before_edge, nth, side="right")


def uniform_non_edges(edges: Csr, count: int, seed: int) -> tuple[Array, Array]:
    """Rows and columns, drawn with replacement. None is a padding node."""
    height, width = edges.shape[0] - 1, edges.shape[1] - 1
    keys = pair_keys(edges.rows, edges.indices, width)
    return split_keys(non_edge_keys(keys, height * width, count, seed), width)


def weighted_draws(weights: Array, count: int, seed: int) -> Array:
    """Positions, drawn with replacement in proportion to their weights."""
    backend = backend_of(weights)
    totals = backend.xp.cumsum((weights * (WEIGHT_STEPS / weights.max())).astype(np.int64))
    places = _random_integers(backend, count, seed) % totals[-1]
    return backend.xp.searchsorted(totals, places, side="right").astype(np.int32)


def edge_chance(edges: Csr, weights: Weights) -> float:
    """That a row and a column, each drawn by its weight, are an edge."""
    hits = (weights[0][edges.rows] * weights[1][edges.indices]).sum()
    return float(hits / (weights[0].sum() * weights[1].sum()))


def draws_needed(count: int, chance: float) -> int:
    """To be left with `count` non-edges, but for odds far under one in a billion."""
    return int((1.1 * count + 1000) / (1 - chance))


def weighted_non_edges(edges: Csr, count: int, seed: int, weights: Weights) -> tuple[Array, Array]:
    """Rows and columns, drawn with replacement. Uniform if nearly every draw would be an edge."""
    if (chance := edge_chance(edges, weights)) > 0.95:
        return uniform_non_edges(edges, count, seed)
    draws = draws_needed(count, chance)
    rows, columns = (weighted_draws(weights[n], draws, derive_seed(seed, n + 2)) for n in (0, 1))
    kept = edges.backend.xp.flatnonzero(~edges.holds(rows, columns))[:count]
    return rows[kept], columns[kept]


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
