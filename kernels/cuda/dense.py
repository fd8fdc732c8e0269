"""Products that gather rows of a dense float32 table, on the GPU. See `cpu.dense` for meanings.

A program gathers a block of rows, so that each row is one coalesced read. Offsets are 64 bits.
"""

import triton
import triton.language as tl

from .. import Array
from .launch import tensors

# One tile of the course graph (86,548 rows) is then 44 MB, within an H100's 50 MB of L2.
TILE_WIDTH = 128

EDGES = 16
PAIRS = 16
COLUMNS = 128


@triton.jit
def spmm_kernel(
    indptr: tl.tensor,
    indices: tl.tensor,
    data: tl.tensor,
    dense: tl.tensor,
    addend: tl.tensor,
    scale: tl.tensor,
    out: tl.tensor,
    WIDTH: tl.constexpr,
    ADD: tl.constexpr,
    EDGES: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    inside = columns < WIDTH
    start, stop = tl.load(indptr + row), tl.load(indptr + row + 1)
    sums = tl.zeros((EDGES, COLUMNS), tl.float32)
    while start < stop:
        edges = start + tl.arange(0, EDGES)
        used = edges < stop
        neighbours = tl.load(indices + edges, used, 0).to(tl.int64)
        cells = neighbours[:, None] * WIDTH + columns[None, :]
        rows = tl.load(dense + cells, used[:, None] & inside[None, :], 0.0)
        sums += rows * tl.load(data + edges, used, 0.0)[:, None]
        start += EDGES
    result = tl.sum(sums, 0)
    if ADD:
        result += tl.load(addend + row * WIDTH + columns, inside, 0.0)
    tl.store(out + row * WIDTH + columns, result * scale, inside)


def spmm(
    indptr: Array,
    indices: Array,
    data: Array,
    dense: Array,
    addend: Array | None,
    scale: float,
    out: Array,
) -> None:
    rows, width = out.shape
    operands = tensors(indptr, indices, data, dense, out if addend is None else addend)
    spmm_kernel[rows, triton.cdiv(width, COLUMNS)](
        *operands, scale, *tensors(out), width, addend is not None, EDGES, COLUMNS, num_warps=1
    )


@triton.jit
def pairs_kernel(
    table: tl.tensor,
    left: tl.tensor,
    right: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    DISTANCES: tl.constexpr,
    PAIRS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    pairs = tl.program_id(0).to(tl.int64) * PAIRS + tl.arange(0, PAIRS)
    used = pairs < count
    a = tl.load(left + pairs, used, 0).to(tl.int64) * WIDTH
    b = tl.load(right + pairs, used, 0).to(tl.int64) * WIDTH
    dots = tl.zeros((PAIRS, COLUMNS), tl.float32)
    gaps = tl.zeros((PAIRS, COLUMNS), tl.float32)
    squares = tl.zeros((PAIRS, COLUMNS), tl.float32)
    for first in range(0, WIDTH, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)[None, :]
        inside = used[:, None] & (columns < WIDTH)
        x = tl.load(table + a[:, None] + columns, inside, 0.0)
        y = tl.load(table + b[:, None] + columns, inside, 0.0)
        dots += x * y
        if DISTANCES:
            gaps += tl.abs(x - y)
            squares += (x - y) * (x - y)
    if DISTANCES:
        tl.store(out + pairs, tl.sum(dots, 1), used)
        tl.store(out + count + pairs, tl.sum(gaps, 1), used)
        tl.store(out + count + count + pairs, tl.sum(squares, 1), used)
    else:
        # Several threads hold each sum. An atomic adds it once, where load-add-store could race.
        tl.atomic_add(out + pairs, tl.sum(dots, 1), used, sem="relaxed")


def _launch_pairs(table: Array, left: Array, right: Array, out: Array, distances: bool) -> None:
    if count := len(left):
        pairs_kernel[(triton.cdiv(count, PAIRS),)](
            *tensors(table, left, right, out), count, table.shape[1], distances, PAIRS, COLUMNS
        )


def pair_dots(table: Array, left: Array, right: Array, out: Array) -> None:
    _launch_pairs(table, left, right, out, distances=False)


def pair_distances(table: Array, left: Array, right: Array, out: Array) -> None:
    _launch_pairs(table, left, right, out, distances=True)
