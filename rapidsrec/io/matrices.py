"""Read a saved or pickled tensor or array without running code from the file.

Every name in the pickle resolves to a stand-in defined here, or is refused. NumPy's own
constructors can be aimed at arbitrary memory, and PyTorch's `_load_from_bytes` unpickles again
without limits, so neither is admitted.
"""

import io
import pickle
import warnings
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from rapidsrec.errors import InputError
from rapidsrec.io.compression import check_file, read_bytes
from rapidsrec.ops.memory import free_host_bytes, require
from rapidsrec.runtime.settings import MAX_DIM

MATRIX_SUFFIXES = {".npy", ".pt", ".pth", ".pkl", ".pickle"}
MAX_CONTENT_BYTES = 32 << 30
MAX_CONTENT_COLUMNS = 8 * MAX_DIM
COPIES = 3  # of the matrix, while it is read

_TORCH_SAVE_MARKS = (b"PK\x03\x04", b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19")


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(str(code))
        if self.dtype.kind not in "biuf":
            raise pickle.UnpicklingError(f"its elements are {self.dtype}, not real numbers")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


def _from_buffer(buffer: bytes, kind: _Dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(buffer, kind.dtype).reshape(shape, order=order)


class _Array:
    def __init__(self, *_: object) -> None:
        self.values: np.ndarray | None = None

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, kind, fortran, buffer = state
        self.values = _from_buffer(buffer, kind, shape, "F" if fortran else "C")


def _torch_load(content: bytes) -> Any:
    import torch

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about storage classes, which are not the user's concern
        try:
            return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise pickle.UnpicklingError("it holds more than tensor data") from None


def _tensor(storage: Any, offset: int, size: Any, stride: Any, *_: object) -> Any:
    import torch

    flat = torch.empty(0, dtype=storage.dtype).set_(storage._untyped_storage)
    return flat.as_strided(size, stride, offset)  # checked against the storage's size


_STAND_INS = {
    ("collections", "OrderedDict"): OrderedDict,
    ("_codecs", "encode"): lambda text, _: text.encode("latin1"),
    ("numpy", "dtype"): _Dtype,
    ("numpy", "ndarray"): _Array,
    ("numpy.core.multiarray", "_reconstruct"): _Array,
    ("numpy.core.numeric", "_frombuffer"): _from_buffer,
    ("torch.storage", "_load_from_bytes"): _torch_load,
    ("torch._utils", "_rebuild_tensor_v2"): _tensor,
    ("torch._utils", "_rebuild_parameter"): lambda tensor, *_: tensor,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        stand_in: Any = _STAND_INS.get((module.replace("numpy._core", "numpy.core"), name))
        if stand_in is None:
            raise pickle.UnpicklingError(f"it would run {module}.{name}")
        return lambda *arguments: stand_in(*arguments)  # the file can alter only this wrapper


def _load(content: bytes) -> np.ndarray:
    if content.startswith(np.lib.format.MAGIC_PREFIX):
        return np.load(io.BytesIO(content), allow_pickle=False)
    if content.startswith(_TORCH_SAVE_MARKS):
        value = _torch_load(content)
    else:
        value = _Unpickler(io.BytesIO(content)).load()
    if isinstance(value, _Array):
        value = value.values
    if isinstance(value, np.ndarray):
        return value
    import torch

    if not isinstance(value, torch.Tensor) or value.is_complex():
        raise pickle.UnpicklingError(f"it holds a {type(value).__name__}")
    if value.numel() > len(content):
        raise pickle.UnpicklingError("its tensor is larger than its data")
    return value.detach().float().numpy()


def parse_content(path: Path, content: bytes) -> np.ndarray:
    """A finite float32 matrix, from `numpy.save`, `pickle.dump` or `torch.save`."""
    if not content:
        raise InputError(path, "the file is empty")
    try:
        matrix = _load(content)
    except Exception as error:  # a damaged pickle can raise nearly anything
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(path, f"this is not a plain pickled tensor or array: {cause}") from None
    return checked_matrix(path, matrix)


def checked_matrix(path: Path | str, matrix: np.ndarray) -> np.ndarray:
    if matrix.dtype.kind not in "biuf":
        raise InputError(path, f"its elements are {matrix.dtype}, not real numbers")
    if matrix.ndim != 2 or not 1 <= matrix.shape[1] <= MAX_CONTENT_COLUMNS:
        wanted = f"a row per item and 1 to {MAX_CONTENT_COLUMNS:,} columns"
        raise InputError(path, f"expected {wanted}, found the shape {matrix.shape}")
    with np.errstate(over="ignore"):
        matrix = matrix.astype(np.float32, copy=False)
    if not np.isfinite([matrix.min(initial=0), matrix.max(initial=0)]).all():
        finite = np.isfinite(matrix)
        row, column = np.unravel_index(finite.argmin(), finite.shape)
        cause = "NaN" if np.isnan(matrix[row, column]) else "infinite, or too large for float32"
        raise InputError(path, f"row {row}, column {column} (counting from 0) is {cause}")
    return matrix


def read_content(path: Path) -> np.ndarray:
    check_file(path, MAX_CONTENT_BYTES)
    needs = {f"reading {path}: save fewer columns": COPIES * path.stat().st_size}
    require(needs, free_host_bytes(), "host")
    return parse_content(path, read_bytes(path, MAX_CONTENT_BYTES))
