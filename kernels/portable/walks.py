"""Uniform, weighted and Node2Vec walks on a CSR graph with sorted rows.

A walk that reaches a dead end is padded with -1. Empty `shares` mean equal weights.
"""

from numba.extending import register_jitable

from .. import Array
from .hashing import MASK, RANGE, draw, draw_below, stream
from .search import lower_bound

# Walks advance in groups, so that a CPU overlaps their cache misses.
GROUP = 64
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
def _filter_bit(start: int, stop: int, node: int) -> int:
    """A row's Bloom filter has 16 bits per edge."""
    return (start << 4) + ((((node * 0x61C88647) & MASK) * (stop - start)) >> 28)


@register_jitable
def fill_filters(first: int, last: int, indptr: Array, indices: Array, filters: Array) -> None:
    """Set each edge's bit. One read then settles most of Node2Vec's neighbour tests."""
    for row in range(first, last):
        start, stop = int(indptr[row]), int(indptr[row + 1])
        for edge in range(start, stop):
            bit = _filter_bit(start, stop, int(indices[edge]))
            filters[bit >> 4] |= 1 << (bit & 15)


@register_jitable(forceinline=True)
def _pick_edge(shares: Array, start: int, stop: int, key: int, step: int) -> int:
    if shares.size == 0:
        return start + draw_below(key, step, stop - start)
    return lower_bound(shares, start, stop - 1, (draw(key, step) + 0.5) / RANGE)


@register_jitable(forceinline=True)
def _bias(
    indices: Array,
    filters: Array,
    previous: int,
    start: int,
    stop: int,
    node: int,
    back: float,
    away: float,
) -> float:
    """`start` and `stop` bound the row of `previous`."""
    if away != 1.0:
        bit = _filter_bit(start, stop, node)
        if (filters[bit >> 4] >> (bit & 15)) & 1 and node != previous:
            at = lower_bound(indices, start, stop, node)
            if at < stop and indices[at] == node:
                return 1.0
    return back if node == previous else away


@register_jitable(forceinline=True)
def _node2vec_step(
    indptr: Array,
    indices: Array,
    shares: Array,
    filters: Array,
    previous: int,
    node: int,
    proposal: int,
    back: float,
    away: float,
    key: int,
) -> int:
    """Accept the first-order `proposal`, or a later one, in proportion to its bias."""
    start, stop = int(indptr[node]), int(indptr[node + 1])
    low, high = int(indptr[previous]), int(indptr[previous + 1])
    ceiling = max(back, 1.0, away)
    for attempt in range(PROPOSALS):
        bias = _bias(indices, filters, previous, low, high, proposal, back, away)
        if draw(key, 2 * attempt + 1) * ceiling < bias * RANGE:
            return proposal
        proposal = int(indices[_pick_edge(shares, start, stop, key, 2 * attempt + 2)])
    # Weighted reservoir sampling has the same distribution, and bounds the cost of extreme p or q.
    total = 0.0
    for edge in range(start, stop):
        weight = _bias(indices, filters, previous, low, high, int(indices[edge]), back, away)
        if shares.size:
            weight *= shares[edge] - (shares[edge - 1] if edge > start else 0.0)
        total += weight
        if draw(key, 2 * PROPOSALS + 1 + edge - start) * total < weight * RANGE:
            proposal = int(indices[edge])
    return proposal


@register_jitable
def walk(
    first: int,
    last: int,
    indptr: Array,
    indices: Array,
    shares: Array,
    filters: Array,
    p: float,
    q: float,
    seed: int,
    walks: Array,
) -> None:
    """Fill each row of `walks` from the start node in its first column."""
    back, away = 1.0 / p, 1.0 / q
    second_order = p != 1.0 or q != 1.0
    for group in range(first, last, GROUP):
        for step in range(1, walks.shape[1]):
            step_seed = stream(seed, step)
            rows = range(group, min(group + GROUP, last))
            for row in rows:
                node, following = int(walks[row, step - 1]), -1
                if node >= 0 and indptr[node] < indptr[node + 1]:
                    start, stop = int(indptr[node]), int(indptr[node + 1])
                    edge = _pick_edge(shares, start, stop, stream(step_seed, row), 0)
                    following = int(indices[edge])
                walks[row, step] = following
            if second_order and step > 1:
                for row in rows:
                    previous, node = int(walks[row, step - 2]), int(walks[row, step - 1])
                    proposal, key = int(walks[row, step]), stream(step_seed, row)
                    if proposal >= 0:
                        walks[row, step] = _node2vec_step(
                            indptr,
                            indices,
                            shares,
                            filters,
                            previous,
                            node,
                            proposal,
                            back,
                            away,
                            key,
                        )
