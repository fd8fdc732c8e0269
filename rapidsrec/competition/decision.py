"""Rules that turn scores into predictions. Known positives are 1 under every rule.

Rows come in partitions, and only the rule "quota" holds more than one at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rapidsrec.data.graph import Graph
from rapidsrec.ops.arrays import offsets_of, owners, ratio, runs
from rapidsrec.ops.backend import Array, backend_of, to_host
from rapidsrec.ops.csr import ID_RANGE, pair_keys
from rapidsrec.ops.metrics import best_threshold
from rapidsrec.ops.ranks import best_first
from rapidsrec.ranking.calibration import estimate_share, probabilities
from rapidsrec.recipes.tables import DecisionSettings
from rapidsrec.training.validation import Validation

# A degree group with fewer validation pairs of either class takes the overall threshold.
MIN_GROUP_CLASS = 50
# The share of true pairs and the automatic cut are found from at most this many rows.
SAMPLED_ROWS = 1 << 22


@dataclass(frozen=True, eq=False)
class Scored:
    """Rows to decide, or validation rows that show where to cut. No score is negative."""

    scores: Array
    positive: Array  # known positives, or validation labels
    user_degrees: Array
    keys: Array  # `pair_keys` of the ids, over ID_RANGE
    adapted: Array | None = None  # probabilities that were learnt from these candidates

    @property
    def merit(self) -> Array:
        """What the rows are ranked by."""
        return self.scores if self.adapted is None else self.adapted

    def probabilities(self, share: float) -> Array:
        return probabilities(self.scores, share) if self.adapted is None else self.adapted

    @property
    def priority(self) -> Array:
        """Integers in the order of merit, with known positives on top."""
        xp = backend_of(self.scores).xp
        return xp.where(self.positive, np.float32(np.inf), xp.abs(self.merit)).view(np.int32)


Parts = Sequence[Scored]


def validation_rows(validation: Validation, graph: Graph) -> Scored:
    degrees = graph.interactions.degrees[validation.users]
    keys = pair_keys(validation.users, validation.items, ID_RANGE)
    return Scored(validation.scores, validation.labels, degrees, keys)


def _row_count(parts: Parts) -> int:
    return sum(len(part.scores) for part in parts)


def even_sample(parts: Parts) -> Scored:
    """Evenly spaced rows."""
    step, join = _row_count(parts) // SAMPLED_ROWS + 1, backend_of(parts[0].scores).xp.concatenate
    if step == len(parts) == 1:
        return parts[0]
    taken = [{k: v[::step].copy() for k, v in vars(p).items() if v is not None} for p in parts]
    return Scored(**{name: join([each[name] for each in taken]) for name in taken[0]})


def likely_share(rows: Scored) -> float:
    """Of the new rows that are true."""
    if rows.adapted is None:
        return estimate_share(rows.scores[~rows.positive])
    return float(rows.adapted[~rows.positive].mean(dtype=np.float64))


def _nth_highest(parts: Parts, count: int) -> tuple[int, int]:
    """That priority, and how many rows are above it. Each pass finds 16 of its bits."""
    xp, prefix, above = backend_of(parts[0].scores).xp, 0, 0
    for shift in (16, 0):
        tally = xp.zeros(1 << 16, dtype=np.int64)
        for part in parts:
            digits = (part.priority >> shift) - (prefix << 16)
            digits = digits[(digits >= 0) & (digits < 1 << 16)]
            if len(digits):
                tally += xp.bincount(digits, minlength=1 << 16)
        from_top = offsets_of(tally[::-1]) + above
        skipped = int((from_top < count).sum()) - 1
        prefix, above = (prefix << 16) + (1 << 16) - 1 - skipped, int(from_top[skipped])
    return prefix, above


def top_share(parts: Parts, share: float) -> Iterator[Array]:
    """Mark a share of the rows: known positives, then by score, then by lower key, then row."""
    xp, count = backend_of(parts[0].scores).xp, int(share * _row_count(parts) + 0.5)
    if count == 0:
        yield from (part.positive.copy() for part in parts)
        return
    cut, above = _nth_highest(parts, count)
    tied = xp.sort(xp.concatenate([part.keys[part.priority == cut] for part in parts]))
    last_key = int(tied[count - above - 1])
    left = count - above - int((tied < last_key).sum())
    for part in parts:
        at_cut = part.priority == cut
        marked = (part.priority > cut) | (at_cut & (part.keys < last_key)) | part.positive
        last = xp.flatnonzero(at_cut & (part.keys == last_key))[:left]
        marked[last], left = True, left - len(last)
        yield marked


def by_quota(parts: Parts, share: float) -> Iterator[Array]:
    """The new rows of the share go to users in proportion to their degrees plus one."""
    xp = backend_of(parts[0].scores).xp
    scores, known, degrees, keys = (
        xp.concatenate([getattr(part, name) for part in parts])
        for name in ("merit", "positive", "user_degrees", "keys")
    )
    new = xp.flatnonzero(~known)
    new = new[xp.argsort(keys[new], kind="stable")]
    marked, wanted = known.copy(), max(int(share * len(keys) + 0.5) - int(known.sum()), 0)
    if wanted:
        offsets = runs(keys[new] // ID_RANGE)[1]
        order, places = best_first(scores[new], owners(offsets))
        # Sainte-Laguë: a user's n-th row has the claim weight / (n - 1/2), and the largest win.
        claims = ratio(degrees[new[order]] + 1.0, places + 0.5)
        marked[new[order[best_first(claims, xp.zeros_like(order))[0][:wanted]]]] = True
    first = 0
    for part in parts:
        yield marked[first : (first := first + len(part.scores))]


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
    parts: Parts, validation: Scored, settings: DecisionSettings
) -> tuple[Iterator[Array], dict[str, Any]]:
    """Each partition's predictions, and the cut that makes them."""
    cut: dict[str, Any] = {"rule": settings.rule}
    if settings.rule in ("share", "quota"):
        mark = top_share if settings.rule == "share" else by_quota
        return mark(parts, settings.share), cut | {"share": settings.share}
    if settings.rule == "degree":
        cut["lowest_degrees"], cut["thresholds"] = degree_thresholds(
            validation, settings.degree_groups
        )
    elif settings.rule == "auto":
        sample = even_sample(parts)
        best = best_threshold(sample.probabilities(likely_share(sample)), sample.merit)
        cut["threshold" if sample.adapted is None else "probability"] = best
    elif settings.rule == "validation":
        cut["threshold"] = best_threshold(validation.positive, validation.scores)
    else:
        cut["threshold"] = settings.threshold

    def above(part: Scored) -> Array:
        if "probability" in cut:
            return (part.merit.astype(np.float64) >= cut["probability"]) | part.positive
        threshold = cut.get("threshold")
        if threshold is None:
            groups = _group_of(part.user_degrees, cut["lowest_degrees"])
            threshold = backend_of(groups).xp.asarray(cut["thresholds"])[groups]
        return (part.scores.astype(np.float64) >= threshold) | part.positive

    return map(above, parts), cut
