"""The device: its array library, its kernels, and the only ways to and from the host."""

import importlib
import math
import sys
from dataclasses import dataclass, fields
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from rapidsrec.errors import DeviceError
from rapidsrec.ops import gpu
from rapidsrec_kernels import Array

CACHE_LINE = 64
# The GPU memory that the pools may hold idle between stages, and the share of what is free.
IDLE_BYTES = 1 << 30
IDLE_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Rebuildable:
    """Is sent to a worker as its fields alone, without what it has derived from them."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True)
class Backend:
    name: str  # "cpu" or "cuda"
    xp: ModuleType  # NumPy or CuPy
    kernels: ModuleType  # rapidsrec_kernels.cpu or .cuda

    @property
    def on_gpu(self) -> bool:
        return self.name == "cuda"

    def launch(self, body: Any, count: int, *arguments: Any, grain: int = 1024) -> None:
        self.kernels.launch(body, count, *arguments, grain=grain)

    def table(self, *shape: int, zeroed: bool = True) -> Array:
        """A float32 array that starts on a cache line, as the vector kernels like it."""
        allocate = self.xp.zeros if zeroed else self.xp.empty
        if self.on_gpu:
            return allocate(shape, dtype=np.float32)
        size = int(math.prod(shape))
        buffer = allocate(size + CACHE_LINE // 4, dtype=np.float32)
        skip = -buffer.ctypes.data % CACHE_LINE // 4
        return buffer[skip : skip + size].reshape(shape)

    def synchronize(self) -> None:
        """Wait for the current stream, on which all our work runs."""
        if self.on_gpu:
            self.xp.cuda.get_current_stream().synchronize()

    def release_memory(self, *, all_of_it: bool = False) -> None:
        """Empty CuPy's and PyTorch's pools if they hold enough to starve XGBoost or each other.

        Freeing stalls the GPU, and so does allocating again, so a little is left to lie.
        """
        if not self.on_gpu:
            return
        pool, torch = self.xp.get_default_memory_pool(), sys.modules.get("torch")
        idle = pool.free_bytes()
        if torch:
            idle += torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        if all_of_it or idle > min(IDLE_BYTES, IDLE_SHARE * self.xp.cuda.runtime.memGetInfo()[0]):
            pool.free_all_blocks()
            if torch:
                torch.cuda.empty_cache()

    def device_bytes_used(self) -> int:
        """By every process on the GPU; 0 on the CPU."""
        if not self.on_gpu:
            return 0
        free, total = self.xp.cuda.runtime.memGetInfo()
        return int(total - free)


@cache
def cpu_backend() -> Backend:
    return Backend("cpu", np, importlib.import_module("rapidsrec_kernels.cpu"))


@cache
def _cuda() -> Backend:
    return Backend("cuda", *map(importlib.import_module, ("cupy", "rapidsrec_kernels.cuda")))


def choose_backend(device: str) -> tuple[Backend, str]:
    """The backend for "auto", "cpu" or "cuda", and a line that says what was chosen."""
    if device not in ("auto", "cpu", "cuda"):
        raise DeviceError(f"the device must be auto, cpu or cuda, not {device!r}")
    obstacle = None if device == "cpu" else gpu.why_unusable()
    if device != "cpu" and obstacle is None:
        return _cuda(), f"cuda ({gpu.card_name()})"
    if device == "cuda":
        raise DeviceError(f"cannot run on cuda: {obstacle}. Use --device cpu to run without one.")
    chosen = f"cpu ({importlib.import_module('rapidsrec_kernels.cpu.launch').THREADS} threads)"
    return cpu_backend(), f"{chosen}, because {obstacle}" if obstacle else chosen


def backend_of(array: Array) -> Backend:
    return cpu_backend() if isinstance(array, np.ndarray) else _cuda()


def to_host(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.get()
