"""Read a user's own interactions, links and lists of ids, from files or from memory."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data.dataset import Dataset, build_dataset
from rapidsrec.data.entities import EntityName
from rapidsrec.data.ids import NO_IDS, distinct_ids, joined
from rapidsrec.data.sources import Edges, Links, Sources, default_relation
from rapidsrec.errors import InputError, SettingError, check_known, shorten
from rapidsrec.io.course import TRAIN, find_files, read_course
from rapidsrec.io.fields import Fields
from rapidsrec.io.header import ITEM, SOURCE, TARGET, TIME, USER, WEIGHT, Column, rows_above_lists
from rapidsrec.io.item_features import from_matrix, read_item_features
from rapidsrec.io.tables import TextTable, open_table, read_columns
from rapidsrec.runtime.context import Context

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
    return replace(edges, values={"weights": values} if weighted else {}).where(values > 0)


def _from_adjacency(path: Path, header: bool | None, context: Context) -> Edges:
    table = TextTable(path, context.engine.tables, partial(rows_above_lists, header=header))
    if not table.width:
        raise InputError(path, "the file is empty")
    context.log(f"{path}: {table.assumptions()}")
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
    source: Any, label: str, wanted: list[Column], header: bool | None, context: Context
) -> Edges:
    table = open_table(source, label, context.engine.tables, header, wanted)
    hint = _ADJACENCY_HINT if wanted[0].names == USER.names and not table.header else ""
    batches = list(read_columns(table, wanted, context.log, hint=hint))
    names = [column.names[0] for column in wanted]
    starts, ends = (joined([b.ids(at, f"{names[at]} id") for b in batches]) for at in (0, 1))
    read = {"weight": Fields.amounts, "time": Fields.times}
    values = {
        f"{name}s": np.concatenate([read[name](fields, at, name) for fields in batches])
        for at, name in enumerate(names[2:], 2)
    }
    edges = Edges(table.source, starts, ends, values)
    if "weights" not in values:
        return edges
    declared = replace(edges, all_starts=distinct_ids(starts), all_ends=distinct_ids(ends))
    return declared.where(values["weights"] > 0)


def read_interactions(source: Any, label: str, layout: Layout, context: Context) -> Edges:
    if hasattr(source, "tocoo"):
        return _from_sparse(source, label)
    if layout.format == "adjacency":
        return _from_adjacency(Path(source), layout.header, context)
    return _from_table(source, label, layout.columns(), layout.header, context)


def _read_links(
    given: Any, entity: EntityName, header: bool | None, context: Context
) -> dict[str, Links]:
    """One table of links, or a dict of tables by the names of their relations."""

    def is_table(value: object) -> bool:
        is_frame = hasattr(value, "columns") or hasattr(value, "tocoo")
        return is_frame or isinstance(value, str | Path | dict)

    def read(name: str, source: Any) -> Edges:
        if hasattr(source, "tocoo"):
            return _from_sparse(source, name)
        return _from_table(source, name, [SOURCE, TARGET], header, context)

    if not (isinstance(given, dict) and given and all(map(is_table, given.values()))):
        given = {default_relation(entity): given}
    return {str(name): Links(entity, read(str(name), source)) for name, source in given.items()}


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
        columns = {}
        for name, attribute in attributes.items():
            if attribute is None:
                continue
            for store in stores:
                check_known(f"{name} attribute", [str(attribute)], store.keys())
            values = np.concatenate([store[attribute].cpu().numpy().ravel() for store in stores])
            fields = Fields("interactions", np.arange(len(values)), [pa.array(values)], "edge")
            convert = fields.amounts if name == "weight" else fields.numbers
            columns[f"{name}s"] = convert(0, name)
        shape = data[start].num_nodes or 0, data[end].num_nodes or 0
        found = replace(_numbered(f"the {start}-{end} edges", ends, shape), values=columns)
        return found.where(columns["weights"] > 0) if "weights" in columns else found

    interactions = edges(user, item, weight=layout.weight_column, time=layout.time_column)
    linked = Links("user", edges(user, user)), Links("item", edges(item, item))
    links = {default_relation(each.entity): each for each in linked if len(each.edges)}
    if "x" not in data[item]:
        return Sources(interactions, links)
    return Sources(interactions, links, {"item": from_matrix(f"{item}.x", data[item].x)})


def read_sources(
    interactions: Any,
    context: Context,
    layout: Layout = Layout(),
    *,
    item_links: Any = None,
    user_links: Any = None,
    item_features: Any = None,
) -> Sources:
    """Side information that is given replaces any that a folder or a HeteroData holds."""
    with context.stage("read", 0, "rows", ends_early=True) as advance:
        if interactions is None:
            sources = Sources(Edges("interactions"))
        elif hasattr(interactions, "edge_types"):
            sources = _from_hetero(interactions, layout)
        elif isinstance(interactions, str | Path) and Path(interactions).is_dir():
            sources = read_course(find_files(Path(interactions), (TRAIN,)), context)
        else:
            sources = Sources(read_interactions(interactions, "interactions", layout, context))
        links, attributes = dict(sources.links), dict(sources.attributes)
        given: dict[EntityName, Any] = {"user": user_links, "item": item_links}
        for entity in (entity for entity in given if given[entity] is not None):
            links.pop(default_relation(entity), None)
            named = _read_links(given[entity], entity, layout.header, context)
            for name in named.keys() & links:
                raise InputError(f"{entity}_links", f"two relations are called {shorten(name)}")
            links |= named
        if item_features is not None:
            attributes["item"] = read_item_features(item_features, layout.header, context)
        advance(len(sources.interactions))
        return Sources(sources.interactions, links, attributes)


def read_dataset(
    interactions: Any, context: Context, layout: Layout, **side_information: Any
) -> tuple[Dataset, list[Path]]:
    """The data set, and the files that it came from."""
    sources = read_sources(interactions, context, layout, **side_information)
    with context.stage("graph", len(sources.interactions), "rows"):
        return build_dataset(sources, context.backend), sources.files()


def read_ids(source: Any, column: Column, header: bool | None, context: Context) -> pa.Array:
    """A list of ids, or one column of a table. An id in a file of one column may hold spaces."""
    label = f"{column.names[0]}s"
    if isinstance(source, str | Path):
        table = open_table(source, label, context.engine.tables, header, spaces=False)
    else:
        listed = list(source) if isinstance(source, set | frozenset | range) else source
        frame = listed if hasattr(listed, "columns") else {label: listed}
        table = open_table(frame, label, context.engine.tables)
        if not len(listed):
            return NO_IDS.ids
    batches = read_columns(table, [column], context.log)
    return joined([fields.host_ids(0, f"{column.names[0]} id") for fields in batches])
