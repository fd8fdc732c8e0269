"""Skip-gram on the GPU: one warp per walk, with a token's six targets held in registers.

Contexts stream past the targets one row at a time, through L2 so that other warps' updates are
seen. Rows are written back with plain stores. Colliding updates are then lost rather than summed,
which cannot diverge on a hub, and NODES_PER_WARP keeps such losses rare on a small graph.
"""

import triton
import triton.language as tl

from .. import Array
from ..portable import sampling
from .launch import tensors

TOKENS_PER_PASS = 1 << 23
NODES_PER_WARP = 32

_TARGETS = tl.constexpr(sampling.TARGETS)
_WINDOW_START = tl.constexpr(sampling.WINDOW_START)
_WINDOW_STOP = tl.constexpr(sampling.WINDOW_STOP)
_PLAN_SLOTS = tl.constexpr(sampling.PLAN_SLOTS)


@triton.jit(do_not_specialize=["count", "length"])
def skipgram_kernel(
    walks: tl.tensor,
    plan: tl.tensor,
    inputs: tl.tensor,
    outputs: tl.tensor,
    rate: tl.tensor,
    decay: tl.tensor,
    count: tl.tensor,
    length: tl.tensor,
    DIM: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    columns = tl.arange(0, COLUMNS)[None, :]
    inside = columns < DIM
    slots = tl.arange(0, _PLAN_SLOTS)[:, None]
    labels = tl.where(slots == 0, 1.0, 0.0)
    walk = tl.program_id(0)
    while walk < count:
        nodes = walks + walk.to(tl.int64) * length
        position = 0
        while position < length:
            token = plan + (walk.to(tl.int64) * length + position) * _PLAN_SLOTS
            context, stop = tl.load(token + _WINDOW_START), tl.load(token + _WINDOW_STOP)
            targets = tl.load(token + slots, slots < _TARGETS, -1)
            used = targets >= 0
            rates = tl.where(used, rate - decay * walk, 0.0)
            cells = outputs + targets.to(tl.int64) * DIM + columns
            held = tl.load(cells, used & inside, 0.0, cache_modifier=".cg")
            while context < stop:
                if context != position:
                    cell = inputs + tl.load(nodes + context).to(tl.int64) * DIM + columns
                    row = tl.load(cell, inside, 0.0, cache_modifier=".cg")
                    steps = (labels - tl.sigmoid(tl.sum(held * row, 1, keep_dims=True))) * rates
                    tl.store(cell, row + tl.sum(steps * held, 0, keep_dims=True), inside)
                    held += steps * row
                    tl.debug_barrier()
                context += 1
            tl.store(cells, held, used & inside)
            tl.debug_barrier()
            position += 1
        walk += tl.num_programs(0)


def concurrent_walks(nodes: int) -> int:
    return max(nodes // NODES_PER_WARP, 1)


def skipgram_pass(
    walks: Array, plan: Array, inputs: Array, outputs: Array, rate: float, decay: float
) -> None:
    """Train on each walk once, walk w at a learning rate of `rate - decay * w`."""
    (count, length), (nodes, dim) = walks.shape, inputs.shape
    columns = triton.next_power_of_2(dim)
    skipgram_kernel[(min(count, concurrent_walks(nodes)),)](
        *tensors(walks, plan, inputs, outputs),
        rate,
        decay,
        count,
        length,
        dim,
        columns,
        num_warps=max(columns // 256, 1),
    )
