"""Submission files: checked for form as they are written, and read back."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from rapidsrec.engines.tables import ArrowTables
from rapidsrec.errors import RapidsrecError
from rapidsrec.io.columns import Column
from rapidsrec.io.header import rows_above_numbers
from rapidsrec.io.layout import Dialect
from rapidsrec.io.tables import open_text, read_columns
from rapidsrec.ops.backend import Array, backend_of, cpu_backend, to_host

ROWS_PER_WRITE = 1 << 22


def write_submission(
    draft: Path, parts: Iterable[tuple[Array, Array]], rows: int, tables: ArrowTables
) -> None:
    """`parts` gives predictions and scores. A fault is raised before the draft replaces a file."""
    written = 0
    with draft.open("wb") as file:
        file.write(b"Index,Predicted\n")
        for marked, scores in parts:
            if marked.dtype != bool or marked.shape != scores.shape:
                raise RapidsrecError("the submission would not have one 0 or 1 per row")
            if not ((scores >= 0) & (scores <= 1)).all():
                raise RapidsrecError("the submission would rest on scores outside 0 to 1")
            if not marked[scores == 1].all():
                raise RapidsrecError("the submission would leave out a known positive")
            for first in range(0, len(marked), ROWS_PER_WRITE):
                flags = marked[first : first + ROWS_PER_WRITE].view(np.int8)
                index = backend_of(flags).xp.arange(written, written := written + len(flags))
                file.write(tables.csv_rows({"Index": index, "Predicted": flags}))
    if written != rows:
        raise RapidsrecError(f"the submission would have {written:,} rows, not {rows:,}")


def read_flags(path: Path, name: str, dialect: Dialect = Dialect()) -> np.ndarray:
    """One 0 or 1 per row: alone, or after an index from 0 as in a submission, in any order."""
    table = open_text(path, ArrowTables(cpu_backend()), rows_above_numbers, dialect)
    wanted = [Column(("index",)), Column((name, "predicted"))][table.width == 1 :]
    batches = list(read_columns(table, wanted, lambda message: None, extra=False))
    flags = np.concatenate(
        [to_host(fields.whole_numbers(-1, name, 1)) for fields in batches]
    ).astype(bool)
    if len(wanted) == 1:
        return flags
    indices = [to_host(fields.whole_numbers(0, "index", len(flags) - 1)) for fields in batches]
    row_of, first = np.empty(len(flags), dtype=np.int64), 0
    row_of[np.concatenate(indices)] = np.arange(len(flags))
    for fields, index in zip(batches, indices, strict=True):
        repeated = row_of[index] != np.arange(first, first := first + len(index))
        fields.refuse(repeated, 0, "index", "is given twice")
    return flags[row_of]
