"""Read rows of two ids, such as a log of events, from a table, a matrix or adjacency lists."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data.ids import distinct_ids, joined
from rapidsrec.data.sources import Edges
from rapidsrec.errors import InputError
from rapidsrec.io.columns import Column, named_columns
from rapidsrec.io.dates import read_times
from rapidsrec.io.feedback_columns import (
    check_plain_ratings,
    plain_column,
    read_ratings,
    read_types,
)
from rapidsrec.io.fields import Fields, flags
from rapidsrec.io.header import rows_above_lists
from rapidsrec.io.layout import COLUMN_OPTIONS, Dialect, Layout
from rapidsrec.io.tables import Table, open_table, open_text, read_columns
from rapidsrec.io.time_column import plain_time_column, times_if_certain
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.messages import warn

_ADJACENCY_HINT = ". Rows of `user item item ...` need --format adjacency"


@dataclass(frozen=True)
class Reading:
    """What the rows are for, which says how much to look for in them, and how warily."""

    seeks: tuple[str, ...] = ()  # of "time", "rating" and "event", if nobody named their columns
    is_whole_log: bool = False  # columns are guessed more warily than in a few rows to test on
    is_first: bool = False  # no earlier rows have settled what the ratings and event types mean
    is_one_type: bool = False  # both ids are nodes of one graph


def from_sparse(matrix: Any, label: str) -> Edges:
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


def _plain_columns(table: Table, wanted: list[Column], seeks: tuple[str, ...]) -> list[Column]:
    """Those that nobody named. A column of weights may be the ratings too."""
    found, others = [], [column for column in wanted if column.role != "weight"]
    for role in seeks:
        if role == "time":
            name = plain_time_column(table, wanted)
        else:
            name = plain_column(table, others if role == "rating" else wanted, role)
        found += [Column((role,), name, is_optional=True)] if name else []
    return found


def _rows(
    table: Table, wanted: list[Column], dialect: Dialect, context: Context, is_strict: bool = False
) -> Fields:
    hint = _ADJACENCY_HINT if wanted[0].role == "user" else ""
    batches = read_columns(
        table, wanted, context.log, decimal=dialect.decimal, is_strict=is_strict, hint=hint
    )
    fields = Fields.joined(list(batches))
    for at, column in enumerate(wanted[:2]):
        fields = fields.without(fields.lacks_id(at), f"no {column.role} id")
    return fields


def read_rows_of_ids(
    source: Any, label: str, wanted: list[Column], dialect: Dialect, context: Context
) -> Fields:
    """All rows, less those that lack either of the first two columns, which are ids."""
    table = open_table(source, label, context.engine.tables, dialect, wanted)
    return _rows(table, wanted, dialect, context)


def _with_feedback(edges: Edges, fields: Fields, at: int, column: Column, is_first: bool) -> Edges:
    """A column that nobody named is skipped, with a message, if it cannot be read for certain."""
    try:
        if column.role == "event":
            codes, names = read_types(fields, at)
            if is_first and len(names) < 2:
                raise InputError(fields.source, "all event types are the same")
            return replace(edges, values=edges.values | {"types": codes}, type_names=names)
        ratings = read_ratings(fields, at)
        if is_first and column.is_optional:
            check_plain_ratings(fields, ratings)
        return replace(edges, values=edges.values | {"ratings": ratings})
    except InputError as error:
        if not column.is_optional:
            raise
        warn(f"no {'event types' if column.role == 'event' else 'ratings'} are used: {error}")
        return edges


def from_table(
    source: Any,
    label: str,
    wanted: list[Column],
    layout: Layout,
    context: Context,
    how: Reading = Reading(),
) -> Edges:
    table = open_table(source, label, context.engine.tables, layout, wanted)
    seeks = tuple(role for role in how.seeks if getattr(layout, f"{role}_column") is None)
    columns, places = list(wanted), {column.role: (at, column) for at, column in enumerate(wanted)}
    for plain in _plain_columns(table, wanted, seeks):
        taken = {position: at for at, position in named_columns(table, columns).items()}
        places[plain.role] = taken.get(named_columns(table, [plain])[0], len(columns)), plain
        columns += [plain] * (places[plain.role][0] == len(columns))
    is_strict = how.is_whole_log and not isinstance(source, list | np.ndarray)
    fields, values = _rows(table, columns, layout, context, is_strict), {}
    if "weight" in places:
        weights = fields.numbers(places["weight"][0], "weight")
        fields = fields.without(weights < 0, "a negative weight, such as a return")
        values["weights"] = weights[weights >= 0]
    if "time" in places:
        at, column = places["time"]
        if not column.is_optional:
            values["times"] = read_times(fields, at, "time", layout.date_order)
        elif (times := times_if_certain(fields, at, layout.date_order)) is not None:
            values["times"] = times
    starts, ends = (fields.ids(at, f"{wanted[at].role} id") for at in (0, 1))
    edges = Edges(fields.source, starts, ends, values)
    for role in filter(places.get, ("rating", "event")):
        edges = _with_feedback(edges, fields, *places[role], how.is_first)
    if "weights" not in values or values["weights"].all():
        return edges
    warn(
        f"{fields.source}: {(values['weights'] == 0).sum():,} rows weigh 0, and are no interaction"
    )
    declared = replace(edges, all_starts=distinct_ids(starts), all_ends=distinct_ids(ends))
    return declared.where(values["weights"] > 0)


def read_interactions(
    source: Any,
    label: str,
    layout: Layout,
    context: Context,
    how: Reading = Reading(),
) -> Edges:
    if not isinstance(source, str | Path):
        layout.refuse(("format",), "the interactions are not in a file")
    if hasattr(source, "tocoo"):
        layout.refuse(COLUMN_OPTIONS, "a matrix has a row per user and a column per item")
        return from_sparse(source, label)
    if layout.format == "adjacency":
        return _from_adjacency(Path(source), layout, context)
    return from_table(source, label, layout.columns(how.is_one_type), layout, context, how)
