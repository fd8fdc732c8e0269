"""Engines: the libraries that read tables, sample the graph and fit small estimators.

`builtin` needs no RAPIDS. A function takes only the part of an engine that it uses.
"""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rapidsrec.engines.credits import credit
from rapidsrec.engines.estimators import CumlEstimators, Estimators
from rapidsrec.engines.rapids import share_memory, why_no_rapids
from rapidsrec.engines.sampling import CuGraphSampler, Sampler
from rapidsrec.engines.tables import ArrowTables, CudfTables
from rapidsrec.errors import DeviceError, check_known
from rapidsrec.ops.backend import Array, Backend
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.paths import Multiply, multiply_by_kernel


@dataclass(frozen=True)
class Engine:
    name: str
    backend: Backend
    tables: ArrowTables
    sampler: Sampler
    estimators: Estimators
    multiply: Multiply  # one step of sparse propagation


_cupy_matrices: weakref.WeakKeyDictionary[Csr, Any] = weakref.WeakKeyDictionary()


def _multiply_by_cupy(matrix: Csr, block: Array, buffer: Callable[[], Array]) -> Array:
    from cupyx.scipy.sparse import csr_matrix

    credit("CuPy sparse")
    if matrix not in _cupy_matrices:
        parts = (matrix.data, matrix.indices, matrix.indptr)
        _cupy_matrices[matrix] = csr_matrix(parts, shape=matrix.shape)
    return _cupy_matrices[matrix] @ block


def builtin_engine(backend: Backend) -> Engine:
    parts = ArrowTables(backend), Sampler(backend), Estimators(backend)
    return Engine("builtin", backend, *parts, multiply_by_kernel)


def rapids_engine(backend: Backend) -> Engine:
    share_memory()
    parts = CudfTables(backend), CuGraphSampler(backend), CumlEstimators(backend)
    return Engine("rapids", backend, *parts, _multiply_by_cupy)


def choose_engine(name: str, backend: Backend) -> tuple[Engine, str]:
    """The engine for "auto", "builtin" or "rapids", and a line that says what was chosen."""
    check_known("engine", [name], ("auto", "builtin", "rapids"))
    if name == "builtin" or (name == "auto" and not backend.on_gpu):
        return builtin_engine(backend), "builtin"
    obstacle = why_no_rapids() if backend.on_gpu else "it needs a GPU, and the device is cpu"
    if obstacle is None:
        return rapids_engine(backend), "rapids"
    if name == "rapids":
        raise DeviceError(f"cannot use the rapids engine: {obstacle}")
    return builtin_engine(backend), f"builtin, because {obstacle}"
