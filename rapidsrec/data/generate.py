"""A generated academic graph in the course layout, with labels.

    python -m rapidsrec.data.generate DIR [--users N] [--items N] [--reads N] [--seed N]

Authors and papers belong to topics, and both have long-tailed activity. Labels go beside the
folder, as DIR.labels.txt.
"""

import argparse
import pickle
from pathlib import Path

import numpy as np

from rapidsrec.data import course
from rapidsrec.errors import InputError

ITEMS_PER_TOPIC = 60
CONTENT_COLUMNS = 32
OFF_TOPIC_SHARE = 0.1


def _draw_on_topic(
    rng: np.random.Generator, wanted: np.ndarray, topics: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """A node for each wanted topic, by weight. `topics` is sorted; a few draws ignore it."""
    mass = np.concatenate([[0], np.cumsum(weights)])
    low, high = (mass[np.searchsorted(topics, wanted + shift)] for shift in (0, 1))
    anywhere = (rng.random(len(wanted)) < OFF_TOPIC_SHARE) | (low == high)
    marks = rng.uniform(np.where(anywhere, 0, low), np.where(anywhere, mass[-1], high))
    return np.searchsorted(mass, marks, side="right") - 1


def generate_course(
    folder: Path,
    users: int = 600,
    items: int = 3000,
    reads: int = 24_000,
    seed: int = 0,
    held_out_share: float = 0.2,
) -> Path:
    """Write the five files into a folder that has none of them, and return the labels' path."""
    labels_path = folder.with_name(f"{folder.name}.labels.txt")
    for path in (labels_path, *(folder / name for name in course.FILES)):
        if path.exists():
            raise InputError(path, "this file exists; generate into a new folder")
    rng = np.random.default_rng(seed)
    topic_count = max(items // ITEMS_PER_TOPIC, 2)
    user_topics, item_topics = (np.sort(rng.integers(topic_count, size=n)) for n in (users, items))
    activity, popularity = rng.lognormal(size=users), rng.lognormal(size=items)

    def links(sources: np.ndarray, wanted: np.ndarray, to_items: bool) -> np.ndarray:
        pool = (item_topics, popularity) if to_items else (user_topics, activity)
        return np.unique(np.column_stack([sources, _draw_on_topic(rng, wanted, *pool)]), axis=0)

    readers = rng.choice(users, size=reads, p=activity / activity.sum())
    interests = (user_topics[readers] + rng.geometric(0.6, size=reads) - 1) % topic_count
    edges = rng.permutation(links(readers, interests, to_items=True))
    held = int(len(edges) * held_out_share)
    keys = rng.integers(users * items, size=2 * held)
    false = keys[~np.isin(keys, edges[:, 0] * items + edges[:, 1])][:held]
    candidates = np.vstack([edges[:held], np.column_stack(np.divmod(false, items))])
    order = rng.permutation(len(candidates))
    authors, citing = rng.integers(users, size=2 * users), rng.integers(items, size=4 * items)
    tables = {
        course.TRAIN: edges[held:],
        course.CANDIDATES: candidates[order],
        course.COAUTHORS: links(authors, user_topics[authors], to_items=False),
        course.CITATIONS: links(citing, item_topics[citing], to_items=True),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        (folder / name).write_text("".join(f"{a} {b}\n" for a, b in table.tolist()))
    content = rng.normal(size=(topic_count, CONTENT_COLUMNS))[item_topics]
    content += rng.normal(size=content.shape)
    (folder / course.CONTENT).write_bytes(pickle.dumps(content.astype(np.float32)))
    labels_path.write_text("".join(f"{int(row < held)}\n" for row in order.tolist()))
    return labels_path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description="Write a generated course folder.", argument_default=argparse.SUPPRESS
    )
    parser.add_argument("folder", type=Path)
    for option in ("users", "items", "reads", "seed"):
        parser.add_argument(f"--{option}", type=int)
    try:
        generate_course(**vars(parser.parse_args()))
    except InputError as error:
        parser.exit(1, f"{error}\n")
