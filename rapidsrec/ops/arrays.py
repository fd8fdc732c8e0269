"""Small array routines that NumPy and CuPy run from the same source."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from rapidsrec.ops.backend import Array, Backend, backend_of, to_host
from rapidsrec_kernels.portable.hashing import MASK, draw, stream

derive_seed = stream
Advance = Callable[[int], object]  # reports how many more units of work are done


def ratio(numerator: Array, denominator: Array) -> Array:
    """float32 `numerator / denominator`, and 0 where the denominator is not positive."""
    xp = backend_of(denominator).xp
    positive = denominator > 0
    return xp.where(positive, numerator / xp.where(positive, denominator, 1), 0).astype(np.float32)


def offsets_of(sizes: Array, dtype: type = np.int64) -> Array:
    """Where each segment starts, then where the last one ends."""
    xp = backend_of(sizes).xp
    return xp.concatenate([xp.zeros(1, dtype=dtype), sizes.cumsum(dtype=dtype)])


def owners(offsets: Array) -> Array:
    """The segment of each element."""
    xp, count = backend_of(offsets).xp, int(offsets[-1])
    return xp.cumsum(xp.bincount(offsets[1:], minlength=count + 1)[:count], dtype=np.int32)


def segment_places(sizes: Array) -> tuple[Array, Array]:
    """For segments of these sizes: each element's segment, and its place in it from 0."""
    offsets = offsets_of(sizes)
    segments = owners(offsets)
    return segments, backend_of(sizes).xp.arange(len(segments)) - offsets[segments]


def places_in_runs(ordered: Array) -> Array:
    """How many equal values come before each value."""
    offsets = runs(ordered)[1]
    return backend_of(ordered).xp.arange(len(ordered)) - offsets[owners(offsets)]


def runs(ordered: Array) -> tuple[Array, Array]:
    """The distinct values, and the offsets of their runs."""
    xp = backend_of(ordered).xp
    starts = xp.flatnonzero(run_starts(ordered))
    return ordered[starts], xp.concatenate([starts, xp.full(1, len(ordered), dtype=np.int64)])


def run_starts(ordered: Array) -> Array:
    """True at the first of each run of equal values."""
    starts = backend_of(ordered).xp.ones(len(ordered), dtype=bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    return starts


def distinct(values: Array) -> Array:
    ordered = backend_of(values).xp.sort(values)
    return ordered[run_starts(ordered)]


def distinct_with_inverse(values: Array) -> tuple[Array, Array]:
    """The sorted distinct values, and each value's position among them."""
    xp = backend_of(values).xp
    order = xp.argsort(values)
    ordered = values[order]
    starts = run_starts(ordered)
    inverse = xp.empty(len(values), dtype=np.int64)
    inverse[order] = xp.cumsum(starts) - 1
    return ordered[starts], inverse


def is_member(values: Array, ordered: Array) -> Array:
    """Whether each value is in the sorted array `ordered`."""
    xp = backend_of(values).xp
    if len(ordered) == 0:
        return xp.zeros(len(values), dtype=bool)
    return ordered[xp.minimum(xp.searchsorted(ordered, values), len(ordered) - 1)] == values


def positions_in(table: Array, values: Array) -> Array:
    """The int32 position of each integer in `table`, which has no repeats, or else its length."""
    xp, count = backend_of(values).xp, len(table)
    if not count:
        return xp.zeros(len(values), dtype=np.int32)
    top = int(table.max())
    if int(table.min()) >= 0 and top < 4 * (count + len(values)):  # a direct look-up is cheap
        position_of = xp.full(top + 2, count, dtype=np.int32)
        position_of[table] = xp.arange(count, dtype=np.int32)
        return position_of[xp.clip(values, -1, top + 1)]
    order = xp.argsort(table)
    found = order[xp.minimum(xp.searchsorted(table[order], values), count - 1)]
    return xp.where(table[found] == values, found, count).astype(np.int32)


def stable_order(keys: Array) -> Array:
    """A stable argsort of integers of up to 32 bits: one plain sort of key and position."""
    xp = backend_of(keys).xp
    packed = (keys.astype(np.int64) << 31) | xp.arange(len(keys), dtype=np.int64)
    packed.sort()
    return packed & (MASK >> 1)


def random_words(backend: Backend, count: int, seed: int) -> Array:
    """Distinct 32-bit numbers, the same on every device."""
    return draw(stream(seed, count), backend.xp.arange(count, dtype=np.int64))


def permutation(backend: Backend, count: int, seed: int) -> Array:
    return stable_order(random_words(backend, count, seed))


def spans(offsets: Array, budget: int) -> Iterator[tuple[int, int]]:
    """Cut segments into consecutive (first, last) ranges of about `budget` elements each."""
    if len(offsets) > 1 and int(offsets[-1]) <= budget:
        return iter([(0, len(offsets) - 1)])
    xp = backend_of(offsets).xp
    marks = xp.arange(budget, max(int(offsets[-1]), budget), budget, dtype=np.int64)
    cuts = sorted({0, *to_host(xp.searchsorted(offsets, marks)).tolist(), len(offsets) - 1})
    return pairwise(cuts)
