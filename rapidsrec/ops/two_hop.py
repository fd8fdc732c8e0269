"""Two hops through sparse matrices, at a cost that follows the number of paths."""

import numpy as np

from rapidsrec.backend import Array, Backend
from rapidsrec.memory import block_bytes
from rapidsrec.ops.arrays import runs
from rapidsrec.ops.csr import Csr
from rapidsrec_kernels.cpu.launch import RANGES_PER_THREAD, THREADS
from rapidsrec_kernels.portable import two_hop as bodies

GPU_SCRATCH_BYTES = 2 << 30
# A CPU zeroes this many adjacent cells in the time that it takes to retrace one path.
CELLS_PER_PATH = 24


def lane_scratch(backend: Backend, most_lanes: int, width: int) -> Array:
    """A row of zeros for each lane that works at once."""
    lanes = THREADS * RANGES_PER_THREAD
    if backend.on_gpu:
        lanes = max(block_bytes(backend, GPU_SCRATCH_BYTES) // (4 * width), 1)
    return backend.xp.zeros((min(lanes, most_lanes), width), dtype=np.float32)


def add_product(first: Csr, second: Csr, rows: Array, out: Array) -> None:
    """Add `first[rows] @ second` to the dense `out`."""
    matrices = *first.unsigned, *second.unsigned
    first.backend.launch(bodies.dense_product, len(rows), *matrices, rows, out, grain=16)


def path_statistics(
    first: Csr, second: Csr, members: Csr, anchors: Array, partners: Array
) -> dict[str, Array]:
    """Statistics of `(first @ second)[anchor] * members[partner]`. `anchors` is sorted."""
    backend, far = first.backend, second.shape[1]
    distinct, offsets = runs(anchors)
    scratch = lane_scratch(backend, len(distinct), far)
    out = backend.xp.empty((len(bodies.STATISTICS), len(anchors)), dtype=np.float32)
    backend.launch(
        bodies.path_statistics,
        len(scratch),
        *first.unsigned,
        *second.unsigned,
        *members.unsigned,
        distinct,
        offsets,
        partners,
        far if backend.on_gpu else far // CELLS_PER_PATH,
        scratch,
        out,
        grain=1,
    )
    return {name: out[index] for index, name in enumerate(bodies.STATISTICS)}
