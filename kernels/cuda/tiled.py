"""Triton source for the kernels that work on rows of dense tables. Offsets are 64 bits.

A row is a whole number of tiles of COLUMNS, so that three builds serve every width. Indices are
loaded as vectors and only then given a second axis: loaded with it, each is read four times.
"""

import triton
import triton.language as tl

from ..portable import sampling

_TARGETS = tl.constexpr(sampling.TARGETS)
_WINDOW_START = tl.constexpr(sampling.WINDOW_START)
_WINDOW_STOP = tl.constexpr(sampling.WINDOW_STOP)
_PLAN_SLOTS = tl.constexpr(sampling.PLAN_SLOTS)


@triton.jit
def sparse_product(
    indptr: tl.tensor,
    indices: tl.tensor,
    data: tl.tensor,
    dense: tl.tensor,
    addend: tl.tensor,
    has_addend: tl.tensor,
    scale: tl.tensor,
    out: tl.tensor,
    EDGES: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """A warp for each tile of each row. It gathers several neighbours' rows at once."""
    row, width = tl.program_id(0).to(tl.int64), tl.num_programs(1) * COLUMNS
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    start, stop = tl.load(indptr + row), tl.load(indptr + row + 1)
    sums = tl.zeros((EDGES, COLUMNS), tl.float32)
    while start < stop:
        edges = start + tl.arange(0, EDGES)
        used = edges < stop
        neighbours = tl.load(indices + edges, used, 0).to(tl.int64)
        rows = tl.load(dense + neighbours[:, None] * width + columns, used[:, None], 0.0)
        sums += rows * tl.load(data + edges, used, 0.0)[:, None]
        start += EDGES
    result = tl.sum(sums, 0, keep_dims=True)
    result += tl.load(addend + row * width + columns, has_addend != 0, 0.0)
    tl.store(out + row * width + columns, result * scale)


@triton.jit
def compare_rows(
    table: tl.tensor,
    others: tl.tensor,
    left: tl.tensor,
    right: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    tiles: tl.tensor,
    DISTANCES: tl.constexpr,
    PAIRS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    pairs = tl.program_id(0).to(tl.int64) * PAIRS + tl.arange(0, PAIRS)
    used = pairs < count
    a = tl.load(left + pairs, used, 0).to(tl.int64)[:, None] * tiles * COLUMNS
    b = tl.load(right + pairs, used, 0).to(tl.int64)[:, None] * tiles * COLUMNS
    dots = tl.zeros((PAIRS, COLUMNS), tl.float32)
    gaps = tl.zeros((PAIRS, COLUMNS), tl.float32)
    squares = tl.zeros((PAIRS, COLUMNS), tl.float32)
    for tile in range(tiles):
        columns = tile * COLUMNS + tl.arange(0, COLUMNS)[None, :]
        x, y = tl.load(table + a + columns), tl.load(others + b + columns)  # row 0 if unused
        dots += x * y
        if DISTANCES:
            gaps += tl.abs(x - y)
            squares += (x - y) * (x - y)
    if DISTANCES:
        tl.store(out + pairs, tl.sum(dots, 1), used)
        tl.store(out + count + pairs, tl.sum(gaps, 1), used)
        tl.store(out + 2 * count + pairs, tl.sum(squares, 1), used)
    else:
        # Several threads hold each sum. An atomic adds it once, where load-add-store could race.
        tl.atomic_add(out + pairs, tl.sum(dots, 1), used, sem="relaxed")


@triton.jit
def skipgram(
    walks: tl.tensor,
    plan: tl.tensor,
    inputs: tl.tensor,
    outputs: tl.tensor,
    input_damping: tl.tensor,
    output_damping: tl.tensor,
    rate: tl.tensor,
    decay: tl.tensor,
    count: tl.tensor,
    length: tl.tensor,
    DIM: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Contexts stream past a token's six targets, read through L2 to see other warps' updates."""
    columns = tl.arange(0, COLUMNS)[None, :]
    inside = columns < DIM
    slots = tl.arange(0, _PLAN_SLOTS)
    labels = tl.where(slots == 0, 1.0, 0.0)[:, None]
    walk = tl.program_id(0)
    while walk < count:
        nodes = walks + walk.to(tl.int64) * length
        position = 0
        while position < length:
            token = plan + (walk.to(tl.int64) * length + position) * _PLAN_SLOTS
            context, stop = tl.load(token + _WINDOW_START), tl.load(token + _WINDOW_STOP)
            targets = tl.load(token + slots, slots < _TARGETS, -1)
            used = (targets >= 0)[:, None]
            rates = tl.where(used, rate - decay * walk, 0.0)
            cells = outputs + targets.to(tl.int64)[:, None] * DIM + columns
            loaded = tl.load(cells, used & inside, 0.0, cache_modifier=".cg")
            held = loaded
            while context < stop:
                if context != position:
                    node = tl.load(nodes + context)
                    cell = inputs + node.to(tl.int64) * DIM + columns
                    row = tl.load(cell, inside, 0.0, cache_modifier=".cg")
                    steps = (labels - tl.sigmoid(tl.sum(held * row, 1, keep_dims=True))) * rates
                    change = tl.sum(steps * held, 0, keep_dims=True) * tl.load(input_damping + node)
                    tl.atomic_add(cell, change, inside, sem="relaxed")
                    held += steps * row
                    tl.debug_barrier()
                context += 1
            changes = (held - loaded) * tl.load(output_damping + targets, targets >= 0, 0.0)[
                :, None
            ]
            tl.atomic_add(cells, changes, used & inside, sem="relaxed")
            tl.debug_barrier()
            position += 1
        walk += tl.num_programs(0)
