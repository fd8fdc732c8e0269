"""Read and check the five files of a course folder."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from rapidsrec.backend import Array, Backend
from rapidsrec.data.content import MAX_CONTENT_BYTES, parse_content
from rapidsrec.data.graph import Graph
from rapidsrec.data.text import SOURCE, TARGET, read_bytes, split_rows, title_rows
from rapidsrec.errors import InputError
from rapidsrec.ops.csr import Csr, pair_keys

TRAIN = "bipartite_train_ann.txt"
CANDIDATES = "bipartite_test_ann.txt"
COAUTHORS = "author_file_ann.txt"
CITATIONS = "paper_file_ann.txt"
CONTENT = "feature.pkl"
FILES = (TRAIN, CANDIDATES, COAUTHORS, CITATIONS, CONTENT)

MAX_ID = 99_999_999

_USER, _ITEM = ("user", "author"), ("item", "paper")
_COLUMNS = {
    TRAIN: (_USER, _ITEM),
    CANDIDATES: (_USER, _ITEM),
    COAUTHORS: (_USER, _USER),
    CITATIONS: (SOURCE, TARGET),
}


@dataclass(frozen=True, eq=False)
class Course:
    """Nodes are numbered in the order of their ids. The candidates have no part in the graph."""

    graph: Graph
    train_keys: Array  # one per training row, sorted
    candidate_keys: Array  # one per candidate, in the file's order
    candidate_ids: np.ndarray  # (2, candidates) as given, on the host
    paths: dict[str, Path]
    digests: dict[str, str]


def find_files(folder: Path) -> dict[str, Path]:
    """The folder's files by their standard names, in any letter case."""
    if not folder.is_dir():
        raise InputError(folder, f"no such folder; it should hold {TRAIN} and {CANDIDATES}")
    paths: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if (name := path.name.lower()) in paths:
            raise InputError(path, f"{paths[name].name} is here too; keep only one")
        if name in FILES:
            paths[name] = path
    for name in (TRAIN, CANDIDATES):
        if name not in paths:
            raise InputError(folder / name, "no such file")
    return {name: paths[name] for name in FILES if name in paths}


def _parse_pairs(name: str, path: Path, content: bytes, say: Callable[[str], object]) -> np.ndarray:
    rows = split_rows(path, content)
    if not len(rows):
        hint = "" if name in (TRAIN, CANDIDATES) else "; it is optional, so fill it or remove it"
        raise InputError(path, f"the file is empty{hint}")
    rows = rows.skip(title_rows(rows), say)
    columns = zip(rows.columns(*_COLUMNS[name]), _COLUMNS[name], strict=True)
    return np.stack([rows.whole_numbers(ids, f"{names[0]} id", MAX_ID) for ids, names in columns])


def _numbering(id_arrays: list[np.ndarray], listed: int | None = None) -> np.ndarray:
    """A look-up from id to node. Its last entry is the spare node, for every id that is unknown.

    The nodes are the `listed` first ids if that is given, every id up to the highest if at least
    half of those are in use, and otherwise only the ids in use.
    """
    used = np.zeros(listed or max(int(ids.max(initial=0)) for ids in id_arrays) + 1, dtype=bool)
    for ids in id_arrays:
        used[ids] = True
    count = int(used.sum())
    if listed or 2 * count >= len(used):
        return np.arange(len(used) + 1, dtype=np.int32)
    nodes = np.full(len(used) + 1, count, dtype=np.int32)
    nodes[:-1][used] = np.arange(count)
    return nodes


def _check_height(path: Path, height: int, id_arrays: list[np.ndarray]) -> None:
    """A few rows to spare are last items with no edges. Many mean that the file is another's."""
    uses = np.bincount(np.concatenate([ids.ravel() for ids in id_arrays]))
    needed = len(uses)
    if not needed <= height <= needed + max(needed // 20, int((uses == 0).sum()), 16):
        found = f"the matrix has {height:,} rows, but item ids run from 0 to {needed - 1:,}"
        raise InputError(path, f"{found}; row i must be the content of item i")


def read_course(paths: dict[str, Path], backend: Backend, say: Callable[[str], object]) -> Course:
    parsed = {name: np.empty((2, 0), dtype=np.int32) for name in (COAUTHORS, CITATIONS)}
    digests = {}
    for name, path in paths.items():
        raw = read_bytes(path, MAX_CONTENT_BYTES) if name == CONTENT else read_bytes(path)
        digests[name] = xxhash.xxh3_128_hexdigest(raw)
        parsed[name] = (
            parse_content(path, raw) if name == CONTENT else _parse_pairs(name, path, raw, say)
        )
    train, candidates = parsed[TRAIN], parsed[CANDIDATES]
    upload, content, listed = backend.xp.asarray, None, None
    if CONTENT in parsed:
        listed = len(parsed[CONTENT])
        _check_height(paths[CONTENT], listed, [train[1], candidates[1], parsed[CITATIONS]])
        content = upload(np.pad(parsed[CONTENT], [(0, 1), (0, 0)]))
    user_of = _numbering([train[0], parsed[COAUTHORS]])
    item_of = _numbering([train[1], parsed[CITATIONS]], listed)
    shape = int(user_of[-1]) + 1, int(item_of[-1]) + 1

    def ends(pairs: np.ndarray) -> tuple[Array, Array]:
        users, items = user_of.take(pairs[0], mode="clip"), item_of.take(pairs[1], mode="clip")
        return upload(users), upload(items)

    def links(pairs: np.ndarray, position_of: np.ndarray, size: int) -> Csr:
        sources, targets = position_of[pairs[:, pairs[0] != pairs[1]]]
        return Csr.from_edges(upload(sources), upload(targets), (size, size))

    users, items = ends(train)
    graph = Graph(
        Csr.from_edges(users, items, shape),
        links(parsed[COAUTHORS], user_of, shape[0]).undirected(),
        links(parsed[CITATIONS], item_of, shape[1]),
        content,
    )
    train_keys = backend.xp.sort(pair_keys(users, items, shape[1]))
    candidate_keys = pair_keys(*ends(candidates), shape[1])
    return Course(graph, train_keys, candidate_keys, candidates, paths, digests)
