"""Rows of a product of two sparse matrices, scattered into dense memory."""

import numpy as np
from numba.extending import register_jitable

from .. import Array, Scalar

STATISTICS = ("sum", "squares", "max", "second", "hits")


@register_jitable(forceinline=True)
def _fetch_rows(
    indptr: Array, indices: Array, data: Array, rows: Array, start: Scalar, stop: Scalar
) -> Scalar:
    """The total length of `rows[start:stop]`, or a little more.

    It also reads the start of each row. With no branch between them, those cache misses overlap,
    and the loop that follows finds the rows at hand. A caller must use the result, if only one bit.
    """
    total, final = np.int64(0), np.uint64(max(indices.size - 1, 0))
    for at in range(start, stop if indices.size else start):
        row = np.uint64(rows[at])
        first = min(np.uint64(indptr[row]), final)
        total += np.int64(indptr[row + np.uint64(1)]) - np.int64(indptr[row])
        total += np.int64(indices[first] == 0) + np.int64(data[first] == 0)
    return total


@register_jitable(forceinline=True)
def _add_row(
    a_indptr: Array,
    a_indices: Array,
    a_data: Array,
    b_indptr: Array,
    b_indices: Array,
    b_data: Array,
    row: int,
    out: Array,
) -> Scalar:
    """Returns about the number of paths."""
    paths = _fetch_rows(b_indptr, b_indices, b_data, a_indices, a_indptr[row], a_indptr[row + 1])
    for edge in range(a_indptr[row], a_indptr[row + 1]):
        middle, weight = a_indices[edge], a_data[edge]
        for onward in range(b_indptr[middle], b_indptr[middle + 1]):
            out[b_indices[onward]] += weight * b_data[onward]
    return paths


@register_jitable(forceinline=True)
def _clear_row(
    a_indptr: Array, a_indices: Array, b_indptr: Array, b_indices: Array, row: int, out: Array
) -> None:
    for edge in range(a_indptr[row], a_indptr[row + 1]):
        middle = a_indices[edge]
        for onward in range(b_indptr[middle], b_indptr[middle + 1]):
            out[b_indices[onward]] = 0


@register_jitable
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
    out: Array,
) -> None:
    """Add `A[rows] @ B` to the dense `out`."""
    for at in range(first, last):
        _add_row(a_indptr, a_indices, a_data, b_indptr, b_indices, b_data, rows[at], out[at])


@register_jitable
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
    wipe_from: int,
    scratch: Array,
    out: Array,
) -> None:
    """STATISTICS of `(A @ B)[anchor, m] * C[partner, m]` over the members m of C's row.

    An item is a lane: it owns a row of `scratch`, which it leaves zeroed, by wiping all of it
    after `wipe_from` paths. `pair_offsets` gives each anchor's stretch of `partners` and of `out`.
    """
    lanes = scratch.shape[0]
    for lane in range(first, last):
        reached = scratch[lane]
        for at in range(lane * anchors.size // lanes, (lane + 1) * anchors.size // lanes):
            anchor = anchors[at]
            paths = _add_row(
                a_indptr, a_indices, a_data, b_indptr, b_indices, b_data, anchor, reached
            )
            start, stop = pair_offsets[at], pair_offsets[at + 1]
            paths += _fetch_rows(c_indptr, c_indices, c_data, partners, start, stop) & 1
            for pair in range(start, stop):
                total = squares = best = second = np.float32(0)
                hits, partner = 0, partners[pair]
                for edge in range(c_indptr[partner], c_indptr[partner + 1]):
                    value = reached[c_indices[edge]] * c_data[edge]
                    total += value
                    squares += value * value
                    second = max(second, min(best, value))
                    best = max(best, value)
                    hits += int(value > 0)
                out[0, pair], out[1, pair], out[2, pair] = total, squares, best
                out[3, pair], out[4, pair] = second, hits
            if paths >= wipe_from:
                for cell in range(reached.size):
                    reached[cell] = 0
                continue
            _clear_row(a_indptr, a_indices, b_indptr, b_indices, anchor, reached)


@register_jitable(forceinline=True)
def _row_dot(indptr: Array, indices: Array, data: Array, row: int, vector: Array) -> Scalar:
    total = np.float32(0)
    for edge in range(indptr[row], indptr[row + 1]):
        total += data[edge] * vector[indices[edge]]
    return total


@register_jitable
def short_chain(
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
    d_indptr: Array,
    d_indices: Array,
    d_data: Array,
    e_indptr: Array,
    e_indices: Array,
    e_data: Array,
    anchors: Array,
    pair_offsets: Array,
    partners: Array,
    wipe_from: int,
    near: Array,
    far: Array,
    out: Array,
) -> None:
    """`A B`, `A B C`, `A B C D` and `A B C D E` at the pairs, as many as `out` has rows for.

    Three hops go out from the anchor and two come back from the partner, so D and E are given
    transposed. An item is a lane, as in `path_statistics`, with a row of `near` and of `far`.
    """
    for lane in range(first, last):
        second, third = near[lane], far[lane]
        for at in range(lane, anchors.size, near.shape[0]):
            anchor, low, high = anchors[at], pair_offsets[at], pair_offsets[at + 1]
            _add_row(a_indptr, a_indices, a_data, b_indptr, b_indices, b_data, anchor, second)
            paths = np.int64(0)
            for pair in range(low, high):
                out[0, pair] = second[partners[pair]]
            for edge in range(a_indptr[anchor], a_indptr[anchor + 1]):
                start, stop = b_indptr[a_indices[edge]], b_indptr[a_indices[edge] + 1]
                if out.shape[0] > 1:
                    paths += _fetch_rows(c_indptr, c_indices, c_data, b_indices, start, stop)
                for onward in range(start, stop):
                    node = b_indices[onward]
                    weight, second[node] = second[node], 0
                    if weight != 0 and out.shape[0] > 1:
                        for final in range(c_indptr[node], c_indptr[node + 1]):
                            third[c_indices[final]] += weight * c_data[final]
            if out.shape[0] == 1:
                continue
            if out.shape[0] > 2:
                paths += _fetch_rows(d_indptr, d_indices, d_data, partners, low, high) & 1
            for pair in range(low, high):
                partner, total = partners[pair], np.float32(0)
                out[1, pair] = third[partner]
                if out.shape[0] > 2:
                    out[2, pair] = _row_dot(d_indptr, d_indices, d_data, partner, third)
                if out.shape[0] > 3:
                    start, stop = e_indptr[partner], e_indptr[partner + 1]
                    paths += _fetch_rows(d_indptr, d_indices, d_data, e_indices, start, stop) & 1
                    for edge in range(start, stop):
                        back = _row_dot(d_indptr, d_indices, d_data, e_indices[edge], third)
                        total += e_data[edge] * back
                    out[3, pair] = total
            if paths >= wipe_from:
                for cell in range(third.size):
                    third[cell] = 0
                continue
            for edge in range(a_indptr[anchor], a_indptr[anchor + 1]):
                _clear_row(b_indptr, b_indices, c_indptr, c_indices, a_indices[edge], third)
