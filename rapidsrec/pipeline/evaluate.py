"""Judge a submission against labels."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from rapidsrec.data.text import read_bytes, split_rows, title_rows
from rapidsrec.errors import InputError
from rapidsrec.metrics import auc, classification
from rapidsrec.pipeline import SCORES, SUBMISSION


def read_flags(path: Path, name: str) -> np.ndarray:
    """One 0 or 1 per row: alone, or after an index from 0 as in a submission, in any order."""
    rows = split_rows(path, read_bytes(path))
    if not len(rows):
        raise InputError(path, "the file is empty")
    rows = rows.skip(title_rows(rows), lambda message: None)
    if pc.list_value_length(rows.fields[:1])[0].as_py() == 1:
        return rows.whole_numbers(rows.columns((name,))[0], name, 1).astype(bool)
    columns = rows.columns(("index",), (name, "predicted"))
    index = rows.whole_numbers(columns[0], "index", len(rows) - 1)
    row_of = np.empty(len(rows), dtype=np.int64)
    row_of[index] = np.arange(len(rows))
    rows.refuse(row_of[index] != np.arange(len(rows)), columns[0], "index", "is given twice")
    return rows.whole_numbers(columns[1], name, 1).astype(bool)[row_of]


def _read_scores(path: Path) -> np.ndarray:
    try:
        return parquet.ParquetFile(path).read(["score"])["score"].to_numpy()
    except (pa.ArrowException, KeyError) as error:
        raise InputError(path, f"this is not a table of scores: {error}") from None


def evaluate(predictions: str | Path, labels: str | Path) -> dict[str, float | None]:
    """F1, precision and recall of a submission file. A run's folder also gives the AUCs."""
    source, truth = Path(predictions), read_flags(Path(labels), "label")

    def same_length(path: Path, values: np.ndarray) -> np.ndarray:
        if len(values) != len(truth):
            cause = f"there are {len(truth):,} labels, but {path} has {len(values):,} rows"
            raise InputError(Path(labels), cause)
        return values

    submission = source / SUBMISSION if source.is_dir() else source
    predicted = same_length(submission, read_flags(submission, "prediction"))
    metrics: dict[str, float | None] = {"rows": len(truth), **classification(truth, predicted)}
    if (source / SCORES).is_file():
        scores = same_length(source / SCORES, _read_scores(source / SCORES))
        new = scores < 1
        metrics["auc"] = auc(truth, scores)
        metrics["auc_new"] = auc(truth[new], scores[new])
    return metrics
