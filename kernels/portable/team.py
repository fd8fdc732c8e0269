"""How the threads of a team share one item of work.

A team is cut into groups, and a group into lanes: a group takes a sparse row, and its lanes take
the row's entries. On a GPU a team is a thread block. On a CPU it is a single thread, and these
functions, as written here, compile to nothing. `cuda.team` has their GPU forms.

Every member must reach each call of `sync`, `scan`, `deal` and `add_first`.

Members add into shared `sums`, whose type is the device's `SUM_TYPE`. A GPU's are fixed-point
integers, at a `scale`, because their total does not depend on the order in which members arrive.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload, register_jitable

from .. import Array, Scalar

BODIES: set[Callable[..., None]] = set()


def body[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a kernel body whose items each get a team, rather than a thread."""
    BODIES.add(function)
    return register_jitable(function)


def _on_cpu[Function: Callable[..., Any]](function: Function) -> Function:
    options = {"forceinline": True}
    overload(function, target="cpu", strict=False, jit_options=options)(lambda *_: function)
    return function


@register_jitable
def scale_for(bound: float) -> Scalar:
    """The largest power of two at which sums of up to `bound` fit in 63 bits."""
    return np.float32(math.ldexp(1.0, 62 - math.frexp(max(bound, 1e-18))[1]))


@_on_cpu
def size() -> int:
    return 1


@_on_cpu
def member() -> int:
    return 0


@_on_cpu
def lanes() -> int:
    return 1


@register_jitable(forceinline=True)
def lane() -> int:
    return member() & (lanes() - 1)


@register_jitable(forceinline=True)
def members_share(start: Scalar, stop: Scalar) -> range:
    """This member's part of a range that the whole team covers."""
    return range(np.int64(start) + member(), np.int64(stop), size())


@register_jitable(forceinline=True)
def groups_share(start: Scalar, stop: Scalar) -> range:
    """This group's part of a range that the whole team covers."""
    return range(np.int64(start) + member() // lanes(), np.int64(stop), size() // lanes())


@register_jitable(forceinline=True)
def lanes_share(indptr: Array, row: Scalar) -> range:
    """This lane's part of the entries of a row that its group covers."""
    start, stop = indptr[np.uint64(row)], indptr[np.uint64(row) + np.uint64(1)]
    return range(np.int64(start) + lane(), np.int64(stop), lanes())


@register_jitable(forceinline=True)
def own_turn(first: int, stop: int) -> tuple[int, bool]:
    """In a round of the team from `first`: this member's index, and whether it is below `stop`.

    A member with nothing to do gets the last index, so that it may read along with the others.
    """
    if size() == 1:
        return first, True
    return min(first + member(), stop - 1), first + member() < stop


@_on_cpu
def sync() -> None:
    """Wait for the whole team, and see what it wrote."""


@_on_cpu
def swap(value: Scalar, distance: int) -> Scalar:
    """The `value` of the lane whose number differs from ours in the bit `distance`."""
    return value


@register_jitable(forceinline=True)
def lanes_total(value: Scalar) -> Scalar:
    distance = 1
    while distance < lanes():
        value += swap(value, distance)
        distance *= 2
    return value


@_on_cpu
def scan(value: Scalar) -> tuple[Scalar, Scalar]:
    """The sum of the earlier members' values, and that of all."""
    return type(value)(0), value


@_on_cpu
def deal(start: int, stride: int, count: int, weight: Scalar) -> tuple[int, Any]:
    """Line up each member's run of `count` entries. Gives their total, and a deck for `dealt`."""
    return count, (start, stride, weight)


@_on_cpu
def dealt(deck: Any, position: int) -> tuple[int, Scalar]:
    """The entry at a position in that line, and the weight of its run."""
    return deck[0] + position * deck[1], deck[2]


@_on_cpu
def add(sums: Array, at: Scalar, amount: Scalar, scale: Scalar) -> None:
    sums[at] += amount


@_on_cpu
def add_first(sums: Array, at: Scalar, amount: Scalar, scale: Scalar, active: bool) -> bool:
    """Add a positive amount if `active`. True for the first member to add to an empty sum."""
    before = sums[at]
    sums[at] = before + amount
    return before == 0


@_on_cpu
def read(sums: Array, at: Scalar, scale: Scalar) -> Scalar:
    """As float32."""
    return sums[at]
