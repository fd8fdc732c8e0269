"""Delimited text as people save it, split into fields that remember their line numbers."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.errors import InputError

MAX_FILE_BYTES = 4 << 30
MAX_TITLE_ROWS = 20
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")
COMMENT = re.compile(r"[#%]+(\s|$)")  # unlike the id #tag, or a spreadsheet's #N/A

# What a column is called in errors, then other names that a header may give it.
Names = tuple[str, ...]
SOURCE: Names = ("source", "citing", "src", "from")
TARGET: Names = ("target", "cited", "dst", "to")

_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 200


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    if not path.exists():
        raise InputError(path, "no such file")
    if path.is_dir():
        raise InputError(path, "this is a folder, and a file is needed")
    if path.stat().st_size > limit:
        raise InputError(path, f"the file is over the limit of {limit >> 30} GiB")
    return path.read_bytes()


@dataclass(frozen=True)
class Rows:
    """The non-blank rows of a file."""

    path: Path
    fields: pa.Array  # a list of strings per row
    lines: np.ndarray
    header: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def error(self, row: int, cause: str) -> InputError:
        return InputError(self.path, cause, int(self.lines[row]))

    def head(self, count: int = MAX_TITLE_ROWS + 1) -> list[list[str]]:
        return self.fields[:count].to_pylist()

    def skip(self, count: int, say: Callable[[str], object]) -> "Rows":
        """Drop leading rows, of which the last is the header."""
        if count == 0:
            return self
        say(f"{self.path}: read up to line {self.lines[count - 1]} as a title or header")
        header = tuple(self.head(count)[-1])
        return replace(self, fields=self.fields[count:], lines=self.lines[count:], header=header)

    def _named_positions(self, wanted: tuple[Names, ...]) -> list[int] | None:
        """Where the header puts the wanted columns, if it names each one exactly once."""
        stems = list(map(name_stem, self.header))
        found = [[at for at, stem in enumerate(stems) if stem in names] for names in wanted]
        positions = [matches[0] for matches in found if len(matches) == 1]
        return positions if len(set(positions)) == len(wanted) else None

    def columns(self, *wanted: Names, hint: str = "") -> list[pa.Array]:
        """By name, among any other columns, if the header names them all. Otherwise in order."""
        named = self._named_positions(wanted)
        positions = named or list(range(len(wanted)))
        fewest, most = max(positions) + 1, len(self.header if named else wanted)
        widths = pc.list_value_length(self.fields).to_numpy()
        if (wrong := np.flatnonzero((widths < fewest) | (widths > most))).size:
            row, meaning = int(wrong[0]), self.header if named else [names[0] for names in wanted]
            expected = f"{most} field{'s' * (most > 1)} ({', '.join(meaning)})"
            found = f"{widths[row]}: {shorten(' '.join(self.fields[row].as_py()))}"
            raise self.error(row, f"expected {expected}, found {found}{hint}")
        return [pc.list_element(self.fields, position) for position in positions]

    def numbers(self, column: pa.Array, name: str) -> np.ndarray:
        """A column as finite float64."""
        try:
            values = pc.cast(column, pa.float64()).to_numpy()
            faulty = ~np.isfinite(values)
        except pa.ArrowInvalid:
            pattern = rf"^{NUMBER.pattern.replace('[.,]', '[.]')}$"
            faulty = ~pc.match_substring_regex(column, pattern).to_numpy(zero_copy_only=False)
        self.refuse(faulty, column, name, "is not a number")
        return values

    def whole_numbers(self, column: pa.Array, name: str, highest: int) -> np.ndarray:
        """A column as int32 from 0 to `highest`. A spreadsheet's `12.0` is 12."""
        values = self.numbers(column, name)
        self.refuse(values < 0, column, name, "is negative")
        self.refuse(values > highest, column, name, f"is too large: the limit is {highest:,}")
        if pc.any(pc.match_substring(column, ".")).as_py():
            grouped = pc.match_substring_regex(column, r"^[1-9]\d{0,2}\.\d{3}$")
            cause = "is ambiguous: the point may group thousands. Write ids as plain digits"
            self.refuse(grouped.to_numpy(zero_copy_only=False), column, name, cause)
        whole = values.astype(np.int32)
        self.refuse(whole != values, column, name, "is not a whole number")
        return whole

    def refuse(self, faulty: np.ndarray, column: pa.Array, name: str, cause: str) -> None:
        if faulty.any():
            row = int(faulty.argmax())
            raise self.error(row, f"{name} {shorten(column[row].as_py())} {cause}")


def name_stem(name: str) -> str:
    """`Author ID`, `author_id` and `Authors` all give `author`."""
    return re.sub(r"(?<=.)[ _-]?(id|s)$", "", name.casefold())


def shorten(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:40] + "...")


def title_rows(rows: Rows) -> int:
    """How many rows stand above a table of numbers.

    They end with the last row that is a comment or holds no number, so that a damaged first row
    such as `x 5` is reported, not skipped.
    """
    count, head = 0, rows.head()
    for index, fields in enumerate(head):
        numeric = [bool(NUMBER.fullmatch(field)) for field in fields]
        if all(numeric):
            return count
        if not any(numeric) or COMMENT.match(fields[0]):
            count = index + 1
    return count if count < len(head) else 0


def _separator(sample: list[str]) -> str | None:
    """The first separator that most sampled rows hold, or None for runs of white space."""
    common = (
        mark for mark in _SEPARATORS if 2 * sum(mark in line for line in sample) > len(sample)
    )
    return next(common, None)


def _split(lines: pa.Array, numbers: np.ndarray, path: Path, quoted: bool) -> pa.Array:
    separator = _separator(lines[-_SAMPLE_ROWS:].to_pylist())
    if separator is None and not quoted:
        return pc.ascii_split_whitespace(lines)
    if separator is None:
        lines = pc.replace_substring(lines, "\t", " ")
    if quoted:
        reader = csv.reader(lines.to_pylist(), delimiter=separator or " ", skipinitialspace=True)
        parsed: list[list[str]] = []
        try:
            for row in reader:
                if reader.line_num > len(parsed) + 1:
                    raise csv.Error
                parsed.append(row)
        except csv.Error:
            raise InputError(path, "a quote is never closed", int(numbers[len(parsed)])) from None
        fields = pa.array(parsed, pa.list_(pa.large_string()))
    else:
        fields = pc.split_pattern(lines, separator)
    return pa.ListArray.from_arrays(fields.offsets, pc.utf8_trim_whitespace(fields.values))


def split_rows(path: Path, content: bytes) -> Rows:
    """Split UTF-8 text on tabs, semicolons, bars, commas or spaces, whichever it uses."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(path, "this is not UTF-8 text; save it as UTF-8", line) from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").values
    # Trailing separators are a spreadsheet's empty cells. Leading ones shift the columns, so stay.
    lines = pc.utf8_ltrim(pc.utf8_rtrim(lines, _SEPARATORS + " \xa0\x1a"), " \xa0")
    kept = np.flatnonzero(pc.binary_length(lines).to_numpy())
    return Rows(path, _split(lines.take(kept), kept + 1, path, '"' in text), kept + 1)
