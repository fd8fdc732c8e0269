"""Rules that turn scores into predictions. Known positives are 1 under every rule."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from rapidsrec.backend import Array, backend_of, to_host
from rapidsrec.metrics import best_threshold
from rapidsrec.ops.ranks import score_order
from rapidsrec.settings import Settings, within

# A degree group with fewer validation pairs of either class takes the overall threshold.
MIN_GROUP_CLASS = 50


@dataclass(frozen=True, kw_only=True)
class DecisionSettings(Settings):
    rule: Literal["auto", "share", "threshold", "validation", "degree"] = "auto"
    share: float = within(0, 1, default=0.5)
    threshold: float = within(0, 1, default=0.5)
    degree_groups: int = within(1, 100, default=4)


@dataclass(frozen=True, eq=False)
class Scored:
    """Rows to decide, or validation rows that show where to cut."""

    scores: Array
    positive: Array  # known positives, or validation labels
    user_degrees: Array
    probabilities: Array | None = None  # for this file; only calibrated scores have them


def top_share(rows: Scored, keys: Array, share: float) -> Array:
    """Mark a share of the rows: known positives, then by score, then by lower key, then row."""
    xp = backend_of(keys).xp
    priority = xp.where(rows.positive, np.float32(np.inf), rows.scores)
    count = int(share * len(keys) + 0.5)
    if count == 0:
        return rows.positive.copy()
    cut = priority[score_order(priority)[-count]]
    marked, tied = priority > cut, xp.flatnonzero(priority == cut)
    tied = tied[xp.argsort(keys[tied], kind="stable")]
    marked[tied[: count - int(marked.sum())]] = True
    return marked | rows.positive


def degree_thresholds(validation: Scored, groups: int) -> tuple[list[int], list[float]]:
    """The lowest user degree of each equal-sized group, and the group's best threshold."""
    xp = backend_of(validation.scores).xp
    degrees, labels, scores = validation.user_degrees, validation.positive, validation.scores
    quantiles = to_host(xp.sort(degrees)[xp.arange(groups) * len(degrees) // groups])
    floors = sorted({0, *quantiles[1:].tolist()})
    overall, thresholds = best_threshold(labels, scores), []
    group_of = _group_of(degrees, floors)
    for group in range(len(floors)):
        inside = group_of == group
        smaller_class = min(int((inside & labels).sum()), int((inside & ~labels).sum()))
        enough = smaller_class >= MIN_GROUP_CLASS
        thresholds.append(best_threshold(labels[inside], scores[inside]) if enough else overall)
    return floors, thresholds


def _group_of(degrees: Array, floors: list[int]) -> Array:
    xp = backend_of(degrees).xp
    return xp.searchsorted(xp.asarray(floors, dtype=degrees.dtype), degrees, side="right") - 1


def decide(
    rows: Scored, keys: Array, validation: Scored, settings: DecisionSettings
) -> tuple[Array, dict[str, Any]]:
    """The predictions, and the cut that made them."""
    cut: dict[str, Any] = {"rule": settings.rule}
    if settings.rule == "share":
        return top_share(rows, keys, settings.share), cut | {"share": settings.share}
    if settings.rule == "degree":
        floors, thresholds = degree_thresholds(validation, settings.degree_groups)
        cut |= {"lowest_degrees": floors, "thresholds": thresholds}
        threshold = backend_of(keys).xp.asarray(thresholds)[_group_of(rows.user_degrees, floors)]
    elif settings.rule == "auto":
        threshold = cut["threshold"] = best_threshold(rows.probabilities, rows.scores)
    elif settings.rule == "validation":
        threshold = cut["threshold"] = best_threshold(validation.positive, validation.scores)
    else:
        threshold = cut["threshold"] = settings.threshold
    return (rows.scores.astype(np.float64) >= threshold) | rows.positive, cut
