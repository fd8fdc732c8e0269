"""Compile a range body with Numba and run it on every core.

Threads call GIL-free code. That compiles several times faster than `parallel=True`, balances
uneven items, and starts no second OpenMP runtime beside PyTorch's and XGBoost's.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from types import FunctionType
from typing import Any

import numba

from .. import SOURCE_DIGEST

THREADS: int = numba.config.NUMBA_NUM_THREADS
RANGES_PER_THREAD = 8

# Bodies allocate nothing, so reference counts (atomics that threads would fight over) are off.
JIT_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}


@cache
def _compiled(body: Callable[..., None]) -> Callable[..., None]:
    # Numba's disk cache watches only the body's own file. Name entries after all kernel source.
    named = FunctionType(body.__code__, body.__globals__, closure=body.__closure__)
    named.__qualname__ = f"{body.__qualname__}_{SOURCE_DIGEST}"
    return numba.njit(cache=True, **JIT_OPTIONS)(named)


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool per process: threads do not survive a fork."""
    return ThreadPoolExecutor(THREADS, thread_name_prefix=f"rapidsrec-{process_id}")


def launch(body: Callable[..., None], count: int, *arguments: Any, grain: int = 1024) -> None:
    """Run `body` over `count` items, in ranges of at least `grain`."""
    kernel = _compiled(body)
    size = max(grain, -(-count // (THREADS * RANGES_PER_THREAD)))
    if 0 < count <= size:
        return kernel(0, count, *arguments)
    firsts = iter(range(0, count, size))

    def work() -> None:
        for first in firsts:
            kernel(first, min(first + size, count), *arguments)

    helper_count = min(THREADS, -(-count // size)) - 1
    helpers = [_pool(os.getpid()).submit(work) for _ in range(helper_count)]
    try:
        work()
    finally:
        wait(helpers)
    for helper in helpers:
        helper.result()
