"""Loading and calling RAPIDS 26.10 without disturbing the caller's streams and allocators."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from rapidsrec.engines.credits import credit
from rapidsrec.ops.backend import Backend

LIBRARIES = {"cudf": "cuDF", "pylibcugraph": "cuGraph", "cuml": "cuML", "rmm": "RMM"}
# What RMM's pool may keep once it is idle.
KEPT_BYTES = 256 << 20


def why_no_rapids() -> str | None:
    mend = 'install the `rapids` extra: pip install -c constraints.txt ".[rapids]"'
    if absent := [name for module, name in LIBRARIES.items() if find_spec(module) is None]:
        return f"{', '.join(absent)} cannot be found; {mend}"
    import cupy

    allocator = cupy.cuda.get_allocator()
    try:
        for module in LIBRARIES:
            importlib.import_module(module)
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        return f"RAPIDS does not import ({error}); {mend}"
    finally:
        if cupy.cuda.get_allocator() != allocator:  # importing cuDF or cuML moves CuPy onto RMM
            cupy.cuda.set_allocator(allocator)
    return None


def share_memory() -> None:
    """Unless the caller has set RMM up, let it take memory as it needs it, and give it back."""
    resources = importlib.import_module("rmm.mr")
    if type(resources.get_current_device_resource()) is resources.CudaMemoryResource:
        pool = resources.CudaAsyncMemoryResource(release_threshold=KEPT_BYTES)
        resources.set_current_device_resource(pool)


@contextmanager
def calling(backend: Backend, module: str) -> Iterator[Any]:
    """Yields a library. RAPIDS ignores CuPy's current stream, so wait before and after."""
    backend.release_memory()
    backend.synchronize()
    credit(LIBRARIES[module])
    with backend.xp.cuda.Stream.null:
        yield importlib.import_module(module)
        backend.synchronize()
