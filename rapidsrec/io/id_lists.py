"""Lists of users or items, from a file or from memory."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rapidsrec.data.ids import FEW_IDS, NO_IDS, joined
from rapidsrec.errors import InputError
from rapidsrec.io.columns import ITEM, USER, Column, named_columns
from rapidsrec.io.fields import Fields
from rapidsrec.io.layout import Dialect
from rapidsrec.io.tables import Table, open_table, read_columns
from rapidsrec.runtime.context import Context

_PLAIN = ({str}, {int})


def _refuse_pairs(table: Table) -> None:
    """Taking one column of (user, item) rows would apply every user's items to all."""
    if table.width > 1 and set(named_columns(table, [USER, ITEM])) != {1}:
        cause = "expected one list of items, which holds for all users, and found several columns"
        raise InputError(
            table.source, f"{cause}. Give one column, or call it 'item' and no other 'user'"
        )


def read_ids(
    source: Any, label: str, column: Column, dialect: Dialect, context: Context
) -> pa.Array:
    """A list of ids, or one column of a table. An id in a file of one column may hold spaces."""
    if type(source) is list and 0 < len(source) <= FEW_IDS and set(map(type, source)) in _PLAIN:
        with suppress(OverflowError):  # a few ids for a quick answer are not worth a table
            fields = Fields(label, np.arange(len(source)) + 1, [pa.array(source)], "row")
            return fields.host_ids(0, f"{column.names[0]} id")
    if isinstance(source, Mapping):
        if not any(name in column.names for name in source):
            cause = f"expected a list of {column.names[0]} ids, which holds for all, and not a dict"
            raise InputError(label, cause)
    elif not (isinstance(source, str | Path) or hasattr(source, "columns")):
        source = source if hasattr(source, "__getitem__") else list(source)
        source = {column.names[0]: list(source) if isinstance(source, range) else source}
        if not len(source[column.names[0]]):
            return NO_IDS.ids
    table = open_table(source, label, context.engine.tables, dialect, spaces=False)
    if hasattr(source, "columns") and not len(source):
        return NO_IDS.ids
    if column is ITEM:
        _refuse_pairs(table)
    batches = read_columns(table, [column], context.log)
    return joined([fields.host_ids(0, f"{column.names[0]} id") for fields in batches])
