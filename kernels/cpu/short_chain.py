"""A chain of up to five sparse matrices, followed path by path within a CPU's own cache."""

import numpy as np
from numba.extending import register_jitable

from .. import Array, Scalar
from ..portable.two_hop import add_row, clear_row, fetch_rows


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
    transposed. An item is a share of the anchors, with a row of `near` and of `far`.
    """
    for share in range(first, last):
        second, third = near[share], far[share]
        for at in range(share, anchors.size, near.shape[0]):
            anchor, low, high = anchors[at], pair_offsets[at], pair_offsets[at + 1]
            add_row(a_indptr, a_indices, a_data, b_indptr, b_indices, b_data, anchor, 1.0, second)
            paths = np.int64(0)
            for pair in range(low, high):
                out[0, pair] = second[partners[pair]]
            for edge in range(a_indptr[anchor], a_indptr[anchor + 1]):
                start, stop = b_indptr[a_indices[edge]], b_indptr[a_indices[edge] + 1]
                if out.shape[0] > 1:
                    paths += fetch_rows(c_indptr, c_indices, c_data, b_indices, start, stop)
                for onward in range(start, stop):
                    node = b_indices[onward]
                    weight, second[node] = second[node], 0
                    if weight != 0 and out.shape[0] > 1:
                        for final in range(c_indptr[node], c_indptr[node + 1]):
                            third[c_indices[final]] += weight * c_data[final]
            if out.shape[0] == 1:
                continue
            if out.shape[0] > 2:
                paths += fetch_rows(d_indptr, d_indices, d_data, partners, low, high) & 1
            for pair in range(low, high):
                partner, total = partners[pair], np.float32(0)
                out[1, pair] = third[partner]
                if out.shape[0] > 2:
                    out[2, pair] = _row_dot(d_indptr, d_indices, d_data, partner, third)
                if out.shape[0] > 3:
                    start, stop = e_indptr[partner], e_indptr[partner + 1]
                    paths += fetch_rows(d_indptr, d_indices, d_data, e_indices, start, stop) & 1
                    for edge in range(start, stop):
                        back = _row_dot(d_indptr, d_indices, d_data, e_indices[edge], third)
                        total += e_data[edge] * back
                    out[3, pair] = total
            if paths >= wipe_from:
                for cell in range(third.size):
                    third[cell] = 0
                continue
            for edge in range(a_indptr[anchor], a_indptr[anchor + 1]):
                clear_row(b_indptr, b_indices, c_indptr, c_indices, a_indices[edge], third)
