"""Binary search in a sorted stretch of an array, such as a CSR row."""

from numba.extending import register_jitable

from .. import Array


@register_jitable
def lower_bound(values: Array, start: int, stop: int, wanted: float) -> int:
    """The first position in sorted `values[start:stop]` that holds `wanted` or more."""
    while start < stop:
        middle = (start + stop) >> 1
        if values[middle] < wanted:
            start = middle + 1
        else:
            stop = middle
    return start


@register_jitable
def upper_bound(values: Array, start: int, stop: int, wanted: float) -> int:
    """The first position in sorted `values[start:stop]` that holds more than `wanted`."""
    while start < stop:
        middle = (start + stop) >> 1
        if values[middle] <= wanted:
            start = middle + 1
        else:
            stop = middle
    return start


@register_jitable
def has_edge(indptr: Array, indices: Array, row: int, column: int) -> bool:
    stop = int(indptr[row + 1])
    at = lower_bound(indices, int(indptr[row]), stop, column)
    return at < stop and indices[at] == column
