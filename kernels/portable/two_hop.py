"""Rows of a product of two sparse matrices, scattered into dense sums. A team takes each row."""

import numpy as np
from numba.extending import register_jitable

from .. import Array, Scalar
from . import team

STATISTICS = ("sum", "squares", "max", "second", "hits")


@register_jitable(forceinline=True)
def fetch_rows(
    indptr: Array, indices: Array, data: Array, rows: Array, start: Scalar, stop: Scalar
) -> Scalar:
    """The total length of `rows[start:stop]`, or a little more; 0 on a GPU, which needs neither.

    It also reads the start of each row. With no branch between them, those cache misses overlap,
    and the loop that follows finds the rows at hand. A caller must use the result, if only one bit.
    """
    total, final = np.int64(0), np.uint64(max(indices.size - 1, 0))
    for at in range(start, stop if indices.size and team.size() == 1 else start):
        row = np.uint64(rows[at])
        first = min(np.uint64(indptr[row]), final)
        total += np.int64(indptr[row + np.uint64(1)]) - np.int64(indptr[row])
        total += np.int64(indices[first] == 0) + np.int64(data[first] == 0)
    return total


@register_jitable(forceinline=True)
def add_row(
    a_indptr: Array,
    a_indices: Array,
    a_data: Array,
    b_indptr: Array,
    b_indices: Array,
    b_data: Array,
    row: int,
    scale: Scalar,
    sums: Array,
) -> Scalar:
    """Returns what `fetch_rows` does: about the number of paths."""
    start, stop = a_indptr[row], a_indptr[row + 1]
    paths = fetch_rows(b_indptr, b_indices, b_data, a_indices, start, stop)
    for edge in team.groups_share(start, stop):
        middle, weight = a_indices[np.uint64(edge)], a_data[np.uint64(edge)]
        for onward in team.lanes_share(b_indptr, middle):
            team.add(sums, b_indices[np.uint64(onward)], weight * b_data[np.uint64(onward)], scale)
    return paths


@register_jitable(forceinline=True)
def clear_row(
    a_indptr: Array, a_indices: Array, b_indptr: Array, b_indices: Array, row: int, sums: Array
) -> None:
    for edge in team.groups_share(a_indptr[row], a_indptr[row + 1]):
        for onward in team.lanes_share(b_indptr, a_indices[np.uint64(edge)]):
            sums[b_indices[np.uint64(onward)]] = 0


@team.body
def dense_product(
    first: int,
    last: int,
    a_indptr: Array,
    a_indices: Array,
    a_data: Array,
    b_indptr: Array,
    b_indices: Array,
    b_data: Array,
    rows: Array,
    bound: float,
    sums: Array,
) -> None:
    """Add `A[rows] @ B`, no cell of which passes `bound`, to the dense `sums`."""
    scale = team.scale_for(bound)
    for at in range(first, last):
        add_row(a_indptr, a_indices, a_data, b_indptr, b_indices, b_data, rows[at], scale, sums[at])


@register_jitable(forceinline=True)
def _write_statistics(
    indptr: Array,
    indices: Array,
    data: Array,
    row: int,
    reached: Array,
    scale: Scalar,
    out: Array,
    pair: int,
) -> None:
    total = squares = best = second = np.float32(0)
    hits = 0
    for edge in team.lanes_share(indptr, row):
        value = team.read(reached, indices[np.uint64(edge)], scale) * data[np.uint64(edge)]
        total += value
        squares += value * value
        second = max(second, min(best, value))
        best = max(best, value)
        hits += int(value > 0)
    distance = 1
    while distance < team.lanes():
        other_best, other_second = team.swap(best, distance), team.swap(second, distance)
        second = max(second, other_second, min(best, other_best))
        best = max(best, other_best)
        distance *= 2
    total, squares = team.lanes_total(total), team.lanes_total(squares)
    all_hits = team.lanes_total(np.float32(hits))
    if team.lane() == 0:
        out[0, pair], out[1, pair], out[2, pair] = total, squares, best
        out[3, pair], out[4, pair] = second, all_hits


@team.body
def path_statistics(
    first: int,
    last: int,
    a_indptr: Array,
    a_indices: Array,
    a_data: Array,
    b_indptr: Array,
    b_indices: Array,
    b_data: Array,
    c_indptr: Array,
    c_indices: Array,
    c_data: Array,
    anchors: Array,
    pair_offsets: Array,
    partners: Array,
    bound: float,
    wipe_from: int,
    scratch: Array,
    out: Array,
) -> None:
    """STATISTICS of `(A @ B)[anchor, m] * C[partner, m]` over the members m of C's row.

    An item is a team's share of the anchors. It owns a row of `scratch`, which it leaves zeroed,
    by wiping all of it after `wipe_from` paths. No cell of `A @ B` passes `bound`. `pair_offsets`
    gives each anchor's stretch of `partners` and of `out`.
    """
    teams, scale = scratch.shape[0], team.scale_for(bound)
    for share in range(first, last):
        reached = scratch[share]
        for at in range(share * anchors.size // teams, (share + 1) * anchors.size // teams):
            anchor, start, stop = anchors[at], pair_offsets[at], pair_offsets[at + 1]
            paths = add_row(
                a_indptr, a_indices, a_data, b_indptr, b_indices, b_data, anchor, scale, reached
            )
            paths += fetch_rows(c_indptr, c_indices, c_data, partners, start, stop) & 1
            team.sync()
            for pair in team.groups_share(start, stop):
                partner = partners[np.uint64(pair)]
                _write_statistics(c_indptr, c_indices, c_data, partner, reached, scale, out, pair)
            team.sync()
            if paths > wipe_from:
                for cell in range(reached.size):
                    reached[cell] = 0
            else:
                clear_row(a_indptr, a_indices, b_indptr, b_indices, anchor, reached)
            team.sync()
