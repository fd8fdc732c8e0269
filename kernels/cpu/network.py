"""The stacker's network on the CPU. A row has its own lane, so no batch changes its result."""

import math

import numpy as np
from numba.extending import register_jitable

from .. import Array, Scalar
from .simd import (
    LANES,
    element,
    exponent,
    load,
    maximum,
    minimum,
    negated_where_negative,
    power_of_two,
    store,
    zeros,
)

ROWS = 2 * LANES  # at once
_LOG_2, _ROOT_2 = math.log(2), math.sqrt(2)
_ROUNDER = 1.5 * 2**23  # adding this to a float32 leaves a whole number
_LARGEST, _LARGEST_EXPONENT = 1e37, 80.0

_inline = register_jitable(forceinline=True)


@_inline
def _log1p(x: Scalar) -> Scalar:
    """By the series of artanh, with what rounding takes from `1 + x` put back."""
    whole = x + 1.0
    twos = exponent(whole * _ROOT_2)
    near_one = whole * power_of_two(0.0 - twos)
    odd = (near_one - 1.0) / (near_one + 1.0)
    even = odd * odd
    series = 2.0 + even * (2 / 3 + even * (2 / 5 + even * (2 / 7 + even * (2 / 9))))
    return twos * _LOG_2 + odd * series + (x - (whole - 1.0)) / whole


@_inline
def _silu(x: Scalar) -> Scalar:
    power = minimum(maximum(0.0 - x, -_LARGEST_EXPONENT), _LARGEST_EXPONENT)
    twos = (power * (1 / _LOG_2) + _ROUNDER) - _ROUNDER
    r = power - twos * _LOG_2
    series = 1.0 + r * (
        1.0 + r * (0.5 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720)))))
    )
    return x / (1.0 + series * power_of_two(twos))


@_inline
def _hidden_layer(weights: Array, biases: Array, inputs: Array, outputs: Array) -> None:
    """Four units at a time, whose sums stay in registers."""
    units, width = weights.shape
    for unit in range(0, units, 4):
        a, b = zeros(ROWS) + biases[unit], zeros(ROWS) + biases[unit + 1]
        c, d = zeros(ROWS) + biases[unit + 2], zeros(ROWS) + biases[unit + 3]
        for column in range(width):
            values, at = load(inputs, column * ROWS, ROWS), unit * width + column
            a = a + values * element(weights, at)
            b = b + values * element(weights, at + width)
            c = c + values * element(weights, at + 2 * width)
            d = d + values * element(weights, at + 3 * width)
        store(outputs, unit * ROWS, _silu(a))
        store(outputs, (unit + 1) * ROWS, _silu(b))
        store(outputs, (unit + 2) * ROWS, _silu(c))
        store(outputs, (unit + 3) * ROWS, _silu(d))


@register_jitable
def forward(
    first: int,
    last: int,
    columns: Array,
    knee: Array,
    mean: Array,
    gain: Array,
    first_weights: Array,
    first_biases: Array,
    second_weights: Array,
    second_biases: Array,
    last_weights: Array,
    last_biases: Array,
    work: Array,
    out: Array,
) -> None:
    """The log-odds of each row, from (columns, rows). `out` is padded to a multiple of ROWS.

    An item is a share of the rows. Its part of `work` is two layers of (units, ROWS).
    """
    blocks, shares, count = out.size // ROWS, len(work), columns.shape[1]
    for share in range(first, last):
        even, odd = work[share, 0], work[share, 1]
        for block in range(share * blocks // shares, (share + 1) * blocks // shares):
            start = block * ROWS
            for column in range(len(columns)):
                if start + ROWS <= count:
                    raw = load(columns, column * count + start, ROWS)
                else:
                    for lane in range(ROWS):
                        even[column, lane] = columns[column, min(start + lane, count - 1)]
                    raw = load(even, column * ROWS, ROWS)
                size = minimum(maximum(raw, 0.0 - raw) * (np.float32(1) / knee[column]), _LARGEST)
                compressed = negated_where_negative(_log1p(size), raw)
                store(even, column * ROWS, (compressed - mean[column]) * gain[column])
            _hidden_layer(first_weights, first_biases, even, odd)
            _hidden_layer(second_weights, second_biases, odd, even)
            log_odds = zeros(ROWS) + last_biases[0]
            for unit in range(last_weights.size):
                log_odds = log_odds + load(even, unit * ROWS, ROWS) * element(last_weights, unit)
            store(out, start, log_odds)
