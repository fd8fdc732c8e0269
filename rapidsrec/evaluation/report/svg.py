"""Line and bar charts as SVG text. Every label is escaped."""

import math
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
from markupsafe import Markup

WIDTH, HEIGHT = 480, 300
LEFT, RIGHT, TOP, BOTTOM = 58, 16, 34, 44
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito
MOST_POINTS = 200
CHARACTER_WIDTH = 6.6


def _text(x: float, y: float, words: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {more}>{escape(words)}</text>'


def _segment(x1: float, y1: float, x2: float, y2: float, colour: str, more: str = "") -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}" {more}/>'


def _chart(title: str, height: float, parts: list[str]) -> Markup:
    return Markup(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height:.0f}" role="img" '
        f'aria-label="{escape(title)}" font-family="sans-serif" font-size="12" fill="#222">'
        f'<rect width="100%" height="100%" fill="#fff"/>'
        + _text(8, 18, title, "start", 'font-weight="bold" font-size="13"')
        + "".join(parts)
        + "</svg>"
    )


class _Axis:
    def __init__(self, values: np.ndarray, start: float, stop: float, log: bool = False) -> None:
        self.start, self.stop, self.log = start, stop, log
        values = np.log10(values) if log else values
        low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
        span = high - low or abs(high) or 1.0
        decade = 10 ** math.floor(math.log10(span / 5))
        step = next(decade * m for m in (1, 2, 5, 10, 20) if span / (decade * m) <= 6)
        step = max(round(step), 1) if log else step
        first = math.floor(low / step + 1e-6)
        self.ticks = [
            n * step for n in range(first, max(math.ceil(high / step - 1e-6), first + 1) + 1)
        ]

    def place(self, tick: Any) -> Any:
        share = (tick - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return self.start + share * (self.stop - self.start)

    def __call__(self, values: Any) -> Any:
        return self.place(np.log10(values) if self.log else values)

    def label(self, tick: float) -> str:
        return f"{10.0**tick if self.log else tick:,.7g}"


def lines(
    title: str,
    x_label: str,
    y_label: str,
    series: Mapping[str, tuple[Any, Any]],
    *,
    mark: tuple[str, float] | None = None,
    log: bool = False,
) -> Markup:
    """`mark` is a named place on the x axis. With `log`, both axes are logarithmic."""
    points = {}
    for name, (xs, ys) in series.items():
        pairs = np.column_stack([xs, ys]).astype(float)
        pairs = pairs[np.isfinite(pairs).all(axis=1) & ((pairs > 0).all(axis=1) | (not log))]
        points[name] = pairs[
            np.linspace(0, len(pairs) - 1, min(len(pairs), MOST_POINTS), dtype=int)
        ]
    every = np.vstack([np.empty((0, 2)), *points.values()])
    legend, at, row = [], LEFT, 0
    for number, name in enumerate(points):
        if at + CHARACTER_WIDTH * len(name) + 20 > WIDTH and at > LEFT:
            at, row = LEFT, row + 1
        y_at, colour = HEIGHT + 8 + 16 * row, COLOURS[number % len(COLOURS)]
        legend += [_segment(at, y_at - 4, at + 14, y_at - 4, colour, 'stroke-width="3"')]
        legend += [_text(at + 18, y_at, name, "start")]
        at += int(CHARACTER_WIDTH * len(name)) + 30
    x = _Axis(np.append(every[:, 0], mark[1:] if mark else ()), LEFT, WIDTH - RIGHT, log)
    y = _Axis(every[:, 1], HEIGHT - BOTTOM, TOP, log)
    parts = [_text((x.start + x.stop) / 2, HEIGHT - 10, x_label)]
    parts.append(_text(-(y.start + y.stop) / 2, 12, y_label, more='transform="rotate(-90)"'))
    for tick in x.ticks:
        parts.append(_segment(x.place(tick), y.start, x.place(tick), y.stop, "#e6e6e6"))
        parts.append(_text(x.place(tick), y.start + 16, x.label(tick)))
    for tick in y.ticks:
        parts.append(_segment(x.start, y.place(tick), x.stop, y.place(tick), "#e6e6e6"))
        parts.append(_text(x.start - 5, y.place(tick) + 4, y.label(tick), "end"))
    for number, pairs in enumerate(points.values()):
        colour, placed = (
            COLOURS[number % len(COLOURS)],
            np.column_stack([x(pairs[:, 0]), y(pairs[:, 1])]),
        )
        path = " ".join(f"{a:.1f},{b:.1f}" for a, b in placed)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        dots = placed if 2 < len(placed) <= 16 or len(placed) == 1 else placed[:0]
        parts += [f'<circle cx="{a:.1f}" cy="{b:.1f}" r="3" fill="{colour}"/>' for a, b in dots]
    if mark:
        parts.append(
            _segment(x(mark[1]), y.start, x(mark[1]), y.stop, "#222", 'stroke-dasharray="4"')
        )
        side = -1 if x(mark[1]) > WIDTH / 2 else 1
        parts.append(
            _text(x(mark[1]) + 5 * side, y.start - 8, mark[0], "start" if side > 0 else "end")
        )
    return _chart(title, HEIGHT + 16 * (row + 1), parts + legend)


def bars(
    title: str,
    values: Mapping[str, float],
    form: str = ".3f",
    intervals: Mapping[str, Sequence[float]] | None = None,
) -> Markup:
    """A horizontal bar from zero for each value, with a whisker for each interval."""
    names = [name if len(name) <= 32 else f"{name[:15]}…{name[-16:]}" for name in values]
    left = CHARACTER_WIDTH * max(map(len, names), default=0) + 16
    ends = [0.0, *values.values(), *(end for pair in (intervals or {}).values() for end in pair)]
    low, scale = min(ends), (WIDTH - 70 - left) / (max(ends) - min(ends) or 1)
    zero, bottom = left - low * scale, TOP + 22 * len(values)
    parts = [_segment(zero, TOP - 4, zero, bottom, "#999")]
    for row, (name, value) in enumerate(values.items()):
        y, start, colour = TOP + 22 * row, zero + min(value, 0) * scale, COLOURS[int(value < 0)]
        parts.append(_text(left - 8, y + 12, names[row], "end"))
        box = f'x="{start:.1f}" y="{y}" width="{abs(value) * scale:.1f}" height="16"'
        parts.append(f'<rect {box} fill="{colour}"/>')
        if intervals and name in intervals:
            first, last = (zero + end * scale for end in intervals[name])
            parts.append(_segment(first, y + 8, last, y + 8, "#222", 'stroke-width="2"'))
        parts.append(_text(WIDTH - 8, y + 12, format(value, form), "end"))
    return _chart(title, bottom + 8, parts)
