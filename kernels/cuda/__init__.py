"""GPU kernels: Triton for dense rows, and numba-cuda for the portable bodies."""

from .dense import TILE_WIDTH, pair_distances, pair_dots, spmm
from .launch import launch
from .skipgram import TOKENS_PER_PASS, skipgram_pass

__all__ = [
    "TILE_WIDTH",
    "TOKENS_PER_PASS",
    "launch",
    "pair_distances",
    "pair_dots",
    "skipgram_pass",
    "spmm",
]
