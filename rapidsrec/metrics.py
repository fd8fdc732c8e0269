"""Classification metrics, computed where the scores live."""

import numpy as np

from rapidsrec.backend import Array, backend_of
from rapidsrec.ops.arrays import run_starts


def classification(labels: Array, predicted: Array) -> dict[str, float]:
    """F1, precision and recall of two boolean arrays; 0 where undefined."""
    hits, true, marked = int((labels & predicted).sum()), int(labels.sum()), int(predicted.sum())
    return {
        "f1": 2 * hits / max(true + marked, 1),
        "precision": hits / max(marked, 1),
        "recall": hits / max(true, 1),
    }


def _cuts(labels: Array, scores: Array) -> tuple[Array, Array, Array]:
    """Each distinct score, best first, with the rows marked and the hits at that threshold."""
    xp = backend_of(scores).xp
    order = xp.argsort(-scores)
    ordered = scores[order]
    ends = xp.flatnonzero(xp.roll(run_starts(ordered), -1))
    return ordered[ends], ends + 1, xp.cumsum(labels[order], dtype=np.int64)[ends]


def best_threshold(labels: Array, scores: Array) -> float:
    """The highest threshold at which `scores >= threshold` has the best F1."""
    thresholds, marked, hits = _cuts(labels, scores)
    return float(thresholds[int((hits / (marked + hits[-1])).argmax())])


def auc(labels: Array, scores: Array) -> float | None:
    """The area under the ROC curve, with ties counted half; None with only one class."""
    _, marked, hits = _cuts(labels, scores)
    misses = marked - hits
    if (area := int(hits[-1]) * int(misses[-1])) == 0:
        return None
    doubled = ((misses[1:] - misses[:-1]) * (hits[1:] + hits[:-1])).sum() + misses[0] * hits[0]
    return int(doubled) / (2 * area)
