"""Products that gather rows of a dense float32 table, on the CPU."""

from collections.abc import Callable

from .. import ROW_MULTIPLE, Array
from .launch import launch
from .simd import LINE, element, load, maximum, prefetch, store, total, zeros

# A table that is gathered many times is cut into tiles this wide, so that one stays in L3.
TILE_WIDTH = 64

_WIDE = ROW_MULTIPLE
_AHEAD = 96  # rows prefetched ahead of their use
_SPMM_AHEAD = 32


def _spmm_body(lanes: int) -> Callable[..., None]:
    """Sums are taken in the same order at any number of lanes, and so round alike."""
    lines = lanes // LINE

    def body(
        first: int,
        last: int,
        indptr: Array,
        indices: Array,
        data: Array,
        dense: Array,
        addend: Array,
        scale: float,
        out: Array,
    ) -> None:
        width, final = dense.shape[1], indices.size - 1
        for row in range(first, last):
            for column in range(0, width, lanes):
                at = row * width + column
                sums = load(addend, at, lanes) if addend.size else zeros(lanes)
                for edge in range(element(indptr, row), element(indptr, row + 1)):
                    ahead = element(indices, min(edge + _SPMM_AHEAD, final)) * width + column
                    for line in range(lines):
                        prefetch(dense, ahead + line * LINE)
                    neighbour = load(dense, element(indices, edge) * width + column, lanes)
                    sums = sums + neighbour * element(data, edge)
                store(out, at, sums * scale)

    body.__qualname__ = f"spmm_{lanes}"
    return body


_SPMM_BODIES = {lanes: _spmm_body(lanes) for lanes in (TILE_WIDTH, _WIDE, 1)}


def spmm(
    indptr: Array,
    indices: Array,
    data: Array,
    dense: Array,
    addend: Array | None,
    scale: float,
    out: Array,
) -> None:
    """`out = scale * (sparse @ dense + addend)`."""
    addend = out[:0] if addend is None else addend
    body = next(body for lanes, body in _SPMM_BODIES.items() if out.shape[1] % lanes == 0)
    launch(body, len(out), indptr, indices, data, dense, addend, scale, out)


def _pair_dots(
    first: int, last: int, table: Array, left: Array, right: Array, out: Array, others: Array
) -> None:
    width = table.shape[1]
    distance = max(_AHEAD * _WIDE // width, 1)
    for pair in range(first, last):
        a, b = element(left, pair) * width, element(right, pair) * width
        ahead = element(right, min(pair + distance, last - 1)) * width
        sums = zeros(_WIDE)
        for column in range(0, width, _WIDE):
            prefetch(others, ahead + column)
            prefetch(others, ahead + column + LINE)
            sums = sums + load(table, a + column, _WIDE) * load(others, b + column, _WIDE)
        out[pair] += total(sums)


def pair_dots(table: Array, left: Array, right: Array, out: Array, others: Array) -> None:
    """Add `table[left] . others[right]` to `out`."""
    launch(_pair_dots, len(out), table, left, right, out, others)


def _pair_distances(
    first: int, last: int, table: Array, left: Array, right: Array, out: Array
) -> None:
    width = table.shape[1]
    for pair in range(first, last):
        a, b = element(left, pair) * width, element(right, pair) * width
        ahead = element(right, min(pair + 4, last - 1)) * width
        dots = gaps = squares = zeros(_WIDE)
        for column in range(0, width, _WIDE):
            prefetch(table, ahead + column)
            prefetch(table, ahead + column + LINE)
            x, y = load(table, a + column, _WIDE), load(table, b + column, _WIDE)
            dots = dots + x * y
            gaps = gaps + maximum(x - y, y - x)
            squares = squares + (x - y) * (x - y)
        out[0, pair], out[1, pair], out[2, pair] = total(dots), total(gaps), total(squares)


def pair_distances(table: Array, left: Array, right: Array, out: Array) -> None:
    """Write each pair's dot product, L1 distance and squared L2 distance to the rows of `out`."""
    launch(_pair_distances, len(left), table, left, right, out)
