"""How well the scorer does on pairs that it did not train on."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from rapidsrec.ops.backend import Array, backend_of
from rapidsrec.ops.metrics import best_threshold, with_intervals
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.runtime.bundle import Bundle, as_json, nested, under
from rapidsrec.training.folds import Fold

EVEN_ODDS = 0.5
FEWEST_TYPICAL = 100


@dataclass(frozen=True, eq=False)
class Validation:
    """Held-out edges against non-edges. Each array has a value per pair."""

    users: Array
    items: Array
    labels: Array
    scores: Array
    item_degrees: Array  # in the graph of the pair's fold
    first_stage_scores: Array | None  # LightGCN's
    losses: Bundle  # the training curves of the first fold's models
    metrics: dict[str, Any]  # the `validation` of metrics.json

    def as_bundle(self) -> Bundle:
        arrays = {k: v for k, v in vars(self).items() if not isinstance(v, dict | None)}
        return nested(arrays=arrays, losses=self.losses) | {"metrics": as_json(self.metrics)}

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Self:
        arrays = {"first_stage_scores": None} | under("arrays", bundle)
        return cls(**arrays, losses=under("losses", bundle), metrics=json.loads(bundle["metrics"]))


def _typical(labels: Array, is_validation: Array, is_typical: Array) -> Array:
    """Equally many typical pairs of each class, if there are enough of them."""
    xp = backend_of(labels).xp
    classes = [xp.flatnonzero(is_validation & is_typical & each) for each in (labels, ~labels)]
    if (count := min(map(len, classes))) < FEWEST_TYPICAL:
        return is_validation
    kept = xp.zeros(len(labels), dtype=bool)
    for rows in classes:
        kept[rows[xp.arange(count) * len(rows) // count]] = True
    return kept


def validate(
    folds: list[Fold], recipe: Recipe, scores: Array, first_stage: Array | None, losses: Bundle
) -> Validation:
    """`scores` and `first_stage` are for the held-out pairs of every fold in turn."""

    def held_out(of: Callable[[Fold], Array]) -> Array:
        return backend_of(scores).xp.concatenate([of(fold)[fold.is_held_out] for fold in folds])

    labels, every = held_out(lambda fold: fold.labels), held_out(lambda fold: fold.is_validation)
    kept = _typical(labels, every, held_out(Fold.is_typical)) if recipe.is_pairwise else every
    users, items = held_out(lambda fold: fold.pairs.users), held_out(lambda fold: fold.pairs.items)
    degrees = held_out(lambda fold: fold.graph.interactions.T.degrees[fold.pairs.items])
    threshold = EVEN_ODDS if recipe.is_pairwise else best_threshold(labels, scores)

    def measure(rows: Array) -> dict[str, Any]:
        return with_intervals(labels[rows], scores[rows], threshold)

    metrics: dict[str, Any] = measure(kept) | {"threshold": threshold}
    if recipe.is_pairwise:
        # Against other users' non-edges, knowing who is active gives a high AUC even on noise.
        of_same_users = measure(labels | held_out(lambda fold: fold.is_same_user))
        metrics["auc_across_users"] = metrics["auc"]
        if of_same_users["auc"] is not None:
            metrics["auc"] = of_same_users["auc"]
            metrics["intervals"]["auc"] = of_same_users["intervals"]["auc"]
        metrics |= {
            "folds": len(folds),
            "items_with_no_readers": measure(every & (degrees == 0)),
            "items_with_1_to_3_readers": measure(kept & (degrees >= 1) & (degrees <= 3)),
            "popularity_matched": measure(labels | held_out(lambda fold: fold.is_matched)),
        }
    else:
        repeated = int(folds[0].graph.interactions.holds(users, items).sum())
        metrics |= {"inflated_by_repeats": repeated > 0, "positives_repeated_in_training": repeated}
    first_stage = None if first_stage is None else first_stage[kept]
    pairs = users[kept], items[kept]
    return Validation(
        *pairs, labels[kept], scores[kept], degrees[kept], first_stage, losses, metrics
    )
