"""Random numbers as a hash of (seed, item, step): the same on any device and thread count.

Values are 32 bits wide and multipliers 31, so no product overflows int64. The same source
therefore runs on Python integers, on int64 arrays and inside kernels.
"""

from typing import Any

from numba.extending import register_jitable

MASK = 0xFFFFFFFF
RANGE = float(1 << 32)


@register_jitable
def mix(x: Any) -> Any:
    """A 32-bit bijection, with multipliers from Chris Wellons's hash prospector."""
    x = ((x ^ (x >> 16)) * 0x21F0AAAD) & MASK
    x = ((x ^ (x >> 15)) * 0x735A2D97) & MASK
    return x ^ (x >> 15)


@register_jitable
def stream(seed: Any, item: Any) -> Any:
    """The key of one item's sequence of draws. It also serves as a derived seed."""
    return mix((mix(seed & MASK) + mix((item + 1) & MASK) * 3) & MASK)


@register_jitable
def draw(key: Any, step: Any) -> Any:
    """Uniform on [0, 2**32)."""
    return mix((key + (step & MASK) * 0x61C88647) & MASK)


@register_jitable
def draw_below(key: Any, step: Any, bound: Any) -> Any:
    """Uniform on [0, bound), for a bound below 2**31."""
    return (draw(key, step) * bound) >> 32
