"""Rows of a product of two sparse matrices, scattered into dense memory."""

import numpy as np
from numba.extending import register_jitable

from .. import Array

STATISTICS = ("sum", "squares", "max", "second", "hits")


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
) -> None:
    for edge in range(a_indptr[row], a_indptr[row + 1]):
        middle, weight = a_indices[edge], a_data[edge]
        for onward in range(b_indptr[middle], b_indptr[middle + 1]):
            out[b_indices[onward]] += weight * b_data[onward]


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
    out: Array,
) -> None:
    """Add `A @ B` to the dense `out`."""
    for row in range(first, last):
        _add_row(a_indptr, a_indices, a_data, b_indptr, b_indices, b_data, row, out[row])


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
    pair_offsets: Array,
    partners: Array,
    scratch: Array,
    out: Array,
) -> None:
    """STATISTICS of `(A @ B)[anchor, m] * C[partner, m]` over the members m of C's row.

    An item is a lane: it owns a row of `scratch`, which it leaves zeroed, and a range of anchors.
    `pair_offsets` gives each anchor's stretch of `partners` and of `out`.
    """
    anchors, lanes = pair_offsets.size - 1, scratch.shape[0]
    for lane in range(first, last):
        reached = scratch[lane]
        for anchor in range(lane * anchors // lanes, (lane + 1) * anchors // lanes):
            if pair_offsets[anchor] == pair_offsets[anchor + 1]:
                continue
            _add_row(a_indptr, a_indices, a_data, b_indptr, b_indices, b_data, anchor, reached)
            for pair in range(pair_offsets[anchor], pair_offsets[anchor + 1]):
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
            for edge in range(a_indptr[anchor], a_indptr[anchor + 1]):
                middle = a_indices[edge]
                for onward in range(b_indptr[middle], b_indptr[middle + 1]):
                    reached[b_indices[onward]] = 0
