"""OpenMP, which XGBoost and PyTorch use, hangs in a forked process if the parent has used it."""

import os
import sys
from functools import cache


@cache
def _first_caller() -> int:
    return os.getpid()


@cache
def _use_one_thread(process: int) -> None:
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "openmp")
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


def guard_against_fork() -> None:
    """In a fork of a process that has called this, keep OpenMP to one thread, which is safe."""
    if os.getpid() != _first_caller():
        _use_one_thread(os.getpid())
