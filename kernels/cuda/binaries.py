"""Compiled kernels, kept on disk beside CuPy's own and loaded through CuPy."""

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cupy
import xxhash

from .. import SOURCE_DIGEST


class Binary(NamedTuple):
    entry: str
    ptx: str
    cubin: bytes
    shared_bytes: int = 0  # to ask for at each launch


class Kernel(NamedTuple):
    function: Any
    shared_bytes: int

    def __call__(self, grid: tuple[int, ...], threads: int, words: tuple[Any, ...]) -> None:
        self.function(grid, (threads,), words, shared_mem=self.shared_bytes)


def cache_folder() -> Path:
    """For this version of the kernels."""
    cupy_folder = os.environ.get("CUPY_CACHE_DIR") or Path.home() / ".cupy" / "kernel_cache"
    return Path(cupy_folder, "rapidsrec", SOURCE_DIGEST)


def _store(path: Path, content: bytes) -> None:
    """Whole or not at all, since several workers may compile at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)


def load(name: str, variant: object, device: int, compile_for: Callable[[int], Binary]) -> Kernel:
    """`compile_for` takes an architecture, such as 90, and is called if the disk lacks this one."""
    architecture = int(cupy.cuda.Device(device).compute_capability)
    digest = xxhash.xxh3_64_hexdigest(repr(variant).encode())
    cubin = cache_folder() / f"{name}-{digest}-sm{architecture}.cubin"
    if not cubin.is_file():
        binary = compile_for(architecture)
        _store(cubin.with_suffix(".ptx"), binary.ptx.encode())
        _store(cubin.with_suffix(".json"), json.dumps([binary.entry, binary.shared_bytes]).encode())
        _store(cubin, binary.cubin)
    entry, shared_bytes = json.loads(cubin.with_suffix(".json").read_bytes())
    return Kernel(cupy.RawModule(path=str(cubin)).get_function(entry), shared_bytes)
