"""Launch a portable body or a Triton kernel on CuPy arrays."""

from collections.abc import Callable
from functools import cache
from numbers import Real
from typing import Any

import cupy
import numpy as np
from cupy.cuda.runtime import getDevice

from .. import Array
from ..gpu_sizes import BLOCK_THREADS, TEAM_SIZE, WARP
from ..portable import team
from . import binaries

# Triton appends these to a kernel's parameters. Ours use none of them.
SCRATCH_POINTERS = 2

# An array's element type, dimensions and whether it is contiguous, or a number's type.
Kind = tuple[str, int, bool] | str


@cache
def _body_kernel(body: Callable[..., None], kinds: tuple[Kind, ...], device: int) -> Any:
    def compile_for(architecture: int) -> binaries.Binary:
        from .numba_compiler import compile_body

        return compile_body(body, kinds, architecture)

    return binaries.load(body.__name__, kinds, device, compile_for)


def launch(body: Callable[..., None], count: int, *arguments: Any, grain: int = 1) -> None:
    """Run `body` over `count` items. `grain` matters only to CPU threads."""
    if count == 0:
        return
    kinds: list[Kind] = []
    words: list[Any] = [count]
    for value in arguments:
        if isinstance(value, cupy.ndarray):
            kinds.append((value.dtype.char, value.ndim, value.flags.c_contiguous))
            # Numba's layout of an array. The first two words point to owners, and are never read.
            words += (0, 0, value.size, value.itemsize, value.data.ptr)
            words += value.shape + value.strides
        elif isinstance(value, int | np.integer):
            kinds.append("int64")
            words.append(int(value))
        elif isinstance(value, Real):
            kinds.append("float64")
            words.append(float(value))
        else:
            raise TypeError(f"{body.__name__} takes CuPy arrays and numbers, not {type(value)}")
    kernel = _body_kernel(body, tuple(kinds), getDevice())
    if body in team.BODIES:
        kernel((count,), TEAM_SIZE, tuple(words))
    else:
        kernel((-(-count // BLOCK_THREADS),), BLOCK_THREADS, tuple(words))


@cache
def _tiled_kernel(name: str, variant: tuple[Any, Any, int], device: int) -> Any:
    def compile_for(architecture: int) -> binaries.Binary:
        from .triton_compiler import compile_tiled

        return compile_tiled(name, *variant, architecture)

    return binaries.load(name, variant, device, compile_for)


def launch_tiled(
    name: str, grid: tuple[int, ...], warps: int, *arguments: Array, **constants: int
) -> None:
    """Run a kernel of `tiled`, on contiguous arrays and NumPy scalars.

    An array of two dimensions is a table: it starts on 16 bytes, so it is read four floats at once.
    """
    for value in arguments:
        if value.ndim and (
            not value.flags.c_contiguous or (value.ndim > 1 and value.data.ptr % 16)
        ):
            raise ValueError(f"{name} takes contiguous arrays, and tables that are aligned")
    kinds = tuple([(value.dtype.char, value.ndim) for value in arguments])
    kernel = _tiled_kernel(name, (kinds, tuple(constants.items()), warps), getDevice())
    kernel(grid, warps * WARP, arguments + (0,) * SCRATCH_POINTERS)
