"""How `fit` grows with a log that has times, ratings, repeats and features of both sides."""

from pathlib import Path

import numpy as np
import pandas

from bench.harness import Bench
from bench.results import Results, Row

EVENTS, FACTOR = 150_000, 8
EVENTS_PER_USER, EVENTS_PER_ITEM, ITEMS_PER_SHELF = 12, 25, 100


def write_log(folder: Path, events: int) -> None:
    """Each user keeps to a few shelves, which have their own brands and words."""
    rng = np.random.default_rng(0)
    users, items = np.arange(events // EVENTS_PER_USER), np.arange(events // EVENTS_PER_ITEM)
    own = rng.integers(len(items) // ITEMS_PER_SHELF, size=(len(users), 3))
    user, popular = rng.choice(users, events), rng.random(events) ** 3
    item = own[user, rng.integers(3, size=events)] * ITEMS_PER_SHELF + popular * ITEMS_PER_SHELF
    log = {"user": user, "item": item.astype(int), "timestamp": rng.random(events)}
    shelves, words = items // ITEMS_PER_SHELF, rng.zipf(1.3, (len(items), 5)) % 5000
    titles = [f"s{s} w" + " w".join(map(str, row)) for s, row in zip(shelves, words, strict=True)]
    tables = {
        "log": log | {"rating": rng.choice([1, 4, 5], events, p=[0.1, 0.3, 0.6])},
        "items": {"item": items, "title": titles, "brand": [f"b{s // 2}" for s in shelves]},
        "users": {"user": users, "region": [f"r{s % 30}" for s in own[:, 0]]},
    }
    folder.mkdir()
    for name, columns in tables.items():
        pandas.DataFrame(columns).to_parquet(folder / f"{name}.parquet")


def growth(bench: Bench) -> Results:
    found = []
    for events in EVENTS, EVENTS * FACTOR:
        write_log(folder := bench.scratch / f"log of {events}", events)
        given = {"interactions": "log", "item-features": "items", "user-features": "users"}
        words = [f"--{option}={folder / name}.parquet" for option, name in given.items()]
        words += [f"--model={folder / 'model'}", f"--device={bench.backend.name}", "--quiet"]
        found.append(bench.command("-m", "rapidsrec", "fit", *words, "--no-cache"))
    for unit, small, large in zip(("seconds", "GiB"), *found, strict=True):
        yield Row(f"fit on {EVENTS:,} events: {unit}", small)
        yield Row(f"fit on {FACTOR} times as many: {unit}, ratio", large / small, at_most=FACTOR)
