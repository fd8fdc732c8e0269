"""A table in delimited text, read a batch of rows at a time."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data.ids import TEXT, Integers
from rapidsrec.engines.tables import ArrowTables
from rapidsrec.errors import InputError, shorten
from rapidsrec.io import text
from rapidsrec.io.columns import SAMPLE_ROWS, Sample
from rapidsrec.io.fields import Fields, flags
from rapidsrec.io.header import column_names
from rapidsrec.runtime.messages import warn

POWERS_OF_TEN = 10 ** np.arange(1, 19)
_SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}


class TextTable:
    """`leading` counts the rows above the data, given the first rows. It can be read once.

    Without `spaces`, a space separates no fields.
    """

    indices = ()

    def __init__(
        self,
        path: Path,
        chunks: Iterator[text.Chunk],
        reader: ArrowTables,
        leading: Callable[[Sample], int],
        spaces: bool = True,
    ) -> None:
        self.source: Path | str = path
        self.header: tuple[str, ...] = ()
        self.sample: Sample = []
        self.reader, self._chunks = reader, chunks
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
        top = zip(rows.fields[:SAMPLE_ROWS].to_pylist(), rows.widths, strict=False)
        sample, self.separator = [row[: max(width, 1)] for row, width in top], rows.separator
        self.sample = sample[(count := leading(sample)) :]
        if count:
            self.skipped_lines = int(rows.lines[count - 1])
            self.header = column_names(sample[count - 1], self.sample)
        if count < len(rows):
            self.width, line = len(sample[count]), int(rows.lines[count])
            if self.separator != " ":  # the first row may end in empty cells
                self.width = max(self.width, min(len(self.header), len(rows.fields[count])))
            body = chunk.text.split(b"\n", line - chunk.first_line)[-1]
            body += b"".join(more.text for more in itertools.islice(self._chunks, 1))
            self._chunks = itertools.chain([text.Chunk(body, line)], self._chunks)

    def assumptions(self) -> str:
        top = "no header"
        if self.skipped_lines:
            top = f"read up to line {self.skipped_lines} as a title or header"
        name = _SEPARATOR_NAMES.get(self.separator, repr(self.separator))
        return f"{top}; fields separated by {name}"

    def rows(self) -> Iterator[text.Rows]:
        return (text.split_rows(self.source, chunk, self.separator) for chunk in self._chunks)

    def _integers(self, body: bytes, mark: str, lines: int) -> list[Integers] | None:
        """Columns of plain digits. An id such as `007` is not that, and must stay text."""
        if body.translate(None, f"0123456789\n{mark}".encode()):
            return None
        columns, xp = self.reader.split_integers(body, mark, self.width), self.reader.backend.xp
        if columns is None or len(columns[0]) != lines:
            return None
        # A leading zero, or a number that overflowed, leaves fewer digits than the text has.
        powers = xp.asarray(POWERS_OF_TEN)
        digits = sum(xp.searchsorted(powers, each, side="right").sum() + lines for each in columns)
        if int(digits) != len(body) - lines * self.width:
            return None
        return [Integers(column, TEXT) for column in columns]

    def _regular(self, chunk: text.Chunk) -> list[pa.Array] | list[Integers] | None:
        """The engine's reading of a chunk that has full rows and nothing to tidy."""
        body, width, mark = chunk.text, self.width, self.separator
        if len(mark) > 1:  # the engines take one character
            body, mark = body.replace(mark.encode(), b"\t"), "\t"
        lines, marks = body.count(b"\n"), body.count(mark.encode())
        if marks != lines * (width - 1) or b'"' in body or b"\x1a" in body:
            return None
        if mark == " " and any(other.encode() in body for other in text.SEPARATORS):
            return None
        if integers := self._integers(body, mark, lines):
            return integers
        columns = self.reader.split_text(body, mark, width)
        if columns is None or len(columns[0]) != lines or any(c.null_count for c in columns):
            return None
        if mark != " " or not body.isascii():
            columns = [pc.utf8_trim_whitespace(column) for column in columns]
        return columns if all(pc.min(pc.binary_length(c)).as_py() for c in columns) else None

    def _without_headers(self, fields: Fields, positions: list[int]) -> Fields:
        """Files that were joined end to end repeat their header."""
        names = [self.header[at] for at in positions if at < len(self.header)]
        if len(names) < len(positions) or isinstance(fields.columns[0], Integers):
            return fields
        if not pc.any(pc.equal(fields.columns[0], names[0])).as_py():
            return fields
        pairs = zip(fields.columns, names, strict=True)
        is_header = np.logical_and.reduce([flags(pc.equal(*pair)) for pair in pairs])
        if count := int(is_header.sum()):
            first = fields.lines[is_header.argmax()]
            warn(f"{self.source}: skipped the header again on line {first} ({count:,} in all)")
        return fields.where(~is_header)

    def batches(
        self,
        positions: list[int],
        meaning: Sequence[str],
        exact: bool = False,
        hint: str = "",
        optional: int = 0,
    ) -> Iterator[Fields]:
        """A row may have no more fields than `meaning` if `exact`, or else than the first rows.

        It may end before the last `optional` of the `positions`.
        """
        fewest, most = max(positions[: len(positions) - optional]) + 1, len(meaning)
        if not exact and self.separator == " ":
            fewest = most = max(self.width, fewest)
        elif not exact:
            most = max(len(self.header), self.width, fewest) if self.header else 1 << 30
        for chunk in self._chunks:
            columns = (
                self._regular(chunk)
                if max(fewest, max(positions) + 1) <= self.width <= most
                else None
            )
            if columns:
                lines = np.arange(len(columns[0])) + chunk.first_line
                fields = Fields(self.source, lines, [columns[at] for at in positions])
            else:
                rows = text.split_rows(self.source, chunk, self.separator)
                is_short = pc.list_value_length(rows.fields).to_numpy() < fewest
                for row in np.flatnonzero(is_short | (rows.widths > most))[:1]:
                    due = fewest if is_short[row] and not exact else most
                    found = f"{rows.widths[row]}: {shorten(' '.join(rows.fields[row].as_py()))}"
                    cause = f"expected {due} field{'s' * (due > 1)} ({', '.join(meaning[:8])})"
                    raise InputError(self.source, f"{cause}, found {found}{hint}", rows.lines[row])
                padded = pc.list_slice(rows.fields, 0, max(positions) + 1, 1, True)
                columns = [pc.fill_null(pc.list_element(padded, at), "") for at in positions]
                fields = Fields(self.source, rows.lines, columns)
            if fields := self._without_headers(fields, positions):
                yield fields
