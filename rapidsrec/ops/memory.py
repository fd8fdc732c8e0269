"""How much memory is free, and the block sizes and refusals that follow from it."""

import resource
from pathlib import Path

import psutil

from rapidsrec.errors import RapidsrecError
from rapidsrec.ops.backend import Backend

GIB = 1 << 30
# What loading the compiled kernels adds to a process.
COMPILED_CODE = 80 << 20
# The part of free memory that one working block may take.
BLOCK_SHARE = 4
# Taken without a look at what is free.
SMALL_BLOCK = 64 << 20

# A container's limit, its use, its statistics, and the name there of the file cache: v2, then v1.
_CGROUPS = (
    ("memory.max", "memory.current", "memory.stat", "file"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "memory/memory.stat", "cache"),
)
_CGROUP_ROOT = Path("/sys/fs/cgroup")


def free_host_bytes() -> int:
    """The least that the machine, the container and `ulimit -v` or `-d` leave."""
    free, used = [psutil.virtual_memory().available], psutil.Process().memory_info()
    for kind, taken in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data)):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            free.append(limit - taken)
    for *names, cache in _CGROUPS:
        if all((_CGROUP_ROOT / name).is_file() for name in names):
            most, current, statistics = (
                (_CGROUP_ROOT / name).read_text().split() for name in names
            )
            if most[0].isdigit():
                reclaimable = int(statistics[statistics.index(cache) + 1])
                free.append(int(most[0]) - int(current[0]) + reclaimable)
    return max(min(free), 0)


def free_bytes(backend: Backend) -> int:
    """Where the backend keeps its arrays."""
    if not backend.on_gpu:
        return free_host_bytes()
    pooled = backend.xp.get_default_memory_pool().free_bytes()
    return int(backend.xp.cuda.runtime.memGetInfo()[0] + pooled)


def block_bytes(backend: Backend, most: int, share: int = BLOCK_SHARE) -> int:
    """The size for a working block: `most`, or less if memory is short."""
    if most <= SMALL_BLOCK:
        return most
    return max(min(most, free_bytes(backend) // share), 1 << 20)


def block_count(backend: Backend, most: int, bytes_each: int) -> int:
    """How many things to work on at once."""
    return max(block_bytes(backend, most * bytes_each) // bytes_each, 1)


def require(needs: dict[str, int], free: int, place: str) -> None:
    """Refuse a job that cannot fit. `needs` are bytes, by what to change to lower them."""
    if (total := sum(needs.values())) > free:
        largest = sorted(needs, key=needs.__getitem__, reverse=True)[:3]
        parts = "; ".join(f"{needs[remedy] / GIB:.2f} GiB for {remedy}" for remedy in largest)
        raise RapidsrecError(
            f"the job needs about {total / GIB:.2f} GiB more {place} memory, and "
            f"{free / GIB:.2f} GiB is free. Of that, {parts}"
        )


def require_on(backend: Backend, needs: dict[str, int]) -> None:
    require(needs, free_bytes(backend), "GPU" if backend.on_gpu else "host")
