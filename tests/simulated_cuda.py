"""A stand-in for the GPU on machines that have none.

The GPU kernels' own source runs, in Numba's simulator and Triton's interpreter. Arrays are NumPy
arrays in a wrapper that keeps CuPy's rules: they never mix with host arrays, reach the host only
through `get()`, and every `xp` call must bind to the signature of the installed CuPy. This checks
our side of the contract. It does not show that CuPy, or a GPU, gives the same results.
"""

import contextlib
import importlib
import inspect
import operator
from types import SimpleNamespace
from typing import ClassVar

import cupy
import numpy as np
import scipy.sparse
from numpy.lib.mixins import NDArrayOperatorsMixin

from rapidsrec import backend


def _unwrap(value):
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was mixed with device arrays")
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrap, value))
    return value.values if isinstance(value, DeviceArray) else value


def _wrap(value):
    if isinstance(value, tuple):
        return tuple(map(_wrap, value))
    return DeviceArray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _on_device(function, counterpart=None, *leading):
    def call(*arguments, **options):
        with contextlib.suppress(ValueError):  # compiled functions have no signature
            if counterpart is not None and not isinstance(counterpart, cupy.ufunc):
                inspect.signature(counterpart).bind(*leading, *arguments, **options)
        return _wrap(function(*_unwrap(arguments), **{k: _unwrap(v) for k, v in options.items()}))

    return call


class DeviceArray(NDArrayOperatorsMixin):
    copied_to_host: ClassVar[list[np.ndarray]] = []

    def __init__(self, values):
        self.values = values

    def get(self):
        self.copied_to_host.append(self.values)
        return self.values.copy()

    def __array__(self, *_, **__):
        raise TypeError("implicit conversion to a NumPy array is not allowed")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return _on_device(getattr(ufunc, method))(*inputs, **options)

    def __getattr__(self, name):
        if name.startswith("__") or name == "values" or name in ("tolist", "item"):
            raise AttributeError(name)
        counterpart, value = getattr(cupy.ndarray, name), getattr(self.values, name)
        if callable(value):
            return _on_device(value, counterpart, self)
        return _wrap(value)

    def __getitem__(self, index):
        return _on_device(operator.getitem)(self, index)

    def __setitem__(self, index, value):
        _on_device(operator.setitem)(self, index, value)

    def __len__(self):
        return len(self.values)

    def __bool__(self):
        return bool(self.values)

    def __int__(self):
        return int(self.values)

    def __float__(self):
        return float(self.values)

    def __dlpack__(self, **options):
        assert self.values.flags.c_contiguous, "Triton kernels index contiguous memory"
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()

    @property
    def __cuda_array_interface__(self):
        return self.values.__array_interface__


class _Namespace:
    cuda = SimpleNamespace(
        runtime=SimpleNamespace(deviceSynchronize=lambda: None, memGetInfo=lambda: (8 << 30,) * 2)
    )

    linalg = SimpleNamespace(eigh=_on_device(np.linalg.eigh, cupy.linalg.eigh))

    def get_default_memory_pool(self):
        return SimpleNamespace(free_all_blocks=lambda: None, free_bytes=lambda: 0)

    def asarray(self, values, dtype=None):
        return values if isinstance(values, DeviceArray) else DeviceArray(np.array(values, dtype))

    def __getattr__(self, name):
        return _on_device(getattr(np, name), getattr(cupy, name))


class _SparseMatrix:
    def __init__(self, parts, shape):
        self.matrix = scipy.sparse.csr_matrix(_unwrap(parts), shape=shape)
        assert self.matrix.has_canonical_format

    def __matmul__(self, dense):
        return DeviceArray(np.asfortranarray(self.matrix @ _unwrap(dense)))  # as cuSPARSE gives


def simulate(patch):
    from numba import cuda

    kernels = importlib.import_module("rapidsrec_kernels.cuda")
    sparse = SimpleNamespace(csr_matrix=_SparseMatrix)
    simulated = backend.Backend("cuda", _Namespace(), kernels, sparse)
    patch.setattr(backend, "_cuda", lambda: simulated)
    patch.setattr(cuda, "as_cuda_array", lambda array, sync: array.values, raising=False)
    # The simulator starts a Python thread for each GPU thread.
    patch.setattr(importlib.import_module("rapidsrec_kernels.cuda.launch"), "BLOCK_THREADS", 4)
    return simulated
