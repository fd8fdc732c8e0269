"""Answers as pandas frames. pandas's own constructor would take longer than a quick list does."""

from functools import cache

import numpy as np
import pandas
import pyarrow as pa
from pandas.api.internals import create_dataframe_from_blocks

_TEXT = pandas.StringDtype("pyarrow", np.nan)  # which pandas calls "str"


@cache
def _index(names: tuple[str, ...]) -> pandas.Index:
    return pandas.Index(names)


def _block(column: np.ndarray | pa.Array) -> object:
    if isinstance(column, np.ndarray):
        return column[None]
    if column.type in (pa.string(), pa.large_string()):
        return _TEXT.__from_arrow__(column)
    return np.array(column)[None]  # a copy, since Arrow's memory is read-only


def as_frame(columns: dict[str, np.ndarray | pa.Array]) -> pandas.DataFrame:
    """Of numbers and text, with no nulls. It takes the NumPy arrays over."""
    blocks = [(_block(each), np.array([at])) for at, each in enumerate(columns.values())]
    rows = pandas.RangeIndex(len(next(iter(columns.values()))))
    return create_dataframe_from_blocks(blocks, rows, _index(tuple(columns)).view())
