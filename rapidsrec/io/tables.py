"""Open any table, in a file or in memory, and read the columns that are wanted."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from rapidsrec.engines.tables import ArrowTables
from rapidsrec.errors import InputError, shorten
from rapidsrec.io import formats, text
from rapidsrec.io.columns import Column, Sample, find_columns, named_columns
from rapidsrec.io.compression import MAX_FILE_BYTES, check_file
from rapidsrec.io.fields import Fields
from rapidsrec.io.header import rows_above_ids
from rapidsrec.io.layout import Dialect
from rapidsrec.io.matrices import MATRIX_SUFFIXES
from rapidsrec.io.text_table import TextTable
from rapidsrec.io.typed_table import TypedTable, open_frame
from rapidsrec.ops.memory import free_host_bytes, require

HELD_PER_BYTE = 3  # at the least, for the ids and the graph that is built from them
_JSON = re.compile(rb'\s*\[?\s*\{\s*"')

Table = TextTable | TypedTable


def has_suffix(path: Path, suffixes: set[str]) -> bool:
    """Before that of its compression, if any."""
    return bool(suffixes & {suffix.lower() for suffix in path.suffixes[-2:]})


def check_dialect(dialect: Dialect, *sources: Any) -> None:
    """Refuse options for text files if none of `sources`, or of their named parts, is one."""
    each = (v for s in sources for v in (s.values() if isinstance(s, dict) else [s]))
    paths = [Path(source) for source in each if isinstance(source, str | Path)]
    binary = formats.PARQUET | formats.FEATHER | MATRIX_SUFFIXES
    if all(has_suffix(path, binary) for path in paths):
        dialect.refuse(("header", "encoding"), "no input is a text file")


def _chunks(path: Path, dialect: Dialect, limit: float) -> Iterator[text.Chunk]:
    if limit <= MAX_FILE_BYTES:  # the rows are held, rather than streamed
        check_file(path, limit)
        needs = {f"reading {path}: use fewer rows": HELD_PER_BYTE * path.stat().st_size}
        require(needs, free_host_bytes(), "host")
    return text.read_chunks(path, limit, dialect.encoding or "utf-8")


def open_text(
    path: Path,
    reader: ArrowTables,
    leading: Callable[[Sample], int],
    dialect: Dialect,
    limit: float = MAX_FILE_BYTES,
) -> TextTable:
    return TextTable(path, _chunks(path, dialect, limit), reader, leading)


def open_table(
    source: Any,
    label: str,
    reader: ArrowTables,
    dialect: Dialect = Dialect(),
    wanted: Sequence[Column] = (),
    limit: float = MAX_FILE_BYTES,
    spaces: bool = True,
) -> Table:
    """A table of any ids. `label` is what errors call a table that is in memory."""
    if not isinstance(source, str | Path):
        return open_frame(source, label, reader)
    path, leading = Path(source), partial(rows_above_ids, header=dialect.header, wanted=wanted)
    try:
        if path.is_dir() and formats.has_parquet_parts(path):
            return formats.open_parquet_folder(path, reader)
        if has_suffix(path, formats.PARQUET):
            return formats.open_parquet(path, reader)
        if has_suffix(path, formats.FEATHER):
            return formats.open_feather(path, reader)
    except (pa.ArrowException, OSError) as error:
        raise InputError(path, f"the table cannot be read: {error}") from None
    if has_suffix(path, formats.WORKBOOK):
        return TextTable(path, iter([formats.workbook_text(path)]), reader, leading, spaces=False)
    chunks = _chunks(path, dialect, limit)
    first = next(chunks, text.Chunk(b"", 1))
    chunks = itertools.chain([first], chunks)
    if first.text.startswith(b"%%MatrixMarket"):
        return formats.open_matrix_market(path, b"".join(c.text for c in chunks), reader)
    if _JSON.match(first.text):
        return formats.open_json(path, b"".join(c.text for c in chunks), reader)
    return TextTable(path, chunks, reader, leading, spaces)


def read_columns(
    table: Table,
    wanted: Sequence[Column],
    log: Callable[[str], object],
    *,
    decimal: str | None = None,
    extra: bool = True,
    is_strict: bool = False,
    hint: str = "",
) -> Iterator[Fields]:
    """The wanted columns. Without `extra`, others are refused unless a header names ours."""
    names, empty = [column.role for column in wanted], True
    if table.width:
        positions = find_columns(table, wanted, is_exact=not extra, is_strict=is_strict)
        is_named = len(named_columns(table, wanted)) == len(wanted)
        titles = dict(
            enumerate(table.header if is_named or len(table.header) == table.width else ())
        )
        if extra or table.header:
            places = (
                shorten(titles[at]) if at in titles else f"column {at + 1}" for at in positions
            )
            taken = ", ".join(f"{name} is {at}" for name, at in zip(names, places, strict=True))
            unused = "; the other columns are not used" * (table.width > len(wanted))
            log(f"{table.source}: {table.assumptions()}; {taken}{unused}")
        meaning = table.header if is_named and table.header else names
        optional = sum(column.is_optional for column in wanted)
        for fields in table.batches(positions, meaning, not extra, hint, optional):
            empty = False
            yield replace(fields, decimal=decimal)
    if empty:
        kind = "file" if isinstance(table.source, Path) else "table"
        raise InputError(table.source, f"the {kind} is empty")
