"""Build and load the emulated driver, compile modules for it, and read its counters."""

import ctypes
import hashlib
import os
import subprocess
import tempfile
import traceback
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from tests.emulator.ptx import c_name, translate

HERE = Path(__file__).parent
BUILD = HERE.parent.parent / "build" / "emulator"
_FLAGS = "-shared -fPIC -march=native -fwrapv -fno-strict-aliasing -ffp-contract=off"


class Kernel(ctypes.Structure):
    _fields_ = [
        ("run", ctypes.c_void_p),
        *((name, ctypes.c_uint32) for name in ("synchronises", "shared_bytes")),
        *((name, ctypes.c_uint64) for name in ("launches", "threads", "most_loads")),
    ]


class Counters(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_uint64)
        for name in ("copies_to_host", "bytes_to_host", "last_stream", "bytes_in_use")
    ]


kernels: list[tuple[str, Kernel]] = []
_modules: list[ctypes.CDLL] = []


def _compiled(source, *flags):
    """The shared library for some C source. The headers are part of its name."""
    headers = "".join(path.read_text() for path in sorted(HERE.glob("*.h")))
    path = BUILD / f"{hashlib.sha1((headers + source).encode()).hexdigest()}.so"
    if not path.exists():
        BUILD.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=BUILD) as folder:
            draft = Path(folder, "draft.so")
            command = ["gcc", *_FLAGS.split(), *flags, f"-I{HERE}", "-xc", "-", "-o", draft, "-lm"]
            subprocess.run(command, input=source.encode(), check=True)
            draft.replace(path)
    return str(path)


@cache
def library():
    """Once this is loaded, whoever asks for libcuda.so.1 gets it."""
    sources = sorted(HERE.glob("*.c"))
    listing = "".join(f"// {hashlib.sha1(path.read_bytes()).hexdigest()}\n" for path in sources)
    flags = "-O2", "-Wl,-soname,libcuda.so.1", "-Wl,-Bsymbolic", *sources
    return ctypes.CDLL(_compiled(listing, *flags), ctypes.RTLD_GLOBAL)


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p)
def _load_module(ptx, cubin_path):
    """CuPy hands over PTX. Our own cubins have theirs beside them."""
    try:
        ptx = ptx.decode() if ptx else Path(cubin_path.decode()).with_suffix(".ptx").read_text()
        _modules.append(ctypes.CDLL(_compiled(translate(ptx), "-O1", "-w")))
    except Exception:  # it cannot pass through C, so the caller gets an error code
        traceback.print_exc()
        return None
    return len(_modules)


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
def _find_kernel(module, name):
    kernel = Kernel.in_dll(_modules[module - 1], f"kernel_{c_name(name.decode())}")
    kernels.append((name.decode(), kernel))
    return ctypes.addressof(kernel)


def _address(function):
    return ctypes.cast(function, ctypes.c_void_p)


def install():
    os.environ["CUPY_COMPILE_WITH_PTX"] = "1"
    os.environ["CUPY_ACCELERATORS"] = ""  # CUB's routines come as machine code
    os.environ["CUPY_CACHE_DIR"] = os.environ.get("EMULATOR_CACHE_DIR", str(BUILD / "cupy"))
    for name, callback in (("load_module", _load_module), ("find_kernel", _find_kernel)):
        ctypes.c_void_p.in_dll(library(), name).value = _address(callback).value

    # CuPy reaches the CUDA runtime through these capsules.
    from cuda.bindings import cyruntime

    for name, capsule in cyruntime.__pyx_capi__.items():
        if name.startswith("cuda") and not name.startswith("cudaGetError"):
            function = getattr(library(), name, library().not_emulated)
            ctypes.pythonapi.PyCapsule_SetPointer(ctypes.py_object(capsule), _address(function))

    import cupy

    cupy.cuda.set_allocator(None)  # a pool would round sizes up, and hide small overruns


def reverse_order():
    """A flag. Assign to its `value`."""
    return ctypes.c_int.in_dll(library(), "reverse_order")


def counters():
    """A live view."""
    return Counters.in_dll(library(), "counters")


@contextmanager
def counting():
    """Yields what will hold each counter's growth, once the block ends."""
    before, growth = Counters.from_buffer_copy(counters()), SimpleNamespace()
    yield growth
    for name, _ in Counters._fields_:
        setattr(growth, name, getattr(counters(), name) - getattr(before, name))
