"""Tables whose columns have names and types: frames in memory, and the files that hold such."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rapidsrec.data.ids import Integers
from rapidsrec.engines.tables import PARQUET_ROWS, ArrowTables, Batch
from rapidsrec.errors import InputError
from rapidsrec.io.columns import SAMPLE_ROWS, Sample
from rapidsrec.io.fields import Fields

SAMPLE_COLUMNS = 24


def _field_column(column: Any) -> pa.Array | Integers:
    """From an Arrow array, or from integers on the device."""
    if not isinstance(column, pa.Array):
        return Integers(column.astype(np.int64, copy=False), pa.int64())
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def as_text(value: object) -> str:
    """A cell as a text file would have it."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value)) if abs(value) < 1e15 else f"{value:.15e}"  # past a sheet's digits
    return "" if value is None else str(value)


@dataclass(eq=False)
class TypedTable:
    """`parts` reads the columns that it is given, and `head` their first rows as Arrow arrays."""

    source: Path | str
    header: tuple[str, ...]
    parts: Callable[[list[str]], Iterator[Batch]]
    head: Callable[[list[str]], Sequence[pa.Array]]
    indices: Collection[int] = ()

    def __post_init__(self) -> None:
        self.width = len(self.header)

    @cached_property
    def sample(self) -> Sample:
        columns = self.head(list(self.header[:SAMPLE_COLUMNS]))
        texts = (map(as_text, column.to_pylist()) for column in columns)
        return list(map(list, zip(*texts, strict=False)))

    def assumptions(self) -> str:
        return f"{self.width} column{'s' * (self.width != 1)}"

    def batches(
        self,
        positions: list[int],
        meaning: Sequence[str],
        exact: bool = False,
        hint: str = "",
        optional: int = 0,
    ) -> Iterator[Fields]:
        if (due := max(positions) + 1) > self.width:
            raise InputError(self.source, f"expected {due} columns, found {self.width}")
        names, row = [self.header[at] for at in positions], 1
        try:
            for part in self.parts(names):
                columns = [_field_column(part[name]) for name in names]
                if count := len(columns[0]):
                    yield Fields(self.source, np.arange(count) + row, columns, "row")
                row += count
        except (pa.ArrowException, OSError) as error:
            raise InputError(self.source, f"the table cannot be read: {error}") from None


def to_arrow(values: Any) -> pa.Array:
    """A list, array or series. A mixture of integers and text becomes text."""
    if hasattr(values, "to_arrow"):  # cuDF
        values = values.to_arrow()
    elif hasattr(values, "__cuda_array_interface__") or hasattr(values, "__torch_function__"):
        values = values.tolist()
    try:
        is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
        array = values if is_arrow else pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        array = pa.array([None if v is None or v != v else str(v) for v in values], pa.string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _frame_column(values: Any, reader: ArrowTables) -> Any:
    """Integers of cuDF or CuPy stay on the GPU, if the job runs there."""
    is_on_gpu = reader.backend.on_gpu and type(values).__module__.startswith(("cudf.", "cupy"))
    is_integers = is_on_gpu and values.ndim == 1 and values.dtype.kind == "i"
    if is_integers and not getattr(values, "has_nulls", False):
        return reader.backend.xp.asarray(values)
    return to_arrow(values)


def _index_levels(frame: Any) -> dict[str, Any]:
    """Those of a pandas or cuDF frame's index that have names."""
    names = getattr(getattr(frame, "index", None), "names", ())
    return {str(name): frame.index.get_level_values(name) for name in names if name is not None}


def open_frame(frame: Any, source: Path | str, reader: ArrowTables) -> TypedTable:
    if isinstance(frame, Mapping):
        columns = {str(name): values for name, values in frame.items()}
    elif hasattr(frame, "columns"):  # pandas, cuDF or Arrow
        names = list(getattr(frame, "column_names", frame.columns))
        if repeated := [name for at, name in enumerate(names) if name in names[:at]]:
            raise InputError(source, f"two columns are called {repeated[0]!r}")
        columns = {str(name): frame[name] for name in names}
    elif isinstance(frame, list | np.ndarray) and np.asarray(frame, object).shape[1:] == (2,):
        columns = dict(zip("12", np.asarray(frame, object).T, strict=True))
    else:
        cause = "expected a path, a data frame, a dict of columns or a list of pairs"
        raise InputError(source, cause)
    if single := [name for name, values in columns.items() if np.isscalar(values)]:
        raise InputError(source, f"expected a dict of columns, but {single[0]!r} is one value")
    count = len(columns)
    columns |= {k: level for k, level in _index_levels(frame).items() if k not in columns}

    def parts(names: list[str]) -> Iterator[Batch]:
        whole = {name: _frame_column(columns[name], reader) for name in names}
        if len(lengths := {len(column) for column in whole.values()}) > 1:
            raise InputError(source, f"the columns have different lengths: {sorted(lengths)}")
        for first in range(0, lengths.pop(), PARQUET_ROWS):
            yield {name: column[first : first + PARQUET_ROWS] for name, column in whole.items()}

    def head(names: list[str]) -> list[pa.Array]:
        by_place = (getattr(columns[name], "iloc", columns[name]) for name in names)
        listed = (c if hasattr(c, "__getitem__") else list(c) for c in by_place)
        return [to_arrow(column[:SAMPLE_ROWS]) for column in listed]

    return TypedTable(source, tuple(columns), parts, head, range(count, len(columns)))
