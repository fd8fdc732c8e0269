"""GPU kernels. Triton compiles the dense ones, and numba-cuda the portable bodies.

CuPy launches them all, on its current stream. Once the binaries are on disk, neither compiler is
imported, and no C compiler is ever needed.
"""

import numpy as np

from ..gpu_sizes import TEAMS, TILE_WIDTH, TOKENS_PER_PASS
from .dense import pair_distances, pair_dots, spmm
from .launch import launch
from .skipgram import skipgram_pass

SUM_TYPE = np.int64

__all__ = [
    "SUM_TYPE",
    "TEAMS",
    "TILE_WIDTH",
    "TOKENS_PER_PASS",
    "launch",
    "pair_distances",
    "pair_dots",
    "skipgram_pass",
    "spmm",
]
