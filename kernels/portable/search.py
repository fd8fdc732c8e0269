"""Binary search in a sorted stretch of an array, such as a CSR row."""

import numpy as np
from numba.extending import register_jitable

from .. import Array


@register_jitable
def lower_bound(values: Array, start: int, stop: int, wanted: float) -> int:
    """The first position in sorted `values[start:stop]` that holds `wanted` or more."""
    size = stop - start
    while size > 1:  # branch-free: each comparison is a coin toss
        half = size >> 1
        start += half * int(values[np.uint64(start + half - 1)] < wanted)
        size -= half
    return start + int(size == 1 and values[np.uint64(start)] < wanted)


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
