"""The table products as differentiable PyTorch functions. Arrays cross by DLPack, uncopied."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from rapidsrec.ops import tables
from rapidsrec.ops.backend import Array, Backend, backend_of
from rapidsrec.ops.csr import Csr


@contextmanager
def sharing_stream(backend: Backend) -> Iterator[None]:
    """Put PyTorch's work on CuPy's current stream, so that neither pool reuses memory too soon.

    Backward passes stay on this thread, since each thread has a current stream of its own.
    """
    if not backend.on_gpu:
        yield
        return
    address, device = backend.xp.cuda.get_current_stream().ptr, backend.xp.cuda.Device().id
    stream = (
        torch.cuda.ExternalStream(address, device) if address else torch.cuda.default_stream(device)
    )
    with torch.cuda.stream(stream), torch.autograd.set_multithreading_enabled(False):
        yield


def to_tensor(array: Array) -> torch.Tensor:
    return torch.from_dlpack(array)


def to_array(tensor: torch.Tensor, backend: Backend) -> Array:
    return backend.xp.from_dlpack(tensor.detach().contiguous())


class MeanOfPowers(torch.autograd.Function):
    """`tables.mean_of_powers` of a symmetric matrix, which is its own backward pass."""

    @staticmethod
    def forward(context: Any, table: torch.Tensor, matrix: Csr, highest: int) -> torch.Tensor:
        context.arguments = matrix, highest
        return to_tensor(tables.mean_of_powers(matrix, to_array(table, matrix.backend), highest))

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return MeanOfPowers.apply(gradients[0], *context.arguments), None, None


class PairDots(torch.autograd.Function):
    """`tables.pair_dots`. Its gradient is a sparse product, so it needs no atomic adds."""

    @staticmethod
    def forward(context: Any, table: torch.Tensor, left: Array, right: Array) -> torch.Tensor:
        context.save_for_backward(table)
        context.ends = [left, right]
        return to_tensor(tables.pair_dots(to_array(table, backend_of(left)), left, right))

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        backend = backend_of(context.ends[0])
        table = to_array(context.saved_tensors[0], backend)
        join, nodes = backend.xp.concatenate, table.shape[1]
        weights = join([to_array(gradients[0], backend)] * 2)
        pairs = Csr.grouped(join(context.ends), join(context.ends[::-1]), weights, (nodes, nodes))
        return to_tensor(tables.sparse_product(pairs, table)), None, None
