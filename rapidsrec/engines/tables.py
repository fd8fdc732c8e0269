"""Reading and writing tables: with Arrow on the host, or with cuDF on the GPU."""

import importlib
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from rapidsrec.engines.credits import credit
from rapidsrec.engines.rapids import calling
from rapidsrec.ops.backend import Array, Backend, to_host

Batch = dict[str, Any]  # columns by name: Arrow arrays, or arrays on the host or the device

PARQUET_ROWS = 1 << 20
PLAIN_TYPES = {
    *(pa.int8(), pa.int16(), pa.int32(), pa.int64()),
    *(pa.float32(), pa.float64(), pa.string(), pa.large_string()),
}


def as_table(columns: Batch) -> pa.Table:
    return pa.table({k: v if isinstance(v, pa.Array) else to_host(v) for k, v in columns.items()})


@dataclass(frozen=True)
class ArrowTables:
    backend: Backend

    def _split(
        self, text: bytes, separator: str, width: int, kind: pa.DataType
    ) -> list[Any] | None:
        credit("Arrow")
        names = [str(column) for column in range(width)]
        try:
            table = csv.read_csv(
                pa.BufferReader(text),
                csv.ReadOptions(column_names=names),
                csv.ParseOptions(delimiter=separator, quote_char=False),
                csv.ConvertOptions(column_types=dict.fromkeys(names, kind)),
            )
        except pa.ArrowInvalid:
            return None
        return [column.combine_chunks() for column in table.columns]

    def split_text(self, text: bytes, separator: str, width: int) -> list[pa.Array] | None:
        """Unquoted rows of `width` fields, as columns of text. A ragged row gives None or nulls."""
        return self._split(text, separator, width, pa.string())

    def split_integers(self, text: bytes, separator: str, width: int) -> list[Array] | None:
        """Rows of digits, as int64 columns on the device. None if a field is empty or missing."""
        columns = self._split(text, separator, width, pa.int64())
        if columns is None or any(column.null_count for column in columns):
            return None
        return [self.backend.xp.asarray(column.to_numpy()) for column in columns]

    def read_parquet(self, source: Any, names: list[str]) -> Iterator[Batch]:
        """These columns of a path or a buffer, a part at a time: Arrow's, or device integers."""
        for batch in parquet.ParquetFile(source).iter_batches(PARQUET_ROWS, columns=names):
            credit("Arrow")
            yield {name: batch[name] for name in names}

    def csv_rows(self, columns: Batch) -> bytes:
        """With no header. Text is quoted only if some of it needs that."""
        credit("Arrow")
        table, sink = as_table(columns), pa.BufferOutputStream()
        texts = [c for c in table.columns if c.type in (pa.string(), pa.large_string())]
        plain = not any(pc.any(pc.match_substring_regex(c, '[",\r\n]')).as_py() for c in texts)
        style = "none" if plain else "needed"
        csv.write_csv(
            table,
            sink,
            csv.WriteOptions(include_header=False, batch_size=1 << 16, quoting_style=style),
        )
        return sink.getvalue().to_pybytes()

    @contextmanager
    def parquet_writer(self, path: Path) -> Iterator[Callable[[Batch], None]]:
        """Yields a function that appends rows. It must be called at least once."""
        writers: list[parquet.ParquetWriter] = []

        def write(columns: Batch) -> None:
            credit("Arrow")
            table = as_table(columns)
            if not writers:
                writers.append(parquet.ParquetWriter(path, table.schema, use_dictionary=False))
            writers[0].write_table(table)

        try:
            yield write
        finally:
            for writer in writers:
                writer.close()


def _suits_cudf(schema: pa.Schema, names: list[str]) -> bool:
    """cuDF moves a saved pandas index out of the columns, and reads float16 as text.

    So it is given only types that it is known to read as Arrow does.
    """
    saved_index = (schema.pandas_metadata or {}).get("index_columns", [])
    plain = all(schema.field(name).type in PLAIN_TYPES for name in names)
    return plain and not any(isinstance(level, str) for level in saved_index)


def _column(series: Any) -> Any:
    """Integers stay on the device."""
    if series.dtype.kind == "i" and not series.has_nulls:
        return series.to_cupy()
    return series.to_arrow()


class CudfTables(ArrowTables):
    def _read_csv(self, text: bytes, separator: str, width: int, **options: object) -> list[Any]:
        names = [str(column) for column in range(width)]
        with calling(self.backend, "cudf") as cudf:
            frame = cudf.read_csv(
                io.BytesIO(text),
                sep=separator,
                header=None,
                names=names,
                quoting=3,
                compression=None,
                **options,
            )
            return [_column(frame[name]) for name in names]

    def split_text(self, text: bytes, separator: str, width: int) -> list[pa.Array] | None:
        return self._read_csv(text, separator, width, dtype="str", na_filter=False)

    def split_integers(self, text: bytes, separator: str, width: int) -> list[Array] | None:
        columns = self._read_csv(text, separator, width, dtype="int64")
        return None if any(isinstance(column, pa.Array) for column in columns) else columns

    def read_parquet(self, source: Any, names: list[str]) -> Iterator[Batch]:
        file = parquet.ParquetFile(source)
        if not _suits_cudf(file.schema_arrow, names):
            yield from super().read_parquet(source, names)
            return
        for group in range(file.num_row_groups):
            with calling(self.backend, "cudf") as cudf:
                frame = cudf.read_parquet(
                    source, columns=names, row_groups=[group], use_pandas_metadata=False
                )
                columns = {name: _column(frame[name]) for name in names}
            yield columns

    def csv_rows(self, columns: Batch) -> bytes:
        with calling(self.backend, "cudf") as cudf:
            return cudf.DataFrame(columns).to_csv(header=False, index=False).encode()

    @contextmanager
    def parquet_writer(self, path: Path) -> Iterator[Callable[[Batch], None]]:
        def write(columns: Batch) -> None:
            with calling(self.backend, "cudf") as cudf:
                writer.write_table(cudf.DataFrame(columns))

        open_writer = importlib.import_module("cudf").io.parquet.ParquetWriter
        with open_writer(str(path), index=False) as writer:
            yield write
