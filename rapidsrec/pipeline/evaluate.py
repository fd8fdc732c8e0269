"""Judge a submission against labels, or a model's lists against held-out interactions."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from rapidsrec.backend import choose_backend
from rapidsrec.engines.builtin import Engine
from rapidsrec.errors import InputError
from rapidsrec.metrics import auc, classification
from rapidsrec.pipeline import SCORES, SUBMISSION
from rapidsrec.pipeline.submission import read_flags
from rapidsrec.settings import SettingError


def _read_scores(path: Path) -> np.ndarray:
    try:
        return parquet.ParquetFile(path).read(["score"])["score"].to_numpy()
    except (pa.ArrowException, KeyError) as error:
        raise InputError(path, f"this is not a table of scores: {error}") from None


def _against_labels(source: Path, labels: Path) -> dict[str, Any]:
    engine = Engine(choose_backend("cpu")[0])
    truth = read_flags(labels, "label", engine)

    def same_length(path: Path, values: np.ndarray) -> np.ndarray:
        if len(values) != len(truth):
            cause = f"there are {len(truth):,} labels, but {path} has {len(values):,} rows"
            raise InputError(labels, cause)
        return values

    submission = source / SUBMISSION if source.is_dir() else source
    predicted = same_length(submission, read_flags(submission, "prediction", engine))
    metrics: dict[str, Any] = {"rows": len(truth), **classification(truth, predicted)}
    if (source / SCORES).is_file():
        scores = same_length(source / SCORES, _read_scores(source / SCORES))
        new = scores < 1
        metrics["auc"] = auc(truth, scores)
        metrics["auc_new"] = auc(truth[new], scores[new])
    return metrics


def evaluate(
    predictions: str | Path | None = None, labels: str | Path | None = None, **options: Any
) -> dict[str, Any]:
    """With `labels`: F1, precision and recall of a submission, and for a run's folder the AUCs.

    Without: Recall, NDCG, MRR and coverage at `k`, of the saved model `predictions` on `test`, or
    of a new one fitted on `interactions`. See `experiments.holdout.evaluate_lists`.
    """
    if labels is None:
        from rapidsrec.experiments.holdout import evaluate_lists

        return evaluate_lists(predictions, **options)
    if predictions is None or set(options) - {"quiet"}:
        raise SettingError("labels judge a run's folder or a submission, and take no other option")
    return _against_labels(Path(predictions), Path(labels))
