"""Columns of a table, converted with errors that name the row and the cause."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data.ids import Ids, Integers, joined, on_host
from rapidsrec.errors import InputError, shorten
from rapidsrec.ops.backend import Array, to_host
from rapidsrec.runtime.messages import warn

_NEVER_IDS = ["", "\\N", "#N/A", "N/A", "NULL", "<NA>"]
_NOT_AMONG_NUMBERS = ["NA", "NaN", "nan", "None", "null", "n/a", "-", "?"]
MISSING = _NEVER_IDS + _NOT_AMONG_NUMBERS
# How a spreadsheet, or pandas, prints an integer that a float cannot hold.
_PRINTED_FLOAT = r"^(\d(\.\d+)?[eE]\+(1[1-9]|[2-9]\d)|(9\d{15}|\d{17,})\.0)$"
_ROUNDED = "has been a float, and has lost digits, so ids may have merged. Export ids as text"
_SPACES = " '\xa0\u202f"
# A number under each decimal mark. The other mark, or a space, may group thousands.
_SPELLINGS = {
    mark: rf"^[+-]?(\d*|[1-9]\d{{0,2}}([{group}{_SPACES}]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?$"
    for mark, group in {".": ",", ",": "."}.items()
}


def is_text(column: pa.Array) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view())


def flags(column: pa.Array) -> np.ndarray:
    return pc.fill_null(column, False).to_numpy(zero_copy_only=False)


def matches(column: pa.Array, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(column, pattern))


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
    decimal: str | None = None  # the decimal mark, if the user gave it

    def __len__(self) -> int:
        return len(self.lines)

    @classmethod
    def joined(cls, parts: list["Fields"]) -> "Fields":
        columns = [joined(list(each)) for each in zip(*(p.columns for p in parts), strict=True)]
        return replace(parts[0], lines=np.concatenate([p.lines for p in parts]), columns=columns)

    def where(self, kept: np.ndarray) -> "Fields":
        if kept.all():
            return self
        return replace(self, lines=self.lines[kept], columns=[c.filter(kept) for c in self.columns])

    def without(self, skipped: np.ndarray, cause: str) -> "Fields":
        """Says how many rows are skipped because they have `cause`."""
        if skipped.all():
            raise InputError(self.source, f"every row has {cause}")
        if count := int(skipped.sum()):
            first = f"the first is {self.unit} {self.lines[skipped.argmax()]}"
            warn(f"{self.source}: skipped {count:,} of {len(self):,} rows with {cause}; {first}")
        return self.where(~skipped)

    def refuse(self, faulty: Array, at: int, name: str, cause: str) -> None:
        if faulty.any():
            row = int(faulty.argmax())
            cause = f"{name} {shorten(self.columns[at][row].as_py())} {cause}"
            raise InputError(self.source, cause, int(self.lines[row]), self.unit)

    def _cast(
        self, column: pa.Array, at: int, kind: pa.DataType, name: str, cause: str
    ) -> pa.Array:
        try:
            return column.cast(kind)
        except pa.ArrowException:
            self.refuse(np.arange(len(self)) == _first_failure(column, kind), at, name, cause)
            raise

    def _with_points(self, at: int, name: str) -> pa.Array:
        """Numbers such as 1.234,5 or 1,234.5 as 1234.5."""
        column, mark = self.columns[at], self.decimal
        has_comma = flags(pc.match_substring(column, ","))
        if mark != "," and not has_comma.any():
            return column
        fits = {each: matches(column, pattern) for each, pattern in _SPELLINGS.items()}
        if mark is None:
            if all(each.all() for each in fits.values()):
                cause = "could be read two ways: pass --decimal , or --decimal ."
                self.refuse(has_comma, at, name, cause)
            mark = max(fits, key=lambda each: fits[each].sum())
        self.refuse(~fits[mark], at, name, f"is not a number with the decimal mark {mark!r}")
        digits = pc.replace_substring_regex(column, rf"[^\d{mark}eE+-]", "")
        return pc.replace_substring(digits, mark, ".")

    def numbers(self, at: int, name: str) -> np.ndarray:
        """As finite float64."""
        column = self.columns[at]
        if isinstance(column, Integers):
            return to_host(column.values).astype(np.float64)
        if pa.types.is_integer(column.type):
            column = column.cast(pa.float64(), safe=False)
        else:
            column = self._with_points(at, name) if is_text(column) else column
            column = self._cast(column, at, pa.float64(), name, "is not a number")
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
            cause = "is ambiguous: the mark may group thousands. Write ids as plain digits"
            self.refuse(matches(column, r"^[1-9]\d{0,2}[.,]\d{3}$"), at, name, cause)
            values = self.amounts(at, name)
            self.refuse(values % 1 != 0, at, name, "is not a whole number")
        self.refuse(values > highest, at, name, f"is too large: the limit is {highest:,}")
        return values.astype(np.int32, copy=False)

    def lacks_id(self, at: int) -> np.ndarray:
        """Whether each cell is empty, or holds what an export writes for a missing value."""
        column = self.columns[at]
        if isinstance(column, Integers):
            return np.zeros(len(self), dtype=bool)
        lacks = flags(pc.is_null(column, nan_is_null=True))
        marks = pa.array(MISSING)
        if is_text(column) and pc.any(pc.is_in(column, marks.cast(column.type))).as_py():
            lacks = lacks | flags(pc.is_in(column, pa.array(_NEVER_IDS, column.type)))
            is_word = flags(pc.is_in(column, pa.array(_NOT_AMONG_NUMBERS, column.type)))
            if is_word.any() and (lacks | is_word | matches(column, r"\d")).all():
                lacks |= is_word
        return lacks

    def host_ids(self, at: int, name: str) -> pa.Array:
        return on_host(self.ids(at, name))

    def ids(self, at: int, name: str) -> Ids:
        """As integers if they were stored as numbers, and otherwise as text."""
        column = self.columns[at]
        if isinstance(column, Integers):
            return column
        self.refuse(flags(pc.is_null(column, nan_is_null=True)), at, name, "is empty")
        if pa.types.is_floating(column.type):
            values = column.to_numpy()
            self.refuse(
                abs(values) >= 2.0 ** (np.finfo(values.dtype).nmant + 1), at, name, _ROUNDED
            )
            return self._cast(column, at, pa.int64(), name, "is not a whole number")
        if pa.types.is_integer(column.type):
            return column if column.type == pa.uint64() else column.cast(pa.int64())
        column = self._cast(column, at, pa.large_string(), name, "is neither text nor an integer")
        self.refuse(pc.binary_length(column).to_numpy() == 0, at, name, "is empty")
        cells = (column.buffers()[2] or pa.py_buffer(b"")).to_pybytes()  # quick to search as one
        if b"+" in cells or b".0" in cells:
            self.refuse(matches(column, _PRINTED_FLOAT), at, name, _ROUNDED)
        if self.unit == "line" and b"\n" in cells:
            broken = flags(pc.match_substring(column, "\n"))
            self.refuse(broken, at, name, "runs over a line end: a quote is never closed")
        return column
