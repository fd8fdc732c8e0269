"""Read and check the five files of a course folder."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rapidsrec.backend import Array, backend_of
from rapidsrec.data.content import check_height, read_content
from rapidsrec.data.graph import Graph, link_matrix
from rapidsrec.data.header import ITEM, SOURCE, TARGET, USER, rows_above_numbers
from rapidsrec.data.tables import TextTable, read_columns
from rapidsrec.data.text import DECOMPRESSORS, MAX_FILE_BYTES
from rapidsrec.errors import InputError
from rapidsrec.files import file_digest
from rapidsrec.ops.csr import Csr, pair_keys
from rapidsrec.progress import Stages
from rapidsrec.spool import Spool

TRAIN = "bipartite_train_ann.txt"
CANDIDATES = "bipartite_test_ann.txt"
COAUTHORS = "author_file_ann.txt"
CITATIONS = "paper_file_ann.txt"
CONTENT = "feature.pkl"
FILES = (TRAIN, CANDIDATES, COAUTHORS, CITATIONS, CONTENT)

MAX_ID = 99_999_999
MAX_CANDIDATE_BYTES = 1 << 40

_COLUMNS = {
    TRAIN: (USER, ITEM),
    CANDIDATES: (USER, ITEM),
    COAUTHORS: (USER, USER),
    CITATIONS: (SOURCE, TARGET),
}


@dataclass(frozen=True, eq=False)
class Course:
    """Nodes are numbered in the order of their ids. The candidates have no part in the graph."""

    graph: Graph
    train_keys: Array  # one per training row, sorted
    candidates: Spool  # partitions of (2, rows) ids, as given
    candidate_count: int
    user_of: Array  # from id to node. The last entry is the spare node, for any unknown id
    item_of: Array
    paths: dict[str, Path]
    digests: dict[str, str]

    def nodes(self, ids: Array) -> tuple[Array, Array]:
        least = self.graph.backend.xp.minimum
        return (
            self.user_of[least(ids[0], len(self.user_of) - 1)],
            self.item_of[least(ids[1], len(self.item_of) - 1)],
        )


def find_files(folder: Path, required: tuple[str, ...] = (TRAIN, CANDIDATES)) -> dict[str, Path]:
    """The folder's files by their standard names, in any letter case, compressed or not."""
    if not folder.is_dir():
        raise InputError(folder, f"no such folder; it should hold {' and '.join(required)}")
    found: dict[str, list[Path]] = {name: [] for name in FILES}
    for path in sorted(folder.iterdir(), key=lambda path: (len(path.name), path.name)):
        name = (path.stem if path.suffix.lower() in DECOMPRESSORS else path.name).lower()
        found.get(name, []).append(path)
    for name, paths in found.items():
        if len(paths) > 1 and len(paths[1].name) == len(paths[0].name):
            raise InputError(paths[1], f"{paths[0].name} is here too; keep only one")
        if name in required and not paths:
            raise InputError(folder / name, "no such file")
    return {name: paths[0] for name, paths in found.items() if paths}


def read_pairs(name: str, path: Path, stages: Stages) -> Iterator[Array]:
    """(2, rows) ids on the device, a batch at a time."""
    xp, limit = stages.backend.xp, MAX_CANDIDATE_BYTES if name == CANDIDATES else MAX_FILE_BYTES
    table = TextTable(path, stages.engine, rows_above_numbers, limit)
    if not table.width and name not in (TRAIN, CANDIDATES):
        raise InputError(path, "the file is empty; it is optional, so fill it or remove it")
    labels = [f"{column.names[0]} id" for column in _COLUMNS[name]]
    for fields in read_columns(table, _COLUMNS[name], stages.say, extra=False):
        ends = [fields.whole_numbers(at, label, MAX_ID) for at, label in enumerate(labels)]
        yield xp.stack([xp.asarray(end) for end in ends])


def all_pairs(name: str, paths: dict[str, Path], stages: Stages) -> Array:
    """A whole file of the folder, or no pairs if it is absent."""
    if name not in paths:
        return stages.backend.xp.empty((2, 0), dtype=np.int32)
    return _side_by_side(list(read_pairs(name, paths[name], stages)))


def _side_by_side(parts: list[Array]) -> Array:
    return backend_of(parts[0]).xp.concatenate(parts, axis=1)


def _partitions(batches: Iterable[Array], rows: int) -> Iterator[Array]:
    waiting: list[Array] = []
    for batch in batches:
        waiting.append(batch)
        if (count := sum(part.shape[1] for part in waiting)) >= rows:
            whole, full = _side_by_side(waiting), count - count % rows
            yield from (whole[:, first : first + rows] for first in range(0, full, rows))
            waiting = [whole[:, full:].copy()]
    if any(part.size for part in waiting):
        yield _side_by_side(waiting)


def _mark(used: Array, ids: Array) -> Array:
    """A flag per id, grown as far as is needed."""
    if not ids.size:
        return used
    grown = backend_of(used).xp.zeros(max(int(ids.max()) + 1, len(used)), dtype=bool)
    grown[: len(used)] = used
    grown[ids] = True
    return grown


def _numbering(used: Array, listed: int | None = None) -> Array:
    """A look-up from id to node, then the spare node.

    The nodes are the `listed` first ids if that is given, every id up to the highest if at least
    half of those are in use, and otherwise only the ids in use.
    """
    xp, count = backend_of(used).xp, int(used.sum())
    if listed or 2 * count >= len(used):
        return xp.arange((listed or len(used)) + 1, dtype=np.int32)
    nodes = xp.full(len(used) + 1, count, dtype=np.int32)
    nodes[xp.flatnonzero(used)] = xp.arange(count, dtype=np.int32)
    return nodes


def read_course(
    paths: dict[str, Path],
    stages: Stages,
    partition_rows: int = 1 << 62,
    scratch: Path | None = None,
) -> Course:
    """Partitions of the candidates after the first wait on the disk of `scratch`."""
    xp = stages.backend.xp
    train, coauthors, citations = (
        all_pairs(name, paths, stages) for name in (TRAIN, COAUTHORS, CITATIONS)
    )
    users = _mark(_mark(xp.zeros(0, dtype=bool), train[0]), coauthors)
    items = named_items = _mark(_mark(xp.zeros(0, dtype=bool), train[1]), citations)
    candidates, count = Spool(scratch), 0
    if CANDIDATES in paths:
        for ids in _partitions(read_pairs(CANDIDATES, paths[CANDIDATES], stages), partition_rows):
            candidates.append(ids)
            count, named_items = count + ids.shape[1], _mark(named_items, ids[1])
    content, listed = None, None
    if CONTENT in paths:
        matrix = read_content(paths[CONTENT])
        listed = len(matrix)
        check_height(paths[CONTENT], listed, len(named_items), int(named_items.sum()))
        content = xp.asarray(np.pad(matrix, [(0, 1), (0, 0)]))
    user_of, item_of = _numbering(users), _numbering(items, listed)
    shape = int(user_of[-1]) + 1, int(item_of[-1]) + 1
    ends = user_of[train[0]], item_of[train[1]]
    graph = Graph(
        Csr.from_edges(*ends, shape),
        link_matrix(user_of[coauthors], shape[0]).undirected(),
        link_matrix(item_of[citations], shape[1]),
        content,
    )
    train_keys = xp.sort(pair_keys(*ends, shape[1]))
    digests = {name: file_digest(path) for name, path in paths.items()}
    return Course(graph, train_keys, candidates, count, user_of, item_of, paths, digests)
