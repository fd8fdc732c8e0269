"""Uniform, weighted and Node2Vec walks on a CSR graph with sorted rows.

A walk that reaches a dead end is padded with -1. Empty `shares` mean equal weights.
"""

from numba.extending import register_jitable

from .. import Array
from .hashing import RANGE, draw, draw_below, stream
from .search import has_edge, lower_bound

# Walks advance in groups, so that a CPU overlaps their cache misses.
GROUP = 32
# Rejected Node2Vec proposals before the step is drawn by a scan of the row instead.
PROPOSALS = 32


@register_jitable
def cumulative_shares(first: int, last: int, indptr: Array, weights: Array, shares: Array) -> None:
    """Each edge's running share of its row's weight; a row ends at exactly 1."""
    for row in range(first, last):
        total = 0.0
        for edge in range(indptr[row], indptr[row + 1]):
            total += float(weights[edge])
            shares[edge] = total
        for edge in range(indptr[row], indptr[row + 1]):
            shares[edge] /= total


@register_jitable
def _pick_edge(shares: Array, start: int, stop: int, key: int, step: int) -> int:
    if shares.size == 0:
        return start + draw_below(key, step, stop - start)
    return lower_bound(shares, start, stop - 1, (draw(key, step) + 0.5) / RANGE)


@register_jitable
def _bias(indptr: Array, indices: Array, previous: int, node: int, p: float, q: float) -> float:
    if node == previous:
        return 1.0 / p
    if q == 1.0 or has_edge(indptr, indices, previous, node):
        return 1.0
    return 1.0 / q


@register_jitable
def _node2vec_step(
    indptr: Array,
    indices: Array,
    shares: Array,
    previous: int,
    node: int,
    p: float,
    q: float,
    key: int,
) -> int:
    start, stop = int(indptr[node]), int(indptr[node + 1])
    ceiling = max(1.0 / p, 1.0, 1.0 / q)
    certain = min(1.0, 1.0 / q)
    for attempt in range(PROPOSALS):
        proposal = int(indices[_pick_edge(shares, start, stop, key, 2 * attempt)])
        height = draw(key, 2 * attempt + 1) * (ceiling / RANGE)
        if proposal != previous and height < certain:
            return proposal
        if height < _bias(indptr, indices, previous, proposal, p, q):
            return proposal
    # Weighted reservoir sampling has the same distribution, and bounds the cost of extreme p or q.
    chosen, total = int(indices[start]), 0.0
    for edge in range(start, stop):
        weight = _bias(indptr, indices, previous, int(indices[edge]), p, q)
        if shares.size:
            weight *= shares[edge] - (shares[edge - 1] if edge > start else 0.0)
        total += weight
        if draw(key, 2 * PROPOSALS + edge - start) * total < weight * RANGE:
            chosen = int(indices[edge])
    return chosen


@register_jitable
def walk(
    first: int,
    last: int,
    indptr: Array,
    indices: Array,
    shares: Array,
    p: float,
    q: float,
    seed: int,
    walks: Array,
) -> None:
    """Fill each row of `walks` from the start node in its first column."""
    second_order = p != 1.0 or q != 1.0
    for group in range(first, last, GROUP):
        for step in range(1, walks.shape[1]):
            step_seed = stream(seed, step)
            for row in range(group, min(group + GROUP, last)):
                node = int(walks[row, step - 1])
                following = -1
                if node >= 0 and indptr[node] < indptr[node + 1]:
                    key = stream(step_seed, row)
                    if second_order and step > 1:
                        previous = int(walks[row, step - 2])
                        following = _node2vec_step(
                            indptr, indices, shares, previous, node, p, q, key
                        )
                    else:
                        start, stop = int(indptr[node]), int(indptr[node + 1])
                        following = int(indices[_pick_edge(shares, start, stop, key, 0)])
                walks[row, step] = following
