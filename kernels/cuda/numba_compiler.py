"""A portable body to a cubin, with numba-cuda. It touches no GPU."""

import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numba
import numpy as np
from cuda.core import Linker, LinkerOptions, ObjectCode
from numba import cuda

from ..gpu_sizes import BLOCK_THREADS, TEAM_SIZE
from ..portable.team import BODIES
from .binaries import Binary
from .launch import Kind
from .team import SHARED_BYTES

# At its first compilation numba-cuda 0.30 looks up this alias, which NumPy 2.5 removed.
vars(np).setdefault("row_stack", np.vstack)


def _numba_type(kind: Kind) -> Any:
    if isinstance(kind, str):
        return getattr(numba.types, kind)
    element, dimensions, contiguous = kind
    layout = "C" if contiguous else "A"
    return numba.types.Array(numba.from_dtype(np.dtype(element)), dimensions, layout)


def compile_body(body: Callable[..., None], kinds: tuple[Kind, ...], architecture: int) -> Binary:
    in_teams = body in BODIES

    def kernel(count: int, arguments: tuple[Any, ...]) -> None:
        item = np.int64(cuda.blockIdx.x) if in_teams else cuda.grid(1)
        if item < count:
            body(item, item + 1, *arguments)

    signature = numba.int64, numba.types.Tuple([_numba_type(kind) for kind in kinds])
    target = SimpleNamespace(compute_capability=divmod(architecture, 10))
    # Called functions would ask the driver for the architecture, and so open a second context.
    with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=target):
        ptx, _ = cuda.compile_ptx(
            kernel,
            signature,
            cc=target.compute_capability,
            launch_bounds=TEAM_SIZE if in_teams else BLOCK_THREADS,
        )
    # Profilers show the body's name, in place of a mangled signature.
    ptx = ptx.replace(re.findall(r"\.entry (\w+)", ptx)[0], body.__name__)
    options = LinkerOptions(arch=f"sm_{architecture}")
    cubin = Linker(ObjectCode.from_ptx(ptx.encode()), options=options).link("cubin")
    return Binary(body.__name__, ptx, bytes(cubin.code), SHARED_BYTES * in_teams)
