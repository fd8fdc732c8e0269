"""Metrics of scores, computed where the scores live, and of ranked lists."""

from typing import Any

import numpy as np

from rapidsrec.ops.arrays import places_in_runs, run_starts
from rapidsrec.ops.backend import Array, backend_of

_Z = 1.96


def classification(labels: Array, predicted: Array) -> dict[str, float]:
    """F1, precision and recall; 0 where undefined. Probabilities as labels give expected values."""
    return from_counts(*counts(labels, predicted))


def counts(labels: Array, predicted: Array) -> list[float]:
    """The hits, the true rows and the marked rows."""
    return [float(part.sum(dtype=np.float64)) for part in (labels * predicted, labels, predicted)]


def from_counts(hits: float, true: float, marked: float) -> dict[str, float]:
    return {
        "f1": 2 * hits / (true + marked or 1),
        "precision": hits / (marked or 1),
        "recall": hits / (true or 1),
    }


def cuts(labels: Array, scores: Array) -> tuple[Array, Array, Array]:
    """Each distinct score, best first, with the rows marked and the hits at that threshold."""
    xp = backend_of(scores).xp
    order = xp.argsort(-scores)
    ordered = scores[order]
    ends = xp.flatnonzero(xp.roll(run_starts(ordered), -1))
    return ordered[ends], ends + 1, xp.cumsum(labels[order], dtype=np.float64)[ends]


def best_threshold(labels: Array, scores: Array) -> float:
    """The highest threshold at which `scores >= threshold` has the best F1.

    Given probabilities for labels, it is the threshold with the best expected F1.
    """
    thresholds, marked, hits = cuts(labels, scores)
    return float(thresholds[int((hits / (marked + hits[-1])).argmax())])


def auc(labels: Array, scores: Array) -> float | None:
    """The area under the ROC curve, with ties counted half; None without both classes."""
    if labels.all() or not labels.any():
        return None
    _, marked, hits = cuts(labels, scores)
    misses = marked - hits
    doubled = ((misses[1:] - misses[:-1]) * (hits[1:] + hits[:-1])).sum() + misses[0] * hits[0]
    return float(doubled) / (2 * int(hits[-1]) * int(misses[-1]))


def with_intervals(labels: Array, scores: Array, threshold: float) -> dict[str, Any]:
    """F1, precision, recall and AUC, with 95% intervals for the sampling of pairs."""
    area = auc(labels, scores)
    predicted, true, count = scores >= threshold, int(labels.sum()), len(labels)
    hits, marked = int((labels & predicted).sum()), int(predicted.sum())
    # F1 is 2J / (1 + J), where J is the share of hits among the rows that are true or marked.
    intervals = {
        "f1": [2 * share / (1 + share) for share in _wilson(hits, true + marked - hits)],
        "precision": _wilson(hits, marked),
        "recall": _wilson(hits, true),
    }
    if area is not None:  # Hanley and McNeil, 1982
        false = count - true
        variance = (
            area * (1 - area)
            + (true - 1) * (area / (2 - area) - area**2)
            + (false - 1) * (2 * area**2 / (1 + area) - area**2)
        ) / (true * false)
        margin = _Z * max(variance, 0) ** 0.5
        intervals["auc"] = [max(area - margin, 0), min(area + margin, 1)]
    sizes = {"pairs": count, "positives": true}
    return classification(labels, predicted) | {"auc": area, "intervals": intervals} | sizes


def metrics_by_list(
    lists: np.ndarray, hits: np.ndarray, relevant: np.ndarray, list_count: int, k: int
) -> dict[str, np.ndarray]:
    """The recall, NDCG and MRR at `k` of each of at least `list_count` lists.

    The arrays have a value per listed item, in order of list and then of rank: the list that it
    is in, whether it is relevant, and how many items are relevant to that list in all.
    """
    places = places_in_runs(lists)
    hits = hits & (places < k)
    lists, places, relevant = lists[hits], places[hits], relevant[hits]
    longest = min(k, max(relevant.max(initial=0), places.max(initial=0) + 1))
    gains = 1 / np.log2(np.arange(longest) + 2)
    ideal = gains.cumsum()[np.minimum(relevant, k) - 1]
    parts = {"recall": 1 / relevant, "ndcg": gains[places] / ideal}
    parts["mrr"] = run_starts(lists) / (places + 1)
    return {name: np.bincount(lists, values, list_count) for name, values in parts.items()}


def list_metrics(
    lists: np.ndarray, hits: np.ndarray, relevant: np.ndarray, list_count: int, k: int
) -> dict[str, float]:
    """The means of `metrics_by_list` over `list_count` lists, which may have any numbers."""
    each = metrics_by_list(lists, hits, relevant, list_count, k)
    return {name: float(values.sum()) / list_count for name, values in each.items()}


def mean_interval(values: np.ndarray, lowest: float, highest: float) -> list[float]:
    """A 95% interval for the mean of values in this range.

    As in Agresti and Coull's, both ends of the range join them twice, so that few or equal values
    do not give a narrow one.
    """
    padded = np.append(values, [lowest, highest] * 2)
    margin = _Z * padded.std() / len(padded) ** 0.5
    return np.clip(padded.mean() + np.array([-margin, margin]), lowest, highest).tolist()


def _wilson(successes: int, trials: int) -> list[float]:
    centre = (successes + _Z**2 / 2) / (trials + _Z**2)
    spread = (successes * (trials - successes) / max(trials, 1) + _Z**2 / 4) ** 0.5
    return [centre + sign * _Z * spread / (trials + _Z**2) for sign in (-1, 1)]
