"""Compare a submission, and the scores behind it, with labels."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from rapidsrec.competition import SCORES, SUBMISSION
from rapidsrec.competition.submission import read_flags
from rapidsrec.errors import InputError
from rapidsrec.io.layout import Dialect
from rapidsrec.ops.metrics import auc, classification


def _read_scores(path: Path) -> np.ndarray:
    try:
        return parquet.ParquetFile(path).read(["score"])["score"].to_numpy()
    except (pa.ArrowException, KeyError) as error:
        raise InputError(path, f"this is not a table of scores: {error}") from None


def against_labels(source: Path, labels: Path, dialect: Dialect) -> dict[str, Any]:
    truth = read_flags(labels, "label", dialect)

    def same_length(path: Path, values: np.ndarray) -> np.ndarray:
        if len(values) != len(truth):
            cause = f"there are {len(truth):,} labels, but {path} has {len(values):,} rows"
            raise InputError(labels, cause)
        return values

    submission = source / SUBMISSION if source.is_dir() else source
    predicted = same_length(submission, read_flags(submission, "prediction"))
    metrics: dict[str, Any] = {"rows": len(truth), **classification(truth, predicted)}
    if (source / SCORES).is_file():
        scores = same_length(source / SCORES, _read_scores(source / SCORES))
        new = scores < 1
        metrics["auc"] = auc(truth, scores)
        metrics["auc_new"] = auc(truth[new], scores[new])
    return metrics
