"""Per-pair features read from CSR rows."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from .. import Array
from .search import lower_bound, upper_bound

SUMMARY = (
    "max",
    "mean",
    "std",
    "median",
    "top3",
    "top5",
    "top10",
    "above_0.5",
    "above_0.7",
)


@register_jitable
def _sparse_dot(few: Any, start: int, stop: int, many: Any, low: int, high: int) -> float:
    """Each side is a matrix's indices and values."""
    total = 0.0
    for at in range(start, stop):
        low = lower_bound(many[0], low, high, few[0][at])
        if low < high and many[0][low] == few[0][at]:
            total += few[1][at] * many[1][low]
    return total


@register_jitable
def row_dots(
    first: int,
    last: int,
    left_indptr: Array,
    left_indices: Array,
    left_data: Array,
    right_indptr: Array,
    right_indices: Array,
    right_data: Array,
    left: Array,
    right: Array,
    dots: Array,
) -> None:
    """The dot product of two sorted rows: the shorter is sought in the longer."""
    lefts, rights = (left_indices, left_data), (right_indices, right_data)
    for pair in range(first, last):
        a, a_stop = int(left_indptr[left[pair]]), int(left_indptr[left[pair] + 1])
        b, b_stop = int(right_indptr[right[pair]]), int(right_indptr[right[pair] + 1])
        if a_stop - a < b_stop - b:
            dots[pair] = _sparse_dot(lefts, a, a_stop, rights, b, b_stop)
        else:
            dots[pair] = _sparse_dot(rights, b, b_stop, lefts, a, a_stop)


@register_jitable
def product_cells(
    first: int,
    last: int,
    indptr: Array,
    indices: Array,
    data: Array,
    dense: Array,
    rows: Array,
    columns: Array,
    cells: Array,
) -> None:
    """`(sparse @ dense)[rows, columns]`, without the rest of the product."""
    for cell in range(first, last):
        row, column = rows[cell], columns[cell]
        total = 0.0
        for edge in range(indptr[row], indptr[row + 1]):
            total += data[edge] * dense[indices[edge], column]
        cells[cell] = total


@register_jitable
def expand_rows(
    first: int,
    last: int,
    indptr: Array,
    indices: Array,
    rows: Array,
    partners: Array,
    offsets: Array,
    repeated_partners: Array,
    members: Array,
) -> None:
    """List each row's members from `offsets[pair]` on, beside that pair's partner."""
    for pair in range(first, last):
        start, at, partner = int(indptr[rows[pair]]), int(offsets[pair]), partners[pair]
        for member in range(int(offsets[pair + 1]) - at):
            repeated_partners[at + member] = partner
            members[at + member] = indices[start + member]


@register_jitable
def _move_largest_first(values: Array, start: int, stop: int, nth: int) -> None:
    """Quickselect: put at `nth` the value that a descending sort would, and larger ones before."""
    while stop - start > 1:
        pivot = values[(start + stop) >> 1]
        larger = start
        for at in range(start, stop):  # branch-free: the comparison is a coin toss
            value = values[at]
            values[at] = values[larger]
            values[larger] = value
            larger += int(value > pivot)
        if nth < larger:
            stop = larger
            continue
        start = larger
        for at in range(larger, stop):
            if not values[at] < pivot:
                values[at] = values[start]
                values[start] = pivot
                start += 1
        if nth < start:
            return


@register_jitable
def _mean_of_largest(values: Array, start: int, stop: int, count: int) -> float:
    count = min(count, stop - start)
    _move_largest_first(values, start, stop, start + count - 1)
    total = 0.0
    for at in range(start, start + count):
        total += values[at]
    return total / count


@register_jitable
def summarise(first: int, last: int, offsets: Array, values: Array, summary: Array) -> None:
    """Write the SUMMARY of each non-empty segment to its column. Reorders `values`."""
    for segment in range(first, last):
        start, stop = int(offsets[segment]), int(offsets[segment + 1])
        size = stop - start
        if size == 0:
            continue
        total, squares, above_half, above_most = 0.0, 0.0, 0, 0
        for at in range(start, stop):
            value = np.float64(values[at])
            total += value
            squares += value * value
            above_half += int(value > 0.5)
            above_most += int(value > 0.7)
        middle = start + size // 2
        _move_largest_first(values, start, stop, middle)
        upper = values[middle]
        if size % 2 == 0:
            upper = values[start]
            for at in range(start, middle):
                upper = min(upper, values[at])
        summary[3, segment] = (upper + values[middle]) / 2
        # Each selection leaves the next one only its own winners to search.
        leaders = middle if size > 20 else stop
        summary[6, segment] = _mean_of_largest(values, start, leaders, 10)
        summary[5, segment] = _mean_of_largest(values, start, min(start + 10, stop), 5)
        summary[4, segment] = _mean_of_largest(values, start, min(start + 5, stop), 3)
        summary[0, segment] = _mean_of_largest(values, start, min(start + 3, stop), 1)
        summary[1, segment] = total / size
        summary[2, segment] = max(squares / size - (total / size) ** 2, 0.0) ** 0.5
        summary[7, segment] = above_half / size
        summary[8, segment] = above_most / size


@register_jitable
def mean_ranks(
    first: int, last: int, order: Array, groups: Array, values: Array, ranks: Array
) -> None:
    """`groups` and `values` are sorted, by group first. Ranks count from 0.5, to `ranks[order]`."""
    group_start, group_stop, tie_start, tie_stop = 0, 0, 0, 0
    for at in range(first, last):
        if at >= group_stop:
            group_start = lower_bound(groups, 0, at, groups[at])
            group_stop = lower_bound(groups, at, groups.size, groups[at] + 1)
        if at >= tie_stop:
            tie_start, tie_stop = at, at + 1
            if at > group_start and values[at - 1] == values[at]:
                tie_start = lower_bound(values, group_start, at, values[at])
            if tie_stop < group_stop and values[tie_stop] == values[at]:
                tie_stop = upper_bound(values, tie_stop, group_stop, values[at])
        ranks[order[at]] = (tie_start + tie_stop) / 2 - group_start
