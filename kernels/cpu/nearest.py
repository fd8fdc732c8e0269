"""The best few of each row of a dense block. A GPU sorts the block instead."""

from numba.extending import register_jitable

from .. import Array
from ..portable.pushes import replace_least


@register_jitable
def keep_largest(
    first: int, last: int, block: Array, offsets: Array, columns: Array, values: Array
) -> None:
    """Of each row of `block - offsets`, in heap order. `values` start at minus infinity."""
    for row in range(first, last):
        least = values[row, 0]
        for column in range(block.shape[1]):
            value = block[row, column] - offsets[column]
            if value > least:
                replace_least(columns, values, row, column, value)
                least = values[row, 0]
