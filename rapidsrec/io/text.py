"""Delimited text as people save it, in chunks of rows that remember their line numbers."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.errors import InputError
from rapidsrec.io.compression import check_size, opened

CHUNK_CHARACTERS = 1 << 24  # also the longest row
HEAD_CHARACTERS = 1 << 18
SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 200
_DOUBLE_COLONS = re.compile(r"[\w-]+::[\w-]+(::|$)|\d+::.*::")  # as MovieLens has them
_MEND = "Name its encoding, as in --encoding cp1252 or --encoding utf-16"


class Chunk(NamedTuple):
    text: bytes  # whole rows of UTF-8, each ending in a newline
    first_line: int


@contextmanager
def _naming_the_option(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(path, f"the text cannot be decoded: {error}. {_MEND}") from None


def read_chunks(path: Path, limit: float, encoding: str) -> Iterator[Chunk]:
    """The first chunk is short: the separator and the header are told from it."""
    line, total, size = 1, 0, HEAD_CHARACTERS
    with opened(path, limit) as binary, _naming_the_option(path):
        file = io.TextIOWrapper(binary, encoding, "surrogateescape")
        while text := file.read(size):
            rest, room, open_quote = [text], CHUNK_CHARACTERS, text.count('"') % 2
            while room > 0 and (open_quote or not rest[-1].endswith("\n")) and rest[-1]:
                rest.append(file.readline(CHUNK_CHARACTERS))
                room, open_quote = room - len(rest[-1]), open_quote ^ rest[-1].count('"') % 2
            text = "".join(rest)
            if rest[-1] and not text.endswith("\n"):
                cause = f"the row is over the limit of {CHUNK_CHARACTERS:,} characters"
                raise InputError(path, cause, line + text.count("\n"))
            try:
                encoded = (text.removesuffix("\n") + "\n").replace("\0", "\ud800").encode()
            except UnicodeEncodeError as error:  # a byte that was not text, or a null
                line += text.count("\n", 0, error.start)
                raise InputError(path, f"this is not {encoding} text. {_MEND}", line) from None
            encoded = encoded if text.isascii() else encoded.replace(codecs.BOM_UTF8, b"")
            check_size(path, total := total + len(text), limit)
            yield Chunk(encoded, line)
            line, size = line + encoded.count(b"\n"), CHUNK_CHARACTERS


@dataclass(frozen=True)
class Rows:
    """The non-blank rows of a chunk."""

    fields: pa.Array  # a list of strings per row
    lines: np.ndarray
    separator: str  # a space stands for any run of white space

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def widths(self) -> np.ndarray:
        """Without the empty cells that end a spreadsheet's rows."""
        starts, sizes = self.fields.offsets.to_numpy(), pc.binary_length(self.fields.values)
        filled = np.append(0, np.flatnonzero(sizes.to_numpy()) + 1)
        return np.maximum(filled[np.searchsorted(filled, starts[1:], "right") - 1] - starts[:-1], 0)


def _separator(sample: list[str]) -> str:
    """Of those that most rows hold: a tab, or else the steadiest, or else the most frequent."""
    lines = re.sub(r'"[^"]*"', '""', "\n".join(sample)).split("\n")
    if 2 * sum(bool(_DOUBLE_COLONS.match(line)) for line in lines) > len(lines):
        return "::"

    def common(rows: list[str]) -> list[str]:
        return [mark for mark in SEPARATORS if 2 * sum(mark in row for row in rows) > len(rows)]

    def merit(mark: str) -> tuple[bool, int, int]:
        ((count, rows),) = Counter(line.count(mark) for line in lines).most_common(1)
        return mark == "\t", rows, count

    trimmed = [line.rstrip(SEPARATORS + " ") for line in lines]
    one_column = not common(trimmed) and not any(" " in line for line in trimmed)
    return max(common(lines if one_column else trimmed), key=merit, default=" ")


def _split_quoted(
    path: Path | str, lines: list[str], numbers: np.ndarray, separator: str
) -> tuple[pa.Array, np.ndarray]:
    """A quoted field may span lines. Quotes that enclose only part of a field belong to it."""
    ended = (line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    rows, starts = [], []
    while (start := reader.line_num) < len(lines):
        try:
            rows.append(next(reader))
        except csv.Error:
            if reader.line_num > start + 1 or lines[start].count('"') % 2:
                raise InputError(path, "a quote is never closed", int(numbers[start])) from None
            rows.append(
                [re.sub(r'^\s*"([^"]*)"\s*$', r"\1", f) for f in lines[start].split(separator)]
            )
        starts.append(start)
    return pa.array(rows, pa.list_(pa.large_string())), numbers[starts]


def split_rows(path: Path | str, chunk: Chunk, separator: str | None = None) -> Rows:
    """Split on the separator: by default, the one that the chunk seems to use."""
    lines = pc.split_pattern(pa.array([chunk.text], pa.large_string()), "\n").values
    lines = pc.utf8_trim(lines, " \xa0\x1a")
    if b" {" in chunk.text:  # NetworkX ends each edge with a dict
        lines = pc.replace_substring_regex(lines, r"^(\S+ \S+) \{('.*)?\}$", r"\1")
    filled = pc.binary_length(pc.utf8_rtrim(lines, SEPARATORS + " \xa0")).to_numpy()
    lines, numbers = lines.filter(filled > 0), np.flatnonzero(filled) + chunk.first_line
    separator = separator or _separator(lines[-_SAMPLE_ROWS:].to_pylist())
    lines = pc.utf8_rtrim(lines, SEPARATORS + " ") if separator == " " else lines
    if b'"' in chunk.text and len(separator) == 1:
        lines = pc.replace_substring(lines, "\t", " ") if separator == " " else lines
        fields, numbers = _split_quoted(path, lines.to_pylist(), numbers, separator)
    elif separator == " ":
        return Rows(pc.ascii_split_whitespace(lines), numbers, separator)
    else:
        fields = pc.split_pattern(lines, separator)
    trimmed = pa.ListArray.from_arrays(fields.offsets, pc.utf8_trim_whitespace(fields.values))
    return Rows(trimmed, numbers, separator)
