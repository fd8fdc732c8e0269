"""The GPU forms of `portable.team`, which documents them. A team is a block of TEAM_SIZE."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.extending import overload

from .. import Array, Scalar
from ..gpu_sizes import LANES, TEAM_SIZE, WARP
from ..portable import team

_WARPS = TEAM_SIZE // WARP
# Shared memory is dynamic, since Numba cannot link static arrays that several functions reach.
# It holds a word for each warp, and then these four words for each member's run in `deal`.
_BEFORE, _START, _STRIDE, _WEIGHT = range(_WARPS, _WARPS + 4 * TEAM_SIZE, TEAM_SIZE)
SHARED_BYTES = 8 * (_WEIGHT + TEAM_SIZE)

_WHOLE_WARP = np.uint32(0xFFFFFFFF)
_FIRST_GROUP = (1 << LANES) - 1


def _on_gpu(function: Callable[..., Any]) -> None:
    portable, options = getattr(team, function.__name__), {"forceinline": True}
    overload(portable, target="cuda", strict=False, jit_options=options)(lambda *_: function)


@_on_gpu
def size() -> int:
    return TEAM_SIZE


@_on_gpu
def member() -> Scalar:
    return np.int64(cuda.threadIdx.x & (TEAM_SIZE - 1))  # the mask shows it not to be negative


@_on_gpu
def lanes() -> int:
    return LANES


@_on_gpu
def sync() -> None:
    cuda.syncthreads()


@_on_gpu
def swap(value: Scalar, distance: int) -> Scalar:
    group = np.uint32(_FIRST_GROUP << (team.member() & (WARP - LANES)))
    return cuda.shfl_xor_sync(group, value, distance)


@_on_gpu
def scan(value: Scalar) -> tuple[Scalar, Scalar]:
    warp_totals = cuda.shared.array(0, type(value))
    warp, place = team.member() // WARP, team.member() % WARP
    before = total = type(value)(0)
    distance = 1
    while distance < WARP:  # `value` grows to the total of ever larger runs of members
        other = cuda.shfl_xor_sync(_WHOLE_WARP, value, distance)
        if place & distance:
            before += other
        value += other
        distance *= 2
    if place == 0:
        warp_totals[warp] = value
    cuda.syncthreads()
    for earlier in range(_WARPS):
        if earlier == warp:
            before += total
        total += warp_totals[earlier]
    cuda.syncthreads()
    return before, total


@_on_gpu
def deal(start: int, stride: int, count: int, weight: Scalar) -> tuple[int, Any]:
    words, floats = cuda.shared.array(0, np.int64), cuda.shared.array(0, np.float32)
    before, total = team.scan(count)
    own = team.member()
    words[_BEFORE + own], words[_START + own], words[_STRIDE + own] = before, start, stride
    floats[2 * (_WEIGHT + own)] = weight
    cuda.syncthreads()
    return total, (words, floats)


@_on_gpu
def dealt(deck: Any, position: int) -> tuple[int, Scalar]:
    words, floats = deck
    owner, half = 0, TEAM_SIZE // 2
    while half:  # the last run that begins at or before the position
        if words[_BEFORE + owner + half] <= position:
            owner += half
        half //= 2
    steps = position - words[_BEFORE + owner]
    return words[_START + owner] + steps * words[_STRIDE + owner], floats[2 * (_WEIGHT + owner)]


@_on_gpu
def add(sums: Array, at: Scalar, amount: Scalar, scale: Scalar) -> None:
    cuda.atomic.add(sums, at, np.int64(math.ceil(amount * scale)))


@_on_gpu
def add_first(sums: Array, at: Scalar, amount: Scalar, scale: Scalar, active: bool) -> bool:
    """Members bid for an empty sum in the sum itself. The earliest wins, and takes its bid back."""
    is_empty, bid = active and sums[at] == 0, TEAM_SIZE - team.member()
    cuda.syncthreads()
    if is_empty:
        cuda.atomic.max(sums, at, bid)
    cuda.syncthreads()
    won = is_empty and sums[at] == bid
    cuda.syncthreads()
    if active:
        units: Scalar = np.int64(amount * scale)
        cuda.atomic.add(sums, at, max(units, 1) - bid * won)
    return won


@_on_gpu
def read(sums: Array, at: Scalar, scale: Scalar) -> Scalar:
    return np.float32(sums[at]) * (np.float32(1) / scale)
