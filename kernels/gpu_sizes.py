"""How GPU work is cut into threads. Chosen by counting, for an H100; none is tuned on a card.

It is outside `cuda` so that benchmarks can count and replay launches where CuPy is absent.
"""

import numpy as np

from . import Array

WARP = 32
# Threads in a block whose threads each take an item.
BLOCK_THREADS = 128

TEAM_SIZE = 256
LANES = 16
# Eight teams for each of an H100's 132 multiprocessors, which is as many as they can hold.
TEAMS = 1056

# One tile of the course graph (86,548 rows) is then 44 MB, within an H100's 50 MB of L2.
TILE_WIDTH = 128
# The neighbours' rows that a warp of the sparse product has in flight.
EDGES_PER_STEP = 8
# A block of four warps compares this many cells of each side at once.
PAIR_CELLS = 2048
PAIR_WARPS = 4

TOKENS_PER_PASS = 1 << 23
NODES_PER_WALK = 16
# The walks that may hold a row at once, on average, before its changes are damped. In the
# replay, 2 costs 0.001 of AUC, and a star is still stable at 32. A higher rate allows fewer.
UNDAMPED_HOLDERS = 16.0
USUAL_RATE = 0.03


def tile_columns(width: int) -> int:
    """The widest tile that divides a padded row, so that no lane idles."""
    return min(width & -width, TILE_WIDTH)


def concurrent_walks(nodes: int) -> int:
    """A small graph takes few at once, or they would all be working from stale vectors."""
    return max(nodes // NODES_PER_WALK, 1)


def skipgram_columns(dim: int) -> int:
    """Triton's tiles are powers of two."""
    return 1 << (dim - 1).bit_length()


def skipgram_warps(dim: int) -> int:
    """For one walk. A warp holds the six targets' share of TILE_WIDTH columns in registers."""
    return max(skipgram_columns(dim) // TILE_WIDTH, 1)


def damping(row_use: Array, walks_at_once: int, rate: float) -> Array:
    """The factor for each row's changes. `row_use` is the chance that one walk holds that row."""
    allowed = UNDAMPED_HOLDERS * min(USUAL_RATE / rate, 1)
    return 1 / (row_use * np.float32((walks_at_once - 1) / allowed)).clip(1, None)
