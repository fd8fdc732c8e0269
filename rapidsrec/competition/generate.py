"""A generated academic graph in the course layout, with labels.

Authors and papers belong to topics, and both have long-tailed activity. Labels go to
DIR.labels.txt.
"""

import pickle
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from rapidsrec.errors import InputError
from rapidsrec.io import course
from rapidsrec.ops.arrays import distinct, is_member
from rapidsrec.ops.csr import pair_keys, split_keys

OFF_TOPIC_SHARE = 0.1
COURSE = {
    "users": 6611,
    "items": 79_937,
    "reads": 790_000,  # draws, of which about 732,000 are distinct
    "coauthors": 9_900,
    "citations": 332_000,
    course.TRAIN: 682_421,
    course.CANDIDATES: 2_047_262,
}


def _draw_on_topic(
    rng: np.random.Generator, wanted: np.ndarray, topics: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """A node for each wanted topic, by weight. `topics` is sorted; a few draws ignore it."""
    mass = np.concatenate([[0], np.cumsum(weights)])
    low, high = (mass[np.searchsorted(topics, wanted + shift)] for shift in (0, 1))
    anywhere = (rng.random(len(wanted)) < OFF_TOPIC_SHARE) | (low == high)
    marks = rng.uniform(np.where(anywhere, 0, low), np.where(anywhere, mass[-1], high))
    return np.searchsorted(mass, marks, side="right") - 1


class _World:
    """Its methods draw (count, 2) edges. `spreads` are of log activity and log popularity."""

    def __init__(
        self, users: int, items: int, items_per_topic: int, spreads: tuple[float, float], seed: int
    ) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.users, self.items, self.topics = users, items, max(items // items_per_topic, 2)
        self.user_topics, self.item_topics = (
            np.sort(rng.integers(self.topics, size=n)) for n in (users, items)
        )
        self.activity, self.popularity = (
            rng.lognormal(0, spreads[0], users),
            rng.lognormal(0, spreads[1], items),
        )

    def _links(self, sources: np.ndarray, wanted: np.ndarray, to_items: bool) -> np.ndarray:
        pool = (
            (self.item_topics, self.popularity) if to_items else (self.user_topics, self.activity)
        )
        keys = pair_keys(sources, _draw_on_topic(self.rng, wanted, *pool), len(pool[0]))
        return np.column_stack(split_keys(distinct(keys), len(pool[0])))

    def reads(self, count: int) -> np.ndarray:
        readers = self.rng.choice(self.users, size=count, p=self.activity / self.activity.sum())
        interests = (self.user_topics[readers] + self.rng.geometric(0.6, count) - 1) % self.topics
        return self.rng.permutation(self._links(readers, interests, to_items=True))

    def candidates(self, true: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The true ones among as many non-edges, and their labels."""
        keys = self.rng.integers(self.users * self.items, size=2 * len(true))
        false = keys[~is_member(keys, np.sort(pair_keys(edges[:, 0], edges[:, 1], self.items)))][
            : len(true)
        ]
        rows = np.vstack([true, np.column_stack(split_keys(false, self.items))])
        order = self.rng.permutation(len(rows))
        return rows[order], order < len(true)

    def links(self, coauthors: int, citations: int) -> dict[str, np.ndarray]:
        authors, citing = (
            self.rng.integers(self.users, size=coauthors),
            self.rng.integers(self.items, size=citations),
        )
        return {
            course.COAUTHORS: self._links(authors, self.user_topics[authors], to_items=False),
            course.CITATIONS: self._links(citing, self.item_topics[citing], to_items=True),
        }


def _labels_path(folder: Path) -> Path:
    labels = folder.with_name(f"{folder.name}.labels.txt")
    for path in (labels, *(folder / name for name in course.FILES)):
        if path.exists():
            raise InputError(path, "this file exists; generate into a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    return labels


def _write(tables: dict[Path, np.ndarray], content: np.ndarray, folder: Path) -> None:
    with (folder / course.CONTENT).open("wb") as file:
        pickle.dump(content.astype(np.float32, copy=False), file, protocol=5)
    for path, rows in tables.items():
        table = pa.table({str(at): column for at, column in enumerate(rows.T)})
        csv.write_csv(table, path, csv.WriteOptions(include_header=False, delimiter=" "))


def generate_course(
    folder: Path,
    users: int = 600,
    items: int = 3000,
    reads: int = 24_000,
    seed: int = 0,
    held_out_share: float = 0.2,
) -> Path:
    """Write the five files into a folder that has none of them, and return the labels' path."""
    labels_path, world = _labels_path(folder), _World(users, items, 60, (1, 1), seed)
    edges = world.reads(reads)
    held = int(len(edges) * held_out_share)
    candidates, labels = world.candidates(edges[:held], edges)
    tables = {course.TRAIN: edges[held:], course.CANDIDATES: candidates} | world.links(
        2 * users, 4 * items
    )
    content = world.rng.normal(size=(world.topics, 32))[world.item_topics]
    content += world.rng.normal(size=content.shape)
    files = {folder / name: rows for name, rows in tables.items()}
    _write(files | {labels_path: labels[:, None].astype(np.int8)}, content, folder)
    return labels_path


def generate_like_course(
    folder: Path,
    scale: float = 1.0,
    users: int | None = None,
    items: int | None = None,
    hub: bool = False,
    seed: int = 0,
) -> Path:
    """`scale` times the course's size, with its degrees and repeats.

    A hub is an item that half the users read and half the items cite.
    """
    size = {name: round(count * scale) for name, count in COURSE.items()}
    labels_path = _labels_path(folder)
    world = _World(users or size["users"], items or size["items"], 500, (0.85, 1.15), seed)
    rng, edges, tables = (
        world.rng,
        world.reads(size["reads"]),
        world.links(size["coauthors"], size["citations"]),
    )
    if hub:
        to_hub = [np.arange(2, count, 2)[:, None] * [1, 0] for count in (world.users, world.items)]
        edges, tables[course.CITATIONS] = (
            np.vstack([edges, to_hub[0]]),
            np.vstack([tables[course.CITATIONS], to_hub[1]]),
        )
    tables[course.TRAIN] = rng.choice(edges, size[course.TRAIN])
    tables[course.CANDIDATES], labels = world.candidates(
        rng.choice(edges, size[course.CANDIDATES] // 2), edges
    )
    # Ids are shuffled: in the order of their topics they would flatter every cache.
    user_ids, item_ids = rng.permutation(world.users), rng.permutation(world.items)
    sides = {course.COAUTHORS: (user_ids, user_ids), course.CITATIONS: (item_ids, item_ids)}
    files = {
        folder / name: np.column_stack(
            [
                ids[end]
                for ids, end in zip(sides.get(name, (user_ids, item_ids)), rows.T, strict=True)
            ]
        )
        for name, rows in tables.items()
    }
    content = rng.standard_normal((world.items, 512), np.float32)
    content += (
        0.3
        * rng.standard_normal((world.topics, 512), np.float32)[
            world.item_topics[item_ids.argsort()]
        ]
    )
    _write(files | {labels_path: labels[:, None].astype(np.int8)}, content, folder)
    return labels_path
