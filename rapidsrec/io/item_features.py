"""Item features: a matrix whose row i is item i's, or a table keyed by id."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data.entities import Attribute, AttributeTable
from rapidsrec.data.ids import Integers, joined
from rapidsrec.errors import InputError, shorten
from rapidsrec.io.columns import ITEM, Column, named_columns, row_labels, stem
from rapidsrec.io.fields import Fields
from rapidsrec.io.layout import Dialect
from rapidsrec.io.matrices import MATRIX_SUFFIXES, MAX_CONTENT_BYTES, checked_matrix, read_content
from rapidsrec.io.tables import has_suffix, open_table
from rapidsrec.runtime.context import Context

_KEY = Column((*ITEM.names, "id"))


def from_matrix(label: str, values: Any) -> AttributeTable:
    """From a NumPy, CuPy, SciPy or PyTorch matrix."""
    if hasattr(values, "detach"):
        values = values.detach().float().cpu().numpy()
    values = values.toarray() if hasattr(values, "toarray") else values
    values = values.get() if hasattr(values, "__cuda_array_interface__") else values
    return AttributeTable.of_matrix(label, checked_matrix(label, np.asarray(values)))


def _values(fields: Fields, at: int, name: str) -> np.ndarray:
    """A column of numbers, or of equally long lists of them, as a matrix."""
    column = fields.columns[at]
    if isinstance(column, Integers) or not pa.types.is_nested(column.type):
        return fields.numbers(at, name)[:, None].astype(np.float32)
    sizes = pc.fill_null(pc.list_value_length(column), 0).to_numpy()
    fields.refuse(sizes != sizes[0], at, name, f"is not {sizes[0]} long, as the first is")
    flat = Fields(fields.source, np.repeat(fields.lines, sizes), [column.flatten()], fields.unit)
    return flat.numbers(0, name).reshape(len(fields), -1).astype(np.float32)


def read_item_features(source: Any, dialect: Dialect, context: Context) -> AttributeTable:
    label = "item_features"
    if isinstance(source, str | Path):
        path = Path(source)
        if has_suffix(path, MATRIX_SUFFIXES):
            return AttributeTable.of_matrix(path, read_content(path))
    elif hasattr(source, "reset_index"):
        keyed_by_index = source.index.name is not None or "Range" not in type(source.index).__name__
        has_key = any(stem(str(name)) in _KEY.names for name in source.columns)
        source = source.reset_index() if keyed_by_index and not has_key else source
    elif not (isinstance(source, dict) or hasattr(source, "columns")):
        return from_matrix(label, source)
    table = open_table(source, label, context.engine.tables, dialect, limit=MAX_CONTENT_BYTES)
    width = max(table.width, len(table.header) if table.width else 0)
    if width < 2:
        raise InputError(table.source, "expected rows of an item id and one or more numbers")
    key = named_columns(table, [_KEY]).get(0, min(table.indices, default=0))
    positions = [key, *sorted(set(range(width)) - row_labels(table) - {key})]
    is_named = len(table.header) == width
    names = table.header if is_named else [f"column {n + 1}" for n in range(width)]
    if len(positions) < 2:
        raise InputError(table.source, "expected rows of an item id and one or more numbers")
    context.log(f"{table.source}: {table.assumptions()}; item is {shorten(names[key])}")
    keys, rows, lines = [], [], []
    for fields in table.batches(positions, names, exact=True):
        fields = replace(fields.without(fields.lacks_id(0), "no item id"), decimal=dialect.decimal)
        keys.append(fields.host_ids(0, "item id"))
        with np.errstate(over="ignore"):
            columns = [_values(fields, at, names[positions[at]]) for at in range(1, len(positions))]
        rows.append(np.hstack(columns))
        lines.append(fields.lines)
    if not keys:
        raise InputError(table.source, "the table is empty")
    ids, matrix = joined(keys), checked_matrix(table.source, np.vstack(rows))
    first_row = pc.index_in(ids, ids).to_numpy()
    again = np.flatnonzero(first_row != np.arange(len(ids)))
    differs = np.zeros(len(ids), dtype=bool)
    differs[again] = (matrix[again] != matrix[first_row[again]]).any(axis=1)
    every = Fields(table.source, np.concatenate(lines), [ids], fields.unit)
    every.refuse(differs, 0, "item id", "is given twice, with other values")
    attributes = {}
    parts = np.hsplit(matrix, np.cumsum([column.shape[1] for column in columns])[:-1])
    for at, values in zip(positions[1:], parts, strict=True):
        name = f"{names[at]} ({at + 1})" if names[at] in attributes else names[at]
        attributes[name] = Attribute("number" if values.shape[1] == 1 else "vector", values)
    return AttributeTable(table.source, attributes, ids, is_named)
