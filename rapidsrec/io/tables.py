"""Tables in text, in Parquet or in memory, read a batch of rows at a time."""

import io
import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from rapidsrec.data.ids import TEXT, Integers
from rapidsrec.engines.tables import PARQUET_ROWS, ArrowTables, Batch
from rapidsrec.errors import InputError, shorten
from rapidsrec.io import text
from rapidsrec.io.fields import Fields
from rapidsrec.io.header import COMMENT, Column, Sample, find_columns, rows_above_ids
from rapidsrec.ops.memory import free_host_bytes, require

SAMPLE_ROWS = 1000
POWERS_OF_TEN = 10 ** np.arange(1, 19)
HELD_PER_BYTE = 3  # at the least, for the ids and the graph that is built from them
_SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}


class TextTable:
    """`leading` counts the rows above the data, given the first rows. It can be read once.

    Without `spaces`, a space separates no fields.
    """

    def __init__(
        self,
        path: Path,
        reader: ArrowTables,
        leading: Callable[[Sample], int],
        limit: float = text.MAX_FILE_BYTES,
        spaces: bool = True,
    ) -> None:
        self.source, self.reader, self._chunks = path, reader, text.read_chunks(path, limit)
        if limit <= text.MAX_FILE_BYTES:  # the rows are held, rather than streamed
            text.check_file(path, limit)
            needs = {f"reading {path}: use fewer rows": HELD_PER_BYTE * path.stat().st_size}
            require(needs, free_host_bytes(), "host")
        self.header: tuple[str, ...] = ()
        self.width, self.skipped_lines, self.separator = 0, 0, " "
        for chunk in self._chunks:
            if rows := text.split_rows(path, chunk):
                if rows.separator == " " and not spaces:
                    rows = text.split_rows(path, chunk, "\t")
                self._read_top(chunk, rows, leading)
                break

    def _read_top(
        self, chunk: text.Chunk, rows: text.Rows, leading: Callable[[Sample], int]
    ) -> None:
        sample, self.separator = rows.fields[:SAMPLE_ROWS].to_pylist(), rows.separator
        count = leading(sample)
        if count:
            self.skipped_lines = int(rows.lines[count - 1])
            names = sample[count - 1]
            self.header = tuple(names[1:] if COMMENT.fullmatch(names[0]) else names)
        if count < len(rows):
            self.width, line = len(sample[count]), int(rows.lines[count])
            body = chunk.text.split(b"\n", line - chunk.first_line)[-1]
            body += b"".join(more.text for more in itertools.islice(self._chunks, 1))
            self._chunks = itertools.chain([text.Chunk(body, line)], self._chunks)

    def assumptions(self) -> str:
        top = "no header"
        if self.skipped_lines:
            top = f"read up to line {self.skipped_lines} as a title or header"
        return f"{top}; fields separated by {_SEPARATOR_NAMES[self.separator]}"

    def rows(self) -> Iterator[text.Rows]:
        return (text.split_rows(self.source, chunk, self.separator) for chunk in self._chunks)

    def _integers(self, body: bytes, lines: int) -> list[Integers] | None:
        """Columns of plain digits. An id such as `007` is not that, and must stay text."""
        if body.translate(None, f"0123456789\n{self.separator}".encode()):
            return None
        columns, xp = (
            self.reader.split_integers(body, self.separator, self.width),
            self.reader.backend.xp,
        )
        if columns is None or len(columns[0]) != lines:
            return None
        # A leading zero, or a number that overflowed, leaves fewer digits than the text has.
        powers = xp.asarray(POWERS_OF_TEN)
        digits = sum(
            xp.searchsorted(powers, column, side="right").sum() + lines for column in columns
        )
        if int(digits) != len(body) - lines * self.width:
            return None
        return [Integers(column, TEXT) for column in columns]

    def _regular(self, chunk: text.Chunk) -> list[pa.Array] | list[Integers] | None:
        """The engine's reading of a chunk that has full rows and nothing to tidy."""
        body, width = chunk.text, self.width
        lines, marks = body.count(b"\n"), body.count(self.separator.encode())
        if marks != lines * (width - 1) or b'"' in body or b"\x1a" in body:
            return None
        if self.separator == " " and any(mark.encode() in body for mark in text.SEPARATORS):
            return None
        if integers := self._integers(body, lines):
            return integers
        columns = self.reader.split_text(body, self.separator, width)
        if columns is None or len(columns[0]) != lines or any(c.null_count for c in columns):
            return None
        if self.separator != " " or not body.isascii():
            columns = [pc.utf8_trim_whitespace(column) for column in columns]
        return columns if all(pc.min(pc.binary_length(c)).as_py() for c in columns) else None

    def batches(
        self, positions: list[int], meaning: Sequence[str], exact: bool = False, hint: str = ""
    ) -> Iterator[Fields]:
        """A row may have no more fields than `meaning` if `exact`, or else than the first rows."""
        fewest, most = max(positions) + 1, len(meaning)
        if not exact and self.separator == " ":
            fewest = most = max(self.width, fewest)
        elif not exact:
            most = max(len(self.header), self.width, fewest) if self.header else 1 << 30
        for chunk in self._chunks:
            columns = self._regular(chunk) if fewest <= self.width <= most else None
            if columns:
                lines = np.arange(len(columns[0])) + chunk.first_line
                yield Fields(self.source, lines, [columns[at] for at in positions])
            elif rows := text.split_rows(self.source, chunk, self.separator):
                widths = pc.list_value_length(rows.fields).to_numpy()
                for row in np.flatnonzero((widths < fewest) | (widths > most))[:1]:
                    due = most if exact or widths[row] > most else fewest
                    found = f"{widths[row]}: {shorten(' '.join(rows.fields[row].as_py()))}"
                    cause = f"expected {due} field{'s' * (due > 1)} ({', '.join(meaning[:8])})"
                    raise InputError(self.source, f"{cause}, found {found}{hint}", rows.lines[row])
                columns = [pc.list_element(rows.fields, at) for at in positions]
                yield Fields(self.source, rows.lines, columns)


def _field_column(column: Any) -> pa.Array | Integers:
    """From an Arrow array, or from integers on the device."""
    if not isinstance(column, pa.Array):
        return Integers(column.astype(np.int64, copy=False), pa.int64())
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


class ColumnTable:
    """A table whose columns have names and types. `parts` reads the columns that it is given."""

    def __init__(
        self, source: Path | str, names: list[str], parts: Callable[[list[str]], Iterator[Batch]]
    ) -> None:
        self.source, self.header, self.width, self._parts = source, tuple(names), len(names), parts

    def assumptions(self) -> str:
        return f"{self.width} column{'s' * (self.width != 1)}"

    def batches(
        self, positions: list[int], meaning: Sequence[str], exact: bool = False, hint: str = ""
    ) -> Iterator[Fields]:
        if max(positions) >= self.width:
            raise InputError(
                self.source, f"expected {max(positions) + 1} columns, found {self.width}"
            )
        names, row = [self.header[at] for at in positions], 1
        try:
            for part in self._parts(names):
                columns = [_field_column(part[name]) for name in names]
                if count := len(columns[0]):
                    yield Fields(self.source, np.arange(count) + row, columns, "row")
                row += count
        except (pa.ArrowException, OSError) as error:
            raise InputError(self.source, f"the table cannot be read: {error}") from None


Table = TextTable | ColumnTable


def _open_parquet(path: Path, reader: ArrowTables) -> ColumnTable:
    text.check_file(path, np.inf)
    packed = path.suffix.lower() in text.DECOMPRESSORS
    source = io.BytesIO(text.read_bytes(path)) if packed else str(path)
    try:
        names = parquet.read_schema(source).names
    except (pa.ArrowException, OSError) as error:
        raise InputError(path, f"this is not a Parquet file: {error}") from None
    return ColumnTable(path, names, lambda wanted: reader.read_parquet(source, wanted))


def to_arrow(values: Any) -> pa.Array:
    """A list, array or series. A mixture of integers and text becomes text."""
    if hasattr(values, "to_arrow"):  # cuDF
        values = values.to_arrow()
    elif hasattr(values, "__cuda_array_interface__") or hasattr(values, "__torch_function__"):
        values = values.tolist()
    try:
        array = (
            values if isinstance(values, pa.ChunkedArray) else pa.array(values, from_pandas=True)
        )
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


def _open_frame(frame: Any, label: str, reader: ArrowTables) -> ColumnTable:
    if isinstance(frame, dict):
        columns = {str(name): values for name, values in frame.items()}
    elif hasattr(frame, "columns"):  # pandas, cuDF or Arrow
        names = getattr(frame, "column_names", frame.columns)
        columns = {str(name): frame[name] for name in names}
    elif isinstance(frame, list | np.ndarray) and np.asarray(frame, object).shape[1:] == (2,):
        columns = dict(zip("12", np.asarray(frame, object).T, strict=True))
    else:
        raise InputError(
            label, "expected a path, a data frame, a dict of columns or a list of pairs"
        )

    def parts(names: list[str]) -> Iterator[Batch]:
        whole = {name: _frame_column(columns[name], reader) for name in names}
        if len(lengths := {len(column) for column in whole.values()}) > 1:
            raise InputError(label, f"the columns have different lengths: {sorted(lengths)}")
        for first in range(0, lengths.pop(), PARQUET_ROWS):
            yield {name: column[first : first + PARQUET_ROWS] for name, column in whole.items()}

    return ColumnTable(label, list(columns), parts)


def open_table(
    source: Any,
    label: str,
    reader: ArrowTables,
    header: bool | None = None,
    wanted: Sequence[Column] = (),
    limit: float = text.MAX_FILE_BYTES,
    spaces: bool = True,
) -> Table:
    """A table of any ids. `label` is what errors call a table that is in memory."""
    if not isinstance(source, str | Path):
        return _open_frame(source, label, reader)
    path = Path(source)
    if {".parquet", ".pq"} & {suffix.lower() for suffix in path.suffixes[-2:]}:
        return _open_parquet(path, reader)
    return TextTable(path, reader, lambda top: rows_above_ids(top, header, wanted), limit, spaces)


def read_columns(
    table: Table,
    wanted: Sequence[Column],
    log: Callable[[str], object],
    *,
    extra: bool = True,
    hint: str = "",
) -> Iterator[Fields]:
    """The wanted columns. Without `extra`, others are refused unless a header names ours."""
    names = [column.names[0] for column in wanted]
    empty = True
    if table.width:
        width = max(table.width, len(table.header))
        positions, named = find_columns(table.source, table.header, width, wanted)
        titled = named or len(table.header) == table.width
        if isinstance(table.source, Path) and (extra or table.header):
            places = (
                shorten(table.header[at])
                if titled and at < len(table.header)
                else f"column {at + 1}"
                for at in positions
            )
            taken = ", ".join(f"{name} is {at}" for name, at in zip(names, places, strict=True))
            log(f"{table.source}: {table.assumptions()}; {taken}")
        meaning = table.header if named and table.header else names
        for fields in table.batches(positions, meaning, not extra, hint):
            empty = False
            yield fields
    if empty:
        raise InputError(
            table.source, f"the {'file' if isinstance(table.source, Path) else 'table'} is empty"
        )
