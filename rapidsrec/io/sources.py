"""Read a user's own interactions and links, from files or from memory."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data.dataset import Dataset, build_dataset
from rapidsrec.data.entities import EntityName
from rapidsrec.data.ids import distinct_ids, joined
from rapidsrec.data.sources import Edges, Links, Sources, default_relation
from rapidsrec.errors import InputError, shorten
from rapidsrec.io.columns import SOURCE, TARGET, TIME, Column
from rapidsrec.io.course import TRAIN, find_files, is_course, read_course
from rapidsrec.io.dates import read_times
from rapidsrec.io.fields import Fields, flags
from rapidsrec.io.header import rows_above_lists
from rapidsrec.io.hetero import read_hetero
from rapidsrec.io.item_features import read_item_features
from rapidsrec.io.layout import COLUMN_OPTIONS, Dialect, Layout
from rapidsrec.io.tables import check_dialect, open_table, open_text, read_columns
from rapidsrec.io.time_column import plain_time_column, times_if_certain
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.messages import warn

_ADJACENCY_HINT = ". Rows of `user item item ...` need --format adjacency"


def _from_sparse(matrix: Any, label: str) -> Edges:
    """SciPy or CuPy. Values that differ are weights, and zeros are no edge."""
    entries = matrix.tocoo()
    entries = entries.get() if type(entries).__module__.startswith("cupy") else entries
    values = Fields(label, entries.row, [pa.array(entries.data)], "row").amounts(0, "value")
    weights = {"weights": values} if len(np.unique(values[values > 0])) > 1 else {}
    edges = Edges.of_numbers(label, (entries.row, entries.col), entries.shape, weights)
    return edges.where(values > 0)


def _from_adjacency(path: Path, dialect: Dialect, context: Context) -> Edges:
    leading = partial(rows_above_lists, header=dialect.header)
    table = open_text(path, context.engine.tables, leading, dialect)
    if not table.width:
        raise InputError(path, "the file is empty")
    context.log(f"{path}: {table.assumptions()}")
    users, starts, ends = [], [], []
    for rows in table.rows():
        row_of, cells = pc.list_parent_indices(rows.fields).to_numpy(), rows.fields.flatten()
        is_item = np.diff(row_of, prepend=-1) == 0
        kept = ~is_item | flags(pc.not_equal(cells, ""))
        ids = Fields(path, rows.lines[row_of], [cells]).where(kept).host_ids(0, "id")
        row_of, is_item = row_of[kept], is_item[kept]
        users.append(ids.filter(~is_item))
        starts.append(users[-1].take(row_of[is_item]))
        ends.append(ids.filter(is_item))
    return Edges(path, joined(starts), joined(ends), all_starts=joined(users))


def read_rows_of_ids(
    source: Any,
    label: str,
    wanted: list[Column],
    dialect: Dialect,
    context: Context,
    is_whole_log: bool = False,
    finds_time: bool = False,
) -> Fields:
    """All rows, less those that lack either of the first two columns, which are ids.

    Columns are guessed more warily in a whole log than in a few rows to test on. With `finds_time`,
    a column that is plainly a time follows the wanted ones.
    """
    table = open_table(source, label, context.engine.tables, dialect, wanted)
    if finds_time and (name := plain_time_column(table, wanted)):
        wanted = [*wanted, replace(TIME.at(name), is_optional=True)]
    hint = _ADJACENCY_HINT if wanted[0].names[0] == "user" else ""
    is_strict = is_whole_log and not isinstance(source, list | np.ndarray)
    batches = read_columns(
        table, wanted, context.log, decimal=dialect.decimal, is_strict=is_strict, hint=hint
    )
    fields = Fields.joined(list(batches))
    for at, column in enumerate(wanted[:2]):
        fields = fields.without(fields.lacks_id(at), f"no {column.names[0]} id")
    return fields


def _from_table(
    source: Any, label: str, wanted: list[Column], layout: Layout, context: Context, **how: bool
) -> Edges:
    fields = read_rows_of_ids(source, label, wanted, layout, context, **how)
    names, values = [column.names[0] for column in wanted], {}
    if "weight" in names:
        weights = fields.numbers(names.index("weight"), "weight")
        fields = fields.without(weights < 0, "a negative weight, such as a return")
        values["weights"] = weights[weights >= 0]
    if "time" in names:
        values["times"] = read_times(fields, names.index("time"), "time", layout.date_order)
    elif len(fields.columns) > len(wanted):
        times = times_if_certain(fields, len(wanted), layout.date_order)
        values |= {} if times is None else {"times": times}
    starts, ends = (fields.ids(at, f"{names[at]} id") for at in (0, 1))
    edges = Edges(fields.source, starts, ends, values)
    if "weights" not in values or values["weights"].all():
        return edges
    warn(
        f"{fields.source}: {(values['weights'] == 0).sum():,} rows weigh 0, and are no interaction"
    )
    declared = replace(edges, all_starts=distinct_ids(starts), all_ends=distinct_ids(ends))
    return declared.where(values["weights"] > 0)


def read_interactions(
    source: Any, label: str, layout: Layout, context: Context, **how: bool
) -> Edges:
    """`how` is as for `read_rows_of_ids`."""
    if not isinstance(source, str | Path):
        layout.refuse(("format",), "the interactions are not in a file")
    if hasattr(source, "tocoo"):
        layout.refuse(COLUMN_OPTIONS, "a matrix has a row per user and a column per item")
        return _from_sparse(source, label)
    if layout.format == "adjacency":
        return _from_adjacency(Path(source), layout, context)
    return _from_table(source, label, layout.columns(), layout, context, **how)


def _read_links(
    given: Any, entity: EntityName, layout: Layout, context: Context
) -> dict[str, Links]:
    """One table of links, or a dict of tables by the names of their relations."""

    def is_table(value: object) -> bool:
        is_frame = hasattr(value, "columns") or hasattr(value, "tocoo")
        return is_frame or isinstance(value, str | Path | dict)

    def read(name: str, source: Any) -> Edges:
        if hasattr(source, "tocoo"):
            return _from_sparse(source, name)
        return _from_table(source, name, [SOURCE, TARGET], layout, context)

    if not (isinstance(given, dict) and given and all(map(is_table, given.values()))):
        given = {default_relation(entity): given}
    return {str(name): Links(entity, read(str(name), source)) for name, source in given.items()}


def _read_main(interactions: Any, layout: Layout, context: Context, finds_time: bool) -> Sources:
    if interactions is None:
        layout.refuse(("format", *COLUMN_OPTIONS), "there are no interactions")
        return Sources(Edges("interactions"))
    if hasattr(interactions, "edge_types"):
        layout.refuse(("format",), "the interactions are not in a file")
        return read_hetero(interactions, layout)
    if isinstance(interactions, str | Path) and is_course(Path(interactions)):
        cause = f"a course folder's files have a fixed form. Give its {TRAIN} as --interactions"
        layout.refuse(("format", "header", *COLUMN_OPTIONS), cause)
        return read_course(find_files(Path(interactions), (TRAIN,)), context, layout)
    how = {"is_whole_log": True, "finds_time": finds_time and layout.time_column is None}
    return Sources(read_interactions(interactions, "interactions", layout, context, **how))


def has_columns(interactions: Any) -> bool:
    """A course folder and a matrix have none to choose among."""
    is_folder = isinstance(interactions, str | Path) and is_course(Path(interactions))
    return not (is_folder or hasattr(interactions, "tocoo"))


def read_sources(
    interactions: Any,
    context: Context,
    layout: Layout = Layout(),
    *,
    item_links: Any = None,
    user_links: Any = None,
    item_features: Any = None,
    like: Dataset | None = None,
) -> Sources:
    """Side information that is given replaces any that a folder or a HeteroData holds.

    `like` is a model's data set that the sources are to extend. They are then read as it was.
    """
    if item_features is None:
        layout.refuse(("feature_kind",), "there is no --item-features")
    with context.stage("read", 0, "rows", ends_early=True) as advance:
        sources = _read_main(interactions, layout, context, like is None or like.graph.has_times)
        if "times" not in sources.interactions.values and item_features is None:
            layout.refuse(("date_order",), "there is no column of times. Pass --time-column")
        links, attributes = dict(sources.links), dict(sources.attributes)
        given: dict[EntityName, Any] = {"user": user_links, "item": item_links}
        for entity in (entity for entity in given if given[entity] is not None):
            links.pop(default_relation(entity), None)
            named = _read_links(given[entity], entity, layout, context)
            for name in named.keys() & links:
                raise InputError(f"{entity}_links", f"two relations are called {shorten(name)}")
            links |= named
        if item_features is not None:
            encoding = like.items.encoding if like and like.items.attributes else None
            attributes["item"] = read_item_features(item_features, layout, context, encoding)
        advance(len(sources.interactions))
        return Sources(sources.interactions, links, attributes)


def read_dataset(
    interactions: Any, context: Context, layout: Layout, **side_information: Any
) -> tuple[Dataset, list[Path]]:
    """The data set, and the files that it came from."""
    check_dialect(layout, interactions, *side_information.values())
    sources = read_sources(interactions, context, layout, **side_information)
    with context.stage("graph", len(sources.interactions), "rows"):
        return build_dataset(sources, context.backend), sources.files()
