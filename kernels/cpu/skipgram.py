"""Skip-gram on the CPU: each token is three small dense products held in registers.

The centre and five negatives (the targets) are scored against the whole window (the contexts) at
once. Each context then moves along the targets as the contexts before it left them, as in
word2vec: moving all along the old targets is no faster, and separates communities far worse.
Threads update the tables without locks, as in word2vec.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from .. import MAX_WINDOW, Array
from ..portable.sampling import PLAN_SLOTS, TARGETS, WINDOW_START, WINDOW_STOP
from .launch import THREADS, launch
from .simd import (
    HAS_AVX512,
    LANES,
    LINE,
    element,
    load,
    maximum,
    minimum,
    prefetch,
    scratch,
    store,
    total,
    totals,
    zeros,
)

TOKENS_PER_PASS = THREADS << 16

# A window whose steps would swing the scores further than this is scored one context at a time.
# Otherwise it overshoots, and around a hub the vectors grow without bound.
MAX_SWING = 16.0

# Floats updated at once: twelve vectors of this width must fit in the registers.
_WIDE = 2 * LANES if HAS_AVX512 else LANES
_CONTEXT_SLOTS = 2 * MAX_WINDOW + 2
_STEP_SLOTS = 8 * _CONTEXT_SLOTS

_inline = register_jitable(forceinline=True)


@_inline
def _target_offsets(plan: Array, token: int, dim: int) -> Any:
    """A skipped negative points at the centre's row, and gets a rate of zero."""
    at = token * PLAN_SLOTS
    centre = max(element(plan, at), 0)
    a, b, c = element(plan, at + 1), element(plan, at + 2), element(plan, at + 3)
    d, e = element(plan, at + 4), element(plan, at + 5)
    return (
        centre * dim, (a if a >= 0 else centre) * dim, (b if b >= 0 else centre) * dim,
        (c if c >= 0 else centre) * dim, (d if d >= 0 else centre) * dim,
        (e if e >= 0 else centre) * dim,
    )  # fmt: skip


def _six_loader(lanes: int) -> Any:
    @_inline
    def load_six(table: Array, rows: Any, column: int) -> Any:
        return (
            load(table, rows[0] + column, lanes), load(table, rows[1] + column, lanes),
            load(table, rows[2] + column, lanes), load(table, rows[3] + column, lanes),
            load(table, rows[4] + column, lanes), load(table, rows[5] + column, lanes),
        )  # fmt: skip

    return load_six


_load_six, _load_six_wide = _six_loader(LANES), _six_loader(_WIDE)


@_inline
def _add_scaled(sums: Any, six: Any, factor: Any) -> Any:
    return (
        sums[0] + six[0] * factor, sums[1] + six[1] * factor, sums[2] + six[2] * factor,
        sums[3] + six[3] * factor, sums[4] + six[4] * factor, sums[5] + six[5] * factor,
    )  # fmt: skip


@_inline
def _sigmoid(x: Any) -> Any:
    """Within 1e-6: exp(-x) is a Taylor series of exp(-x / 16), squared four times."""
    t = minimum(maximum(x, -14.0), 14.0) * (-1 / 16)
    e = 1.0 + t * (1.0 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120)))))
    e = e * e
    e = e * e
    e = e * e
    return 1.0 / (1.0 + e * e)


@_inline
def _find_steps(
    inputs: Array,
    outputs: Array,
    contexts: Array,
    first: int,
    last: int,
    targets: Any,
    labels: Any,
    rates: Any,
    steps: Array,
) -> float:
    """Write the step of each context and target, 12 in every 16 `steps`, and return their swing.

    The swing, the steps' total size times the contexts' mean squared length, estimates how far
    they would move the scores.
    """
    zero, count = zeros(LANES), last - first
    for at in range(0, count, 2):
        one, other = element(contexts, first + at), element(contexts, min(first + at + 1, last - 1))
        ones = others = (zero, zero, zero, zero, zero, zero)
        lengths = (zero, zero)
        for column in range(0, inputs.shape[1], LANES):
            six = _load_six(outputs, targets, column)
            x, y = load(inputs, one + column, LANES), load(inputs, other + column, LANES)
            ones, others = _add_scaled(ones, six, x), _add_scaled(others, six, y)
            lengths = (lengths[0] + x * x, lengths[1] + y * y)
        store(steps, at * 8, totals(ones + others + lengths))
    sizes, length = zeros(16), np.float32(0)
    for at in range(0, count * 8, 16):
        length += element(steps, at + 12) + element(steps, at + 13)
        step = (labels - _sigmoid(load(steps, at, 16))) * rates
        sizes = sizes + maximum(step, 0.0 - step)
        store(steps, at, step)
    return total(sizes) * length / (count + count % 2)


@_inline
def _update_window(
    inputs: Array,
    outputs: Array,
    contexts: Array,
    first: int,
    last: int,
    targets: Any,
    steps: Array,
    next_targets: Any,
    next_context: int,
) -> None:
    for column in range(0, inputs.shape[1], _WIDE):
        for line in range(column, column + _WIDE, LINE):
            prefetch(inputs, next_context + line)
            for row in next_targets:
                prefetch(outputs, row + line)
        six = _load_six_wide(outputs, targets, column)
        for context in range(last - first):
            at = (context >> 1) * 16 + (context & 1) * TARGETS
            g = (
                element(steps, at), element(steps, at + 1), element(steps, at + 2),
                element(steps, at + 3), element(steps, at + 4), element(steps, at + 5),
            )  # fmt: skip
            offset = element(contexts, first + context) + column
            row = load(inputs, offset, _WIDE)
            moved = row + six[0] * g[0] + six[1] * g[1] + six[2] * g[2]
            store(inputs, offset, moved + six[3] * g[3] + six[4] * g[4] + six[5] * g[5])
            six = _add_scaled(six, g, row)
        # The centre goes last, over any skipped negative that points at its row.
        store(outputs, targets[5] + column, six[5])
        store(outputs, targets[4] + column, six[4])
        store(outputs, targets[3] + column, six[3])
        store(outputs, targets[2] + column, six[2])
        store(outputs, targets[1] + column, six[1])
        store(outputs, targets[0] + column, six[0])


def _train(
    first: int,
    last: int,
    walks: Array,
    plan: Array,
    inputs: Array,
    outputs: Array,
    rate: float,
    decay: float,
) -> None:
    length, dim = walks.shape[1], inputs.shape[1]
    contexts = scratch(_CONTEXT_SLOTS, np.int64)
    steps = scratch(_STEP_SLOTS, np.float32)
    lanes = scratch(16, np.float32)
    store(lanes, 0, zeros(16))
    lanes[0] = lanes[TARGETS] = 1.0
    labels = load(lanes, 0, 16)
    for walk in range(first, last):
        begin = walk * length
        for token in range(begin, begin + length):
            start = begin + element(plan, token * PLAN_SLOTS + WINDOW_START)
            stop = begin + element(plan, token * PLAN_SLOTS + WINDOW_STOP)
            count = stop - start - 1
            if count <= 0:
                continue
            for slot in range(TARGETS):
                used = element(plan, token * PLAN_SLOTS + slot) >= 0
                lanes[slot] = lanes[slot + TARGETS] = (rate - decay * walk) * used
            for at in range(count):
                contexts[at] = element(walks, start + at + (start + at >= token)) * dim
            targets, rates = _target_offsets(plan, token, dim), load(lanes, 0, 16)
            # Rows to prefetch: the targets two tokens on, and the context about to come in reach.
            next_targets = _target_offsets(plan, min(token + 2, walks.size - 1), dim)
            next_context = max(element(walks, min(token + 11, walks.size - 1)), 0) * dim
            done, group = 0, count
            while done < count:
                upto = min(done + group, count)
                swing = _find_steps(
                    inputs, outputs, contexts, done, upto, targets, labels, rates, steps
                )
                if swing > MAX_SWING and group > 1:
                    group = 1
                    continue
                _update_window(
                    inputs,
                    outputs,
                    contexts,
                    done,
                    upto,
                    targets,
                    steps,
                    next_targets,
                    next_context,
                )
                done = upto


def skipgram_pass(
    walks: Array,
    plan: Array,
    inputs: Array,
    outputs: Array,
    row_use: Array,
    rate: float,
    decay: float,
) -> None:
    """Train on each walk once, walk w at a learning rate of `rate - decay * w`.

    `row_use` is how often a step uses each input and each output row. Only a GPU needs it.
    """
    launch(_train, len(walks), walks, plan, inputs, outputs, rate, decay, grain=32)
