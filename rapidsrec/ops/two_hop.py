"""Two hops through sparse matrices, at a cost that follows the number of paths."""

import numpy as np

from rapidsrec.backend import Array
from rapidsrec.ops.csr import Csr
from rapidsrec_kernels.cpu.launch import RANGES_PER_THREAD, THREADS
from rapidsrec_kernels.portable import two_hop as bodies

GPU_SCRATCH_CELLS = 1 << 29


def _unsigned(*matrices: Csr) -> list[Array]:
    """Unsigned indices spare Numba a test for negative ones on every access."""
    return [
        part
        for matrix in matrices
        for part in (matrix.indptr.view(np.uint32), matrix.indices.view(np.uint32), matrix.data)
    ]


def dense_product(first: Csr, second: Csr) -> Array:
    out = first.backend.table(first.shape[0], second.shape[1])
    first.backend.launch(bodies.dense_product, len(out), *_unsigned(first, second), out, grain=16)
    return out


def path_statistics(
    first: Csr, second: Csr, members: Csr, anchors: Array, partners: Array
) -> dict[str, Array]:
    """Statistics of `(first @ second)[anchor] * members[partner]`. `anchors` is sorted."""
    backend, (anchor_count, _), far = first.backend, first.shape, second.shape[1]
    xp = backend.xp
    lanes = max(GPU_SCRATCH_CELLS // far, 1) if backend.on_gpu else THREADS * RANGES_PER_THREAD
    scratch = xp.zeros((min(lanes, anchor_count), far), dtype=np.float32)
    offsets = xp.searchsorted(anchors, xp.arange(anchor_count + 1, dtype=np.int32))
    out = xp.empty((len(bodies.STATISTICS), len(anchors)), dtype=np.float32)
    matrices = _unsigned(first, second, members)
    backend.launch(
        bodies.path_statistics, len(scratch), *matrices, offsets, partners, scratch, out, grain=1
    )
    return {name: out[index] for index, name in enumerate(bodies.STATISTICS)}
