"""Skip-gram on the GPU: a warp per walk, thousands at once.

A warp adds its changes to a row atomically, so none is lost. But many warps hold a hub's row at
once, and the sum of their steps, each blind to the others, would overshoot without bound. Changes
to such a row are damped, so that it moves as if only a few warps held it.
"""

import numpy as np

from .. import Array
from ..gpu_sizes import concurrent_walks, damping, skipgram_columns, skipgram_warps
from .launch import launch_tiled


def skipgram_pass(
    walks: Array,
    plan: Array,
    inputs: Array,
    outputs: Array,
    row_use: Array,
    rate: float,
    decay: float,
) -> None:
    """As `cpu.skipgram.skipgram_pass`."""
    (count, length), (nodes, dim) = walks.shape, inputs.shape
    at_once = min(count, concurrent_walks(nodes))
    factors = damping(row_use, at_once, rate)
    launch_tiled(
        "skipgram",
        (at_once,),
        skipgram_warps(dim),
        walks.ravel(),
        plan,
        inputs,
        outputs,
        factors[0],
        factors[1],
        np.float32(rate),
        np.float32(decay),
        np.int32(count),
        np.int32(length),
        DIM=dim,
        COLUMNS=skipgram_columns(dim),
    )
