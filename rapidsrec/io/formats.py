"""Files that are not delimited text, each read by its own library."""

import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from rapidsrec.engines.tables import PARQUET_ROWS, ArrowTables, Batch
from rapidsrec.errors import InputError
from rapidsrec.io import text
from rapidsrec.io.columns import SAMPLE_ROWS
from rapidsrec.io.compression import DECOMPRESSORS, check_file, read_bytes
from rapidsrec.io.typed_table import TypedTable, as_text, open_frame

PARQUET = {".parquet", ".pq"}
FEATHER = {".feather", ".arrow", ".ipc"}
WORKBOOK = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
MAX_WORKBOOK_BYTES = 256 << 20


def _saved_index(schema: pa.Schema) -> list[int]:
    levels = (schema.pandas_metadata or {}).get("index_columns", [])
    return [at for at, name in enumerate(schema.names) if name in levels]


def open_parquet(path: Path, reader: ArrowTables) -> TypedTable:
    check_file(path, np.inf)
    packed = path.suffix.lower() in DECOMPRESSORS
    source = io.BytesIO(read_bytes(path)) if packed else str(path)
    schema = parquet.read_schema(source)

    def head(names: list[str]) -> list[pa.Array]:
        first = next(parquet.ParquetFile(source).iter_batches(SAMPLE_ROWS, columns=names), None)
        return [] if first is None else [first[name] for name in names]

    def parts(names: list[str]) -> Iterator[Batch]:
        return reader.read_parquet(source, names)

    return TypedTable(path, tuple(schema.names), parts, head, _saved_index(schema))


def has_parquet_parts(folder: Path) -> bool:
    patterns = (f"{depth}*{suffix}" for depth in ("", "*=*/**/") for suffix in PARQUET)
    return any(next(folder.glob(pattern), None) for pattern in patterns)


def open_parquet_folder(folder: Path, reader: ArrowTables) -> TypedTable:
    """As Spark, Dask and Arrow write them. A folder called `name=value` gives a column."""
    from pyarrow import dataset

    whole = dataset.dataset(folder, format="parquet", partitioning="hive")

    def parts(names: list[str]) -> Iterator[Batch]:
        for part in whole.get_fragments():
            own = part.physical_schema.names
            if lacking := {*names} - {*own, *dataset.get_partition_keys(part.partition_expression)}:
                raise InputError(part.path, f"it lacks the first part's column {min(lacking)!r}")
            if set(names) <= set(own):
                yield from reader.read_parquet(part.path, names)
                continue
            for batch in part.to_batches(whole.schema, names, batch_size=PARQUET_ROWS):
                yield {name: batch[name] for name in names}

    def head(names: list[str]) -> list[pa.Array]:
        return whole.head(SAMPLE_ROWS, columns=names).columns

    return TypedTable(folder, tuple(whole.schema.names), parts, head, _saved_index(whole.schema))


def open_feather(path: Path, reader: ArrowTables) -> TypedTable:
    """Arrow's file format, or its stream format."""
    content = read_bytes(path)
    table = (pa.ipc.open_file if content.startswith(b"ARROW1") else pa.ipc.open_stream)(content)
    opened = open_frame(table.read_all(), path, reader)
    opened.indices = _saved_index(table.schema)
    return opened


def _json_records(path: Path, content: bytes) -> list[Any]:
    is_array = content.lstrip().startswith(b"[")
    records = []
    for number, line in enumerate([content] if is_array else content.split(b"\n")):
        try:
            records += [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise InputError(
                path, f"this is not JSON: {error.msg}", number + error.lineno
            ) from None
    return records[0] if is_array else records


def open_json(path: Path, content: bytes, reader: ArrowTables) -> TypedTable:
    """An object on each line, or an array of objects."""
    from pyarrow import json as arrow_json

    try:
        table = arrow_json.read_json(pa.BufferReader(content))
    except pa.ArrowInvalid:  # Arrow reads no array or key of mixed types, and names no line
        records = _json_records(path, content)
        if not all(isinstance(record, dict) for record in records):
            raise InputError(path, "expected a JSON object for each row") from None
        names = {name: None for record in records for name in record}
        return open_frame({k: [row.get(k) for row in records] for k in names}, path, reader)
    return open_frame(table, path, reader)


def open_matrix_market(path: Path, content: bytes, reader: ArrowTables) -> TypedTable:
    """Rows, columns and values. Ids count from 1, as they are written."""
    import scipy.io
    import scipy.sparse

    try:
        if scipy.io.mminfo(io.BytesIO(content))[2] > len(content):
            raise ValueError("it has fewer entries than its header says")
        matrix = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(content), spmatrix=False))
    except (ValueError, OverflowError) as error:
        raise InputError(path, f"this is not a Matrix Market file: {error}") from None
    matrix.eliminate_zeros()
    columns = {"1": matrix.row + np.int64(1), "2": matrix.col + np.int64(1)}
    return open_frame(columns | {"weight": matrix.data.real}, path, reader)


def workbook_text(path: Path) -> text.Chunk:
    """The one sheet that has cells, as text with tabs, to be read as its export would be."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path, MAX_WORKBOOK_BYTES)))
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in shown]
        sheets = [sheet for sheet in sheets if sheet.start]
    except CalamineError as error:
        raise InputError(path, f"this is not a workbook: {error}") from None
    if len(sheets) != 1:
        names = ", ".join(repr(sheet.name) for sheet in sheets) or "none"
        raise InputError(path, f"expected one sheet with cells, found {names}. Hide the others")
    written = io.StringIO()
    rows = ([*map(as_text, row), ""] for row in sheets[0].to_python())  # so that each has a tab
    csv.writer(written, delimiter="\t", lineterminator="\n").writerows(rows)
    return text.Chunk(written.getvalue().encode(), (sheets[0].start or [0])[0] + 1)
