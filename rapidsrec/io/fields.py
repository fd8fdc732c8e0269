"""Columns of a table, converted with errors that name the row and the cause."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data.ids import Ids, Integers, on_host
from rapidsrec.errors import InputError, shorten
from rapidsrec.io.header import NUMBER
from rapidsrec.ops.backend import Array, to_host


def is_text(column: pa.Array) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view())


def _flags(column: pa.Array) -> np.ndarray:
    return pc.fill_null(column, False).to_numpy(zero_copy_only=False)


def _longest(column: pa.Array) -> int:
    return pc.max(pc.binary_length(column)).as_py()


def _first_failure(column: pa.Array, kind: pa.DataType) -> int:
    low, high = 0, len(column)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            column[low:middle].cast(kind)
            low = middle
        except pa.ArrowException:
            high = middle
    return low


@dataclass(frozen=True)
class Fields:
    """The wanted columns of some rows. A `name` is what an error calls a value."""

    source: Path | str
    lines: np.ndarray
    columns: list[pa.Array | Integers]
    unit: str = "line"

    def __len__(self) -> int:
        return len(self.lines)

    def refuse(self, faulty: Array, at: int, name: str, cause: str) -> None:
        if faulty.any():
            row = int(faulty.argmax())
            cause = f"{name} {shorten(self.columns[at][row].as_py())} {cause}"
            raise InputError(self.source, cause, int(self.lines[row]), self.unit)

    def _cast(self, at: int, kind: pa.DataType, name: str, cause: str) -> pa.Array:
        column: pa.Array = self.columns[at]
        try:
            return column.cast(kind)
        except pa.ArrowException:
            self.refuse(np.arange(len(self)) == _first_failure(column, kind), at, name, cause)
            raise

    def numbers(self, at: int, name: str) -> np.ndarray:
        """As finite float64."""
        column = self.columns[at]
        if isinstance(column, Integers):
            return to_host(column.values).astype(np.float64)
        if pa.types.is_integer(column.type):
            column = column.cast(pa.float64(), safe=False)
        else:
            column = self._cast(at, pa.float64(), name, "is not a number")
        values = column.to_numpy(zero_copy_only=False)
        self.refuse(~np.isfinite(values), at, name, "is not a number")
        return values

    def amounts(self, at: int, name: str) -> np.ndarray:
        """As float64 that is not negative."""
        values = self.numbers(at, name)
        self.refuse(values < 0, at, name, "is negative")
        return values

    def whole_numbers(self, at: int, name: str, highest: int) -> Array:
        """Text as int32 from 0 to `highest`, left where it is. A spreadsheet's `12.0` is 12."""
        column = self.columns[at]
        if isinstance(column, Integers):
            values = column.values
        elif pc.all(pc.ascii_is_decimal(column)).as_py() and _longest(column) < 10:
            values = column.cast(pa.int32()).to_numpy()
        else:
            values = self.amounts(at, name)
            grouped = _flags(pc.match_substring_regex(column, r"^[1-9]\d{0,2}\.\d{3}$"))
            cause = "is ambiguous: the point may group thousands. Write ids as plain digits"
            self.refuse(grouped, at, name, cause)
            self.refuse(values % 1 != 0, at, name, "is not a whole number")
        self.refuse(values > highest, at, name, f"is too large: the limit is {highest:,}")
        return values.astype(np.int32, copy=False)

    def host_ids(self, at: int, name: str) -> pa.Array:
        return on_host(self.ids(at, name))

    def ids(self, at: int, name: str) -> Ids:
        """As integers if they were stored as numbers, and otherwise as text."""
        column = self.columns[at]
        if isinstance(column, Integers):
            return column
        self.refuse(_flags(pc.is_null(column, nan_is_null=True)), at, name, "is empty")
        if pa.types.is_floating(column.type):
            return self._cast(at, pa.int64(), name, "is not a whole number")
        if pa.types.is_integer(column.type):
            return column if column.type == pa.uint64() else column.cast(pa.int64())
        column = self._cast(at, pa.large_string(), name, "is neither text nor an integer")
        self.refuse(pc.binary_length(column).to_numpy() == 0, at, name, "is empty")
        if self.unit == "line":
            broken = _flags(pc.match_substring(column, "\n"))
            self.refuse(broken, at, name, "runs over a line end: a quote is never closed")
        return column

    def times(self, at: int, name: str) -> np.ndarray:
        """Numbers as they are, and dates as seconds. A time with no zone is taken for UTC."""
        column = self.columns[at]
        if isinstance(column, Integers):
            return self.numbers(at, name)
        if is_text(column) and len(self) and not NUMBER.fullmatch(column[0].as_py() or ""):
            zoned = _flags(pc.match_substring_regex(column[:1], r":\d\d.*(Z|[+-]\d\d(:?\d\d)?)$"))
            cause = "is not a date like 2026-12-31 or 2026-12-31 23:59:00 (all zoned, or none)"
            column = self._cast(at, pa.timestamp("ns", "UTC" if zoned[0] else None), name, cause)
        if not (pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)):
            return self.numbers(at, name)
        self.refuse(_flags(pc.is_null(column)), at, name, "is empty")
        return column.to_numpy(zero_copy_only=False).astype("datetime64[ms]").astype(float) / 1000
