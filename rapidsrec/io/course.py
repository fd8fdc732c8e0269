"""Read and check the five files of a course folder."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rapidsrec.data.entities import AttributeTable, EntityName
from rapidsrec.data.ids import Ids, Integers
from rapidsrec.data.sources import Edges, Links, Sources, default_relation
from rapidsrec.errors import InputError
from rapidsrec.io.columns import ITEM, SOURCE, TARGET, USER
from rapidsrec.io.compression import DECOMPRESSORS, MAX_FILE_BYTES
from rapidsrec.io.formats import has_parquet_parts
from rapidsrec.io.header import rows_above_numbers
from rapidsrec.io.layout import Dialect
from rapidsrec.io.matrices import read_content
from rapidsrec.io.tables import open_text, read_columns
from rapidsrec.ops.arrays import distinct
from rapidsrec.ops.backend import Array, backend_of
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.spool import Spool

TRAIN = "bipartite_train_ann.txt"
CANDIDATES = "bipartite_test_ann.txt"
COAUTHORS = "author_file_ann.txt"
CITATIONS = "paper_file_ann.txt"
CONTENT = "feature.pkl"
FILES = (TRAIN, CANDIDATES, COAUTHORS, CITATIONS, CONTENT)

MAX_ID = 99_999_999
MAX_CANDIDATE_BYTES = 1 << 40

_LINKED: dict[str, EntityName] = {COAUTHORS: "user", CITATIONS: "item"}
_COLUMNS = {
    TRAIN: (USER, ITEM),
    CANDIDATES: (USER, ITEM),
    COAUTHORS: (USER, USER),
    CITATIONS: (SOURCE, TARGET),
}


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


def is_course(path: Path) -> bool:
    """Any folder but one of Parquet parts, so that `find_files` can say what it lacks."""
    return path.is_dir() and (TRAIN in find_files(path, ()) or not has_parquet_parts(path))


def read_pairs(
    name: str, path: Path, context: Context, dialect: Dialect = Dialect()
) -> Iterator[Array]:
    """(2, rows) ids on the device, a batch at a time."""
    xp, limit = context.backend.xp, MAX_CANDIDATE_BYTES if name == CANDIDATES else MAX_FILE_BYTES
    table = open_text(path, context.engine.tables, rows_above_numbers, dialect, limit)
    if not table.width and name not in (TRAIN, CANDIDATES):
        raise InputError(path, "the file is empty; it is optional, so fill it or remove it")
    labels = [f"{column.names[0]} id" for column in _COLUMNS[name]]
    for fields in read_columns(table, _COLUMNS[name], context.log, extra=False):
        ends = [fields.whole_numbers(at, label, MAX_ID) for at, label in enumerate(labels)]
        yield xp.stack([xp.asarray(end) for end in ends])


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


class Candidates(NamedTuple):
    partitions: Spool  # of (2, rows) ids
    rows: int
    highest_item: int


def read_candidates(
    path: Path,
    context: Context,
    partition_rows: int,
    scratch: Path | None = None,
    dialect: Dialect = Dialect(),
) -> Candidates:
    """Partitions after the first wait on the disk of `scratch`."""
    partitions, rows, highest_item = Spool(scratch), 0, -1
    for ids in _partitions(read_pairs(CANDIDATES, path, context, dialect), partition_rows):
        partitions.append(ids)
        rows, highest_item = rows + ids.shape[1], max(highest_item, int(ids[1].max()))
    return Candidates(partitions, rows, highest_item)


def as_ids(pairs: Array) -> tuple[Ids, Ids]:
    return Integers(pairs[0], pa.int64()), Integers(pairs[1], pa.int64())


def _implied_ids(columns: list[Array]) -> pa.Array:
    """Ids in a course count from 0, so gaps are nodes with no edges, unless most ids are gaps."""
    used = distinct(backend_of(columns[0]).xp.concatenate(columns))
    count = int(used[-1]) + 1
    return pa.array(np.arange(count if 2 * len(used) >= count else 0))


def read_course(
    paths: dict[str, Path],
    context: Context,
    dialect: Dialect = Dialect(),
    highest_candidate_item: int = -1,
) -> Sources:
    """All but the candidates, which add nothing to the graph."""

    def read(name: str) -> Array:
        return _side_by_side(list(read_pairs(name, paths[name], context, dialect)))

    train, links = read(TRAIN), {}
    named = {"user": [train[0]], "item": [train[1]]}
    for name, entity in _LINKED.items():
        if name in paths:
            named[entity].extend(pairs := read(name))
            links[default_relation(entity)] = Links(entity, Edges(paths[name], *as_ids(pairs)))
    interactions = Edges(paths[TRAIN], *as_ids(train), all_starts=_implied_ids(named["user"]))
    if CONTENT not in paths:
        return Sources(replace(interactions, all_ends=_implied_ids(named["item"])), links)
    table = AttributeTable.of_matrix(paths[CONTENT], read_content(paths[CONTENT]))
    table = replace(table, highest_needed_id=highest_candidate_item)
    return Sources(interactions, links, {"item": table})
