"""CPU kernels: Numba with explicit SIMD, on a thread pool."""

import numpy as np

from .dense import TILE_WIDTH, pair_distances, pair_dots, spmm
from .launch import RANGES_PER_THREAD, THREADS, launch
from .skipgram import TOKENS_PER_PASS, skipgram_pass

SUM_TYPE = np.float32
# Teams that each keep a row of scratch: several to a thread, to balance uneven items.
TEAMS = THREADS * RANGES_PER_THREAD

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
