"""Uniform, weighted and Node2Vec walks on a CSR graph with sorted rows.

A walk that reaches a dead end is padded with -1. Empty `aliases` mean equal weights.
"""

import numpy as np
from numba.extending import register_jitable

from .. import Array
from .hashing import MASK, RANGE, draw, draw_below, stream
from .search import lower_bound

# Walks advance in groups, so that a CPU overlaps their cache misses.
GROUP = 64
# Rejected Node2Vec proposals before the step is drawn by a scan of the row instead.
PROPOSALS = 32


@register_jitable
def _next_edge(weights: Array, edge: int, stop: int, mean: float, heavy: bool) -> int:
    while edge < stop and (weights[edge] > mean) != heavy:
        edge += 1
    return edge


@register_jitable
def fill_aliases(
    first: int, last: int, indptr: Array, indices: Array, weights: Array, aliases: Array
) -> None:
    """Walker's alias table by one sweep of each row, in which heavy edges top up light ones.

    Per edge: the chance of keeping it, out of 2**32, and the node to take instead.
    """
    for row in range(first, last):
        start, stop = int(indptr[row]), int(indptr[row + 1])
        mean = 0.0
        for edge in range(start, stop):
            mean += np.float64(weights[edge]) / (stop - start)
            aliases[edge, 0], aliases[edge, 1] = 0, indices[edge]
        light = _next_edge(weights, start, stop, mean, False)
        heavy = _next_edge(weights, start, stop, mean, True)
        given = 0.0  # by the current heavy edge
        while heavy < stop:
            left = np.float64(weights[heavy]) - given
            if left > mean:
                filled, own, donor = light, np.float64(weights[min(light, stop - 1)]), heavy
                light = _next_edge(weights, light + 1, stop, mean, False)
            else:
                filled, own, given = heavy, left, 0.0
                heavy = donor = _next_edge(weights, heavy + 1, stop, mean, True)
            if filled >= stop or donor >= stop:
                break
            aliases[filled, 0], aliases[filled, 1] = (
                int(max(own, 0.0) / mean * MASK),
                indices[donor],
            )
            given += mean - own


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
def _pick(indices: Array, aliases: Array, start: int, stop: int, key: int, step: int) -> int:
    """A neighbour by weight. Takes the draws `step` and `step + 1`."""
    edge = np.uint64(start + draw_below(key, step, stop - start))
    own = int(indices[edge])
    if aliases.size == 0:
        return own
    other = int(aliases[edge, 1])
    return other + (own - other) * int(draw(key, step + 1) < aliases[edge, 0])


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
    weights: Array,
    aliases: Array,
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
        mark = draw(key, 3 * attempt + 2) * ceiling / RANGE
        if mark < min(1.0, away) and proposal != previous:
            return proposal
        if mark < _bias(indices, filters, previous, low, high, proposal, back, away):
            return proposal
        proposal = _pick(indices, aliases, start, stop, key, 3 * attempt + 3)
    # Weighted reservoir sampling has the same distribution, and bounds the cost of extreme p or q.
    total = 0.0
    for edge in range(start, stop):
        weight = _bias(indices, filters, previous, low, high, int(indices[edge]), back, away)
        if aliases.size:
            weight *= np.float64(weights[edge])
        total += weight
        if draw(key, 3 * PROPOSALS + 2 + edge - start) * total < weight * RANGE:
            proposal = int(indices[edge])
    return proposal


@register_jitable(forceinline=True)
def _surely_accepted(
    indptr: Array, filters: Array, previous: int, proposal: int, away: float, unit: float, key: int
) -> int:
    """1 if `_node2vec_step` would accept the proposal with no search. `unit` is a bias of 1."""
    mark = draw(key, 2)
    sure = int(proposal != previous) & int(mark < away * unit)
    if filters.size:
        start = np.int64(indptr[np.uint64(previous)])
        bit = _filter_bit(start, np.int64(indptr[np.uint64(previous + 1)]), proposal)
        sure &= int(mark < unit) | ~(np.int64(filters[np.uint64(bit >> 4)]) >> (bit & 15))
    return sure


@register_jitable
def walk(
    first: int,
    last: int,
    indptr: Array,
    indices: Array,
    weights: Array,
    aliases: Array,
    filters: Array,
    p: float,
    q: float,
    seed: int,
    walks: Array,
) -> None:
    """Fill each row of `walks` from the start node in its first column."""
    back, away = 1.0 / p, 1.0 / q
    second_order, unit = p != 1.0 or q != 1.0, RANGE / max(back, 1.0, away)
    for group in range(first, last, GROUP):
        for step in range(1, walks.shape[1]):
            step_seed = stream(seed, step)
            rows = range(group, min(group + GROUP, last))
            for row in rows:
                node, following = int(walks[np.uint64(row), np.uint64(step - 1)]), -1
                if node >= 0 and indptr[node] < indptr[node + 1]:
                    start, stop = int(indptr[node]), int(indptr[node + 1])
                    following = _pick(indices, aliases, start, stop, stream(step_seed, row), 0)
                walks[np.uint64(row), np.uint64(step)] = following
            if not second_order or step == 1:
                continue
            doubtful = 0  # a bit per walk
            for row in rows:
                previous = int(walks[np.uint64(row), np.uint64(step - 2)])
                proposal = int(walks[np.uint64(row), np.uint64(step)])
                if proposal >= 0:
                    key = stream(step_seed, row)
                    sure = _surely_accepted(indptr, filters, previous, proposal, away, unit, key)
                    doubtful |= int(1 - sure) << (row - group)
            for row in rows:
                if (doubtful >> (row - group)) & 1:
                    walks[row, step] = _node2vec_step(
                        indptr,
                        indices,
                        weights,
                        aliases,
                        filters,
                        int(walks[row, step - 2]),
                        int(walks[row, step - 1]),
                        int(walks[row, step]),
                        back,
                        away,
                        stream(step_seed, row),
                    )
