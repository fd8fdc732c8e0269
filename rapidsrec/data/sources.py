"""A user's own data, from files or from memory, as columns of ids."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data import course
from rapidsrec.data.content import read_content
from rapidsrec.data.fields import Fields
from rapidsrec.data.header import ITEM, SOURCE, TARGET, TIME, USER, WEIGHT, Column, rows_above_lists
from rapidsrec.data.ids import NO_IDS, Ids, Integers, distinct_ids, joined
from rapidsrec.data.item_features import ItemFeatures, read_item_features
from rapidsrec.data.tables import TextTable, open_table, read_columns
from rapidsrec.errors import InputError
from rapidsrec.progress import Stages
from rapidsrec.settings import SettingError, check_known

_ADJACENCY_HINT = ". Rows of `user item item ...` need --format adjacency"


@dataclass(frozen=True)
class Layout:
    """How to read a table of interactions. A column is a name, or a position from 1."""

    format: str = "table"
    header: bool | None = None
    user_column: str | int | None = None
    item_column: str | int | None = None
    weight_column: str | int | None = None
    time_column: str | int | None = None

    def __post_init__(self) -> None:
        check_known("format", [self.format], ("table", "adjacency"))
        if self.format == "adjacency" and any(c.chosen is not None for c in self.columns()):
            raise SettingError("the adjacency format has no columns to choose")

    def columns(self) -> list[Column]:
        optional = (WEIGHT.at(self.weight_column), TIME.at(self.time_column))
        chosen = [column for column in optional if column.chosen is not None]
        return [USER.at(self.user_column), ITEM.at(self.item_column), *chosen]


@dataclass(frozen=True, eq=False)
class Edges:
    source: Path | str  # what errors call them
    starts: Ids = field(default_factory=lambda: NO_IDS.ids)
    ends: Ids = field(default_factory=lambda: NO_IDS.ids)
    details: dict[str, np.ndarray] = field(default_factory=dict)  # "weight" and "time"
    # Ids that are known to exist, with or without edges.
    all_starts: pa.Array = field(default_factory=lambda: NO_IDS.ids)
    all_ends: pa.Array = field(default_factory=lambda: NO_IDS.ids)

    def __len__(self) -> int:
        return len(self.starts)

    def where(self, kept: np.ndarray) -> "Edges":
        details = {name: values[kept] for name, values in self.details.items()}
        starts, ends = self.starts.filter(kept), self.ends.filter(kept)
        return replace(self, starts=starts, ends=ends, details=details)


@dataclass(frozen=True, eq=False)
class Sources:
    interactions: Edges
    item_links: Edges = Edges("item_links")
    user_links: Edges = Edges("user_links")
    item_features: ItemFeatures | None = None


def _numbered(source: Path | str, ends: Any, shape: tuple[int, int] = (0, 0)) -> Edges:
    starts, stops = (pa.array(np.asarray(end, dtype=np.int64)) for end in ends)
    return Edges(source, starts, stops, {}, *(pa.array(np.arange(size)) for size in shape))


def _from_sparse(matrix: Any, label: str) -> Edges:
    """SciPy or CuPy. Values that differ are weights, and zeros are no edge."""
    entries = matrix.tocoo()
    entries = entries.get() if type(entries).__module__.startswith("cupy") else entries
    edges = _numbered(label, (entries.row, entries.col), entries.shape)
    values = Fields(label, entries.row, [pa.array(entries.data)], "row").amounts(0, "value")
    weighted = len(np.unique(values[values > 0])) > 1
    return replace(edges, details={"weight": values} if weighted else {}).where(values > 0)


def _from_adjacency(path: Path, header: bool | None, stages: Stages) -> Edges:
    table = TextTable(path, stages.engine, partial(rows_above_lists, header=header))
    if not table.width:
        raise InputError(path, "the file is empty")
    stages.say(f"{path}: {table.assumptions()}")
    users, starts, ends = [], [], []
    for rows in table.rows():
        row_of = pc.list_parent_indices(rows.fields).to_numpy()
        ids = Fields(path, rows.lines[row_of], [rows.fields.flatten()]).host_ids(0, "id")
        is_item = np.diff(row_of, prepend=-1) == 0
        users.append(ids.filter(~is_item))
        starts.append(users[-1].take(row_of[is_item]))
        ends.append(ids.filter(is_item))
    return Edges(path, joined(starts), joined(ends), all_starts=joined(users))


def _from_table(
    source: Any, label: str, wanted: list[Column], header: bool | None, stages: Stages
) -> Edges:
    table = open_table(source, label, stages.engine, header, wanted)
    hint = _ADJACENCY_HINT if wanted[0].names == USER.names and not table.header else ""
    batches = list(read_columns(table, wanted, stages.say, hint=hint))
    names = [column.names[0] for column in wanted]
    starts, ends = (joined([b.ids(at, f"{names[at]} id") for b in batches]) for at in (0, 1))
    read = {"weight": Fields.amounts, "time": Fields.times}
    details = {
        name: np.concatenate([read[name](fields, at, name) for fields in batches])
        for at, name in enumerate(names[2:], 2)
    }
    edges = Edges(table.source, starts, ends, details)
    if "weight" not in details:
        return edges
    declared = replace(edges, all_starts=distinct_ids(starts), all_ends=distinct_ids(ends))
    return declared.where(details["weight"] > 0)


def read_interactions(source: Any, label: str, layout: Layout, stages: Stages) -> Edges:
    if hasattr(source, "tocoo"):
        return _from_sparse(source, label)
    if layout.format == "adjacency":
        return _from_adjacency(Path(source), layout.header, stages)
    return _from_table(source, label, layout.columns(), layout.header, stages)


def _read_links(source: Any, label: str, header: bool | None, stages: Stages) -> Edges:
    if hasattr(source, "tocoo"):
        return _from_sparse(source, label)
    return _from_table(source, label, [SOURCE, TARGET], header, stages)


def _from_course(folder: Path, stages: Stages) -> Sources:
    paths = course.find_files(folder, (course.TRAIN,))

    def read(name: str) -> Edges:
        ends = course.all_pairs(name, paths, stages).astype(np.int64)
        starts, stops = (Integers(end, pa.int64()) for end in ends)
        return Edges(paths.get(name, name), starts, stops)

    edges = [read(name) for name in (course.TRAIN, course.CITATIONS, course.COAUTHORS)]
    path = paths.get(course.CONTENT)
    return Sources(
        edges[0], edges[1], edges[2], ItemFeatures(path, read_content(path)) if path else None
    )


def _from_hetero(data: Any, layout: Layout) -> Sources:
    """PyG's HeteroData. The user and item columns name node types."""
    across = [(a, b) for a, _, b in data.edge_types if a != b]
    across = [(a, b) for a, b in across if layout.user_column in (None, a)]
    across = [(a, b) for a, b in across if layout.item_column in (None, b)]
    if len({frozenset(kinds) for kinds in across}) != 1:
        cause = "cannot tell the users and items; name their node types as user_column, item_column"
        raise InputError("interactions", f"{cause}. The edge types are {data.edge_types}")
    user, item = max(across, key=lambda kinds: kinds[0] in USER.names or kinds[1] in ITEM.names)

    def edges(start: str, end: str, **attributes: object) -> Edges:
        stores = [data[key] for key in data.edge_types if (key[0], key[2]) == (start, end)]
        ends = np.hstack([np.empty((2, 0)), *(store.edge_index.cpu().numpy() for store in stores)])
        details = {}
        for name, attribute in attributes.items():
            if attribute is None:
                continue
            for store in stores:
                check_known(f"{name} attribute", [str(attribute)], store.keys())
            values = np.concatenate([store[attribute].cpu().numpy().ravel() for store in stores])
            fields = Fields("interactions", np.arange(len(values)), [pa.array(values)], "edge")
            details[name] = (fields.amounts if name == "weight" else fields.numbers)(0, name)
        shape = data[start].num_nodes or 0, data[end].num_nodes or 0
        found = replace(_numbered(f"the {start}-{end} edges", ends, shape), details=details)
        return found.where(details["weight"] > 0) if "weight" in details else found

    reads = edges(user, item, weight=layout.weight_column, time=layout.time_column)
    features = ItemFeatures.of_matrix(f"{item}.x", data[item].x) if "x" in data[item] else None
    return Sources(reads, edges(item, item), edges(user, user), features)


def read_sources(
    interactions: Any,
    item_links: Any,
    user_links: Any,
    item_features: Any,
    layout: Layout,
    stages: Stages,
) -> Sources:
    """Side information that is given replaces any that a folder or a HeteroData holds."""
    with stages.stage("read", 0, "rows", ends_early=True) as advance:
        if interactions is None:
            sources = Sources(Edges("interactions"))
        elif hasattr(interactions, "edge_types"):
            sources = _from_hetero(interactions, layout)
        elif isinstance(interactions, str | Path) and Path(interactions).is_dir():
            sources = _from_course(Path(interactions), stages)
        else:
            sources = Sources(read_interactions(interactions, "interactions", layout, stages))
        given: dict[str, Any] = {
            name: _read_links(links, name, layout.header, stages)
            for name, links in (("item_links", item_links), ("user_links", user_links))
            if links is not None
        }
        if item_features is not None:
            given["item_features"] = read_item_features(item_features, layout.header, stages)
        advance(len(sources.interactions))
        return replace(sources, **given)


def read_ids(source: Any, column: Column, header: bool | None, stages: Stages) -> pa.Array:
    """A list of ids, or one column of a table. An id in a file of one column may hold spaces."""
    label = f"{column.names[0]}s"
    if isinstance(source, str | Path):
        table = open_table(source, label, stages.engine, header, spaces=False)
    else:
        listed = list(source) if isinstance(source, set | frozenset | range) else source
        frame = listed if hasattr(listed, "columns") else {label: listed}
        table = open_table(frame, label, stages.engine)
        if not len(listed):
            return NO_IDS.ids
    batches = read_columns(table, [column], stages.say)
    return joined([fields.host_ids(0, f"{column.names[0]} id") for fields in batches])
