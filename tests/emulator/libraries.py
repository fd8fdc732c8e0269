"""Stand-ins for what comes only as GPU machine code, placed below CuPy's own checks.

Thrust, cuBLAS, cuSOLVER and cuSPARSE are NumPy and SciPy here. PyTorch and XGBoost compute on the
CPU, on the emulated device's memory. None of this shows that those libraries work on a GPU.
"""

import importlib
from contextlib import nullcontext
from types import SimpleNamespace

import cupy
import numpy as np
import scipy.sparse
import torch
import xgboost

from rapidsrec.ops import gpu
from rapidsrec.ranking import trees

HANDLE = 64


def _view(address, shape, dtype, strides=None, owner=None):
    if not np.prod(shape):
        return np.empty(shape, dtype)
    interface = {"data": (address, False), "shape": tuple(shape), "strides": strides, "version": 3}
    interface["typestr"] = np.dtype(dtype).str
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))


def on_host(value):
    """A NumPy view of a device array, which counts as no copy. Anything else is left alone."""
    if not isinstance(value, cupy.ndarray):
        return value
    return _view(value.data.ptr, value.shape, value.dtype, value.strides, value)


def _thrust():
    def sort(dtype, data, keys, shape, *_, **__):
        _view(data, shape, dtype).sort()

    def argsort(dtype, order, data, keys, shape, *_, **__):
        _view(order, shape, np.int64)[...] = _view(data, shape, dtype).argsort(kind="stable")

    cupy.cuda.thrust.sort, cupy.cuda.thrust.argsort = sort, argsort


def _column_major(address, rows, columns, dtype, leading, transposed=False):
    size = np.dtype(dtype).itemsize
    strides = (size * leading, size) if transposed else (size, size * leading)
    return _view(address, (rows, columns), dtype, strides)


def _cublas_and_cusolver():
    def gemm(_, flip_a, flip_b, m, n, k, alpha, a, kind, lda, b, __, ldb, beta, c, ___, ldc, *more):
        dtype = (np.float32, np.float64)[kind]
        left = _column_major(a, m, k, dtype, lda, flip_a)
        right = _column_major(b, k, n, dtype, ldb, flip_b)
        _column_major(c, m, n, dtype, ldc)[...] = left @ right

    def transposer(dtype):
        def geam(_, flip_a, flip_b, m, n, alpha, a, lda, beta, b, ldb, c, ldc):
            _column_major(c, m, n, dtype, ldc)[...] = _column_major(a, m, n, dtype, lda, flip_a)

        return geam

    cublas = importlib.import_module("cupy_backends.cuda.libs.cublas")
    cublas.gemmEx = cublas.sgemmEx = gemm
    cublas.sgeam, cublas.dgeam = transposer(np.float32), transposer(np.float64)
    cublas.create = lambda: HANDLE
    cublas.destroy = cublas.setMathMode = lambda *_: None
    importlib.import_module("cupy_backends.cuda.libs.cusolver")
    cupy.linalg.eigh = lambda matrix: tuple(
        cupy.asarray(np.asfortranarray(part)) for part in np.linalg.eigh(on_host(matrix))
    )


def _cusparse():
    def spmm(sparse, dense, transa=False):
        assert dense.flags.f_contiguous and sparse.has_canonical_format and not transa
        parts = tuple(map(on_host, (sparse.data, sparse.indices, sparse.indptr)))
        product = cupy.empty((sparse.shape[0], dense.shape[1]), sparse.dtype, "F")
        on_host(product)[...] = scipy.sparse.csr_matrix(parts, sparse.shape) @ on_host(dense)
        return product

    # By its full name first: its package would load the real library.
    cusparse = importlib.import_module("cupy_backends.cuda.libs.cusparse")
    cusparse.createMatDescr, cusparse.destroyMatDescr = lambda: HANDLE, lambda descriptor: None
    routines = importlib.import_module("cupyx.cusparse")
    routines.spmm, routines.check_availability = spmm, lambda name: name == "spmm"


def _pytorch():
    from_dlpack = torch.from_dlpack

    def to_tensor(array):
        return torch.from_numpy(on_host(array)) if hasattr(array, "get") else from_dlpack(array)

    torch.from_dlpack = to_tensor
    cupy.from_dlpack = lambda tensor: cupy.asarray(tensor.numpy())
    torch.cuda.default_stream = lambda device: 0
    torch.cuda.ExternalStream = lambda address, device: address
    torch.cuda.stream = lambda stream: nullcontext()
    gpu.torch_cuda_version = lambda: "13.0"


def _xgboost():
    matrix, train = xgboost.QuantileDMatrix, xgboost.train
    create, predict = xgboost.Booster.__init__, xgboost.Booster.inplace_predict

    def on_cpu(parameters):
        return dict(parameters or {}) | {"device": "cpu"}

    def inplace_predict(booster, rows, **options):
        found = predict(booster, on_host(rows), **options)
        return cupy.asarray(found) if isinstance(rows, cupy.ndarray) else found

    xgboost.QuantileDMatrix = lambda *parts, **options: matrix(
        *map(on_host, parts), **{name: on_host(value) for name, value in options.items()}
    )
    xgboost.train = lambda parameters, *rest, **more: train(on_cpu(parameters), *rest, **more)
    xgboost.Booster.__init__ = lambda booster, parameters=None, *rest, **more: create(
        booster, on_cpu(parameters), *rest, **more
    )
    xgboost.Booster.inplace_predict = inplace_predict
    trees._check_device = lambda booster, device: None


def install():
    for stand_in in (_thrust, _cublas_and_cusolver, _cusparse, _pytorch, _xgboost):
        stand_in()
