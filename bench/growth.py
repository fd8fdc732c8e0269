"""How the time and memory of `fit` grow with its input, on generated logs."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas

from bench.harness import Bench
from bench.results import Results, Row


class Shape(NamedTuple):
    users: int
    items: int
    history: int  # events per user


ITEMS_PER_SHELF = 100
SMALL_LOG, FACTOR = Shape(12_500, 6000, 12), 8
LARGE_LOG, MOST_GIB = Shape(140_000, 27_000, 143), 16
# Each starts at this shape, and doubles one of its sizes.
SWEEPS = {
    "users": Shape(2000, 5000, 10),
    "items": Shape(10_000, 500, 20),
    "history": Shape(3000, 20_000, 3),
}
DOUBLINGS, MOST_PER_DOUBLING = 7, 2.6


def write_log(folder: Path, shape: Shape) -> None:
    """Each user keeps to a few shelves, which have their own brands and words."""
    rng, events = np.random.default_rng(0), shape.users * shape.history
    users, items, each = np.arange(shape.users), np.arange(shape.items), 3 + shape.history // 20
    own = rng.integers(len(items) // ITEMS_PER_SHELF, size=(len(users), each))
    user, popular = rng.choice(users, events), rng.random(events) ** 3
    item = (own[user, rng.integers(each, size=events)] + popular) * ITEMS_PER_SHELF
    log = {"user": user, "item": item.astype(int), "timestamp": rng.random(events)}
    shelves, words = items // ITEMS_PER_SHELF, rng.zipf(1.3, (len(items), 5)) % 5000
    titles = [f"s{s} w" + " w".join(map(str, row)) for s, row in zip(shelves, words, strict=True)]
    tables = {
        "log": log | {"rating": rng.choice([1, 4, 5], events, p=[0.1, 0.3, 0.6])},
        "items": {"item": items, "title": titles, "brand": [f"b{s // 2}" for s in shelves]},
        "users": {"user": users, "region": [f"r{s % 30}" for s in own[:, 0]]},
    }
    folder.mkdir(exist_ok=True)
    for name, columns in (tables | {"pairs": {k: log[k] for k in ("user", "item")}}).items():
        pandas.DataFrame(columns).to_parquet(folder / f"{name}.parquet")


def _fit(bench: Bench, shape: Shape, is_plain: bool = False) -> tuple[float, float]:
    """Seconds and GiB. A plain log has no times, ratings or features."""
    write_log(folder := bench.scratch / "log", shape)
    given = {"interactions": "log", "item-features": "items", "user-features": "users"}
    given = {"interactions": "pairs"} if is_plain else given
    words = [f"--{option}={folder / name}.parquet" for option, name in given.items()]
    words += [f"--model={folder / 'model'}", *bench.where_options, "--quiet", "--no-cache"]
    return bench.command("-m", "rapidsrec", "fit", *words)


def growth(bench: Bench) -> Results:
    users, items, history = SMALL_LOG
    found = [_fit(bench, Shape(users * times, items * times, history)) for times in (1, FACTOR)]
    for unit, small, large in zip(("seconds", "GiB"), *found, strict=True):
        yield Row(f"fit on {users * history:,} events: {unit}", small)
        yield Row(f"fit on {FACTOR} times as many: {unit}, ratio", large / small, at_most=FACTOR)


def large_log(bench: Bench) -> Results:
    seconds, peak = _fit(bench, LARGE_LOG)
    yield Row("fit on 20 million timed events: seconds", seconds)
    yield Row("fit on 20 million timed events: GiB", peak, at_most=bench.on_cpu(MOST_GIB))


def cliffs(bench: Bench) -> Results:
    _fit(bench, Shape(200, 200, 10), is_plain=True)  # compiles the kernels
    for name, first in SWEEPS.items():
        found = []
        for size in (getattr(first, name) << doubled for doubled in range(DOUBLINGS + 1)):
            found.append(_fit(bench, first._replace(**{name: size}), is_plain=True))
            yield Row(f"fit, {name} {size:,}: seconds", found[-1][0])
            yield Row(f"fit, {name} {size:,}: GiB", found[-1][1])
        for unit, costs in zip(("seconds", "GiB"), zip(*found, strict=True), strict=True):
            worst = max(large / small for small, large in pairwise(costs))
            yield Row(f"fit, twice the {name}: {unit}, worst ratio", worst, None, MOST_PER_DOUBLING)
