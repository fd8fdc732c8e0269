"""Hand device arrays to numba-cuda and Triton without a copy.

CuPy, PyTorch, Triton and numba-cuda all work on the default stream, so launches stay in order.
"""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from numba import cuda

from .. import SOURCE_DIGEST, Array

BLOCK_THREADS = 128

# At its first compilation numba-cuda 0.30 looks up this alias, which NumPy 2.5 removed.
vars(np).setdefault("row_stack", np.vstack)


def one_item_per_thread(body: Callable[..., None]) -> Callable[..., None]:
    def kernel(count: int, arguments: tuple[Any, ...]) -> None:
        item = cuda.grid(1)
        if item < count:
            body(item, item + 1, *arguments)

    # Numba's disk cache watches only this file. Name entries after all kernel source.
    kernel.__qualname__ = f"{body.__name__}_{SOURCE_DIGEST}"
    return kernel


@cache
def _compiled(body: Callable[..., None]) -> Any:
    return cuda.jit(cache=True)(one_item_per_thread(body))


def launch(body: Callable[..., None], count: int, *arguments: Any, grain: int = 1) -> None:
    """Run `body` over `count` items. `grain` matters only to CPU threads."""
    if count == 0:
        return
    views = tuple(
        cuda.as_cuda_array(value, sync=False)
        if hasattr(value, "__cuda_array_interface__")
        else value
        for value in arguments
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Grid size")  # small inputs make small grids
        _compiled(body)[-(-count // BLOCK_THREADS), BLOCK_THREADS](count, views)


def tensors(*arrays: Array) -> list[torch.Tensor]:
    """Triton takes its pointers from tensors."""
    return [torch.from_dlpack(array) for array in arrays]
