"""Ablations on validation pairs, over several splits. No candidate or test label is used."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.stats import t as student

from rapidsrec.competition.decision import decide, validation_rows
from rapidsrec.data.dataset import Dataset
from rapidsrec.data.graph import Graph
from rapidsrec.evaluation.studies import Variant
from rapidsrec.ops.metrics import classification
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.runtime.context import Context
from rapidsrec.training.content import reduce_content
from rapidsrec.training.scorer import NoColumnsError
from rapidsrec.training.train import Stackers, train_stackers

MEASURES = (
    "f1",
    "precision",
    "recall",
    "auc",
    "threshold",
    "columns",
    "decided_f1",
    "recall_at_20",
)

Row = dict[str, Any]


def _measure(stackers: Stackers, graph: Graph, recipe: Recipe) -> Row:
    rows = validation_rows(stackers.validation, graph)
    unlabelled = replace(rows, positive=graph.backend.xp.zeros_like(rows.positive))
    marked = next(decide([unlabelled], rows, recipe.decision)[0])
    found = stackers.validation.metrics | stackers.ranking_metrics
    found["columns"] = len(stackers.scorer.columns)
    found["decided_f1"] = classification(rows.positive, marked)["f1"]
    return {name: found.get(name) for name in MEASURES}


def _measure_of(study: str) -> str:
    """The measure that a study's setting can change."""
    return {"decision": "decided_f1", "ranking": "recall_at_20"}.get(study.partition(".")[0], "f1")


class Trials:
    """Trains each distinct recipe once per seed."""

    def __init__(self, dataset: Dataset, seeds: Sequence[int], context: Context) -> None:
        self.seeds, self.context = seeds, context
        self._reduced = lru_cache(1)(lambda how: reduce_content(dataset, how, context)[0])
        self._done: dict[tuple[str, bool], Row | None] = {}
        self._idle: set[tuple[object, ...]] = set()  # families that gave this data no columns

    def train(self, recipe: Recipe, with_ranker: bool = False) -> Stackers:
        dataset = self._reduced(recipe.content)
        stackers = train_stackers(
            dataset, recipe, self.context, with_ranker=with_ranker, will_score=False
        )
        used = {column.partition(".")[0] for column in stackers.scorer.columns}
        self._idle |= {(recipe.content, *f) for f in recipe.features.items() if f[0] not in used}
        return stackers

    def _key(self, recipe: Recipe, with_ranker: bool) -> tuple[str, bool]:
        """The same for recipes that differ only in idle families."""
        active = dict(f for f in recipe.features.items() if (recipe.content, *f) not in self._idle)
        return replace(recipe, features=active).as_toml(), with_ranker

    def _rows(self, variant: Variant, recipe: Recipe | None) -> list[Row]:
        """A row per seed, or none if there is no recipe or it has no columns for this data."""
        if recipe is None or not recipe.features:
            return []
        rows, with_ranker = [], _measure_of(variant.study) == "recall_at_20"
        for seed in self.seeds:
            is_swept = variant.study == "validation.seed"
            seeded = recipe if is_swept else recipe.changed({"validation.seed": seed})
            if (key := self._key(seeded, with_ranker)) not in self._done:
                self.context.log(f"{variant.study}: {variant.name}, seed {seed}")
                try:
                    stackers = self.train(seeded, with_ranker)
                    self._done[key] = _measure(
                        stackers, self._reduced(seeded.content).graph, seeded
                    )
                except NoColumnsError:
                    self._done[key] = None
            rows.append(self._done[key])
        return [row for row in rows if row]

    def compare(self, planned: Sequence[Variant]) -> tuple[list[Row], list[Row]]:
        """A row for each variant, with its gain, and a row for each variant and seed."""
        summaries, by_seed = [], []
        for variant in planned:
            if own := self._rows(variant, variant.recipe):
                summaries.append(_summary(variant, own, self._rows(variant, variant.against)))
                names = {"study": variant.study, "variant": variant.name}
                by_seed += [names | {"seed": s} | r for s, r in zip(self.seeds, own, strict=True)]
        return summaries, by_seed


def paired_interval(gains: np.ndarray) -> tuple[float, float] | tuple[None, None]:
    """Student's 95% interval for the mean of the gains on each split."""
    if len(gains) < 2:
        return None, None
    margin = student.ppf(0.975, len(gains) - 1) * gains.std(ddof=1) / len(gains) ** 0.5
    return float(gains.mean() - margin), float(gains.mean() + margin)


def _summary(variant: Variant, own: list[Row], against: list[Row]) -> Row:
    measure = _measure_of(variant.study)
    row = {"study": variant.study, "variant": variant.name, "seeds": len(own)}
    row |= {k: None if own[0][k] is None else float(np.mean([r[k] for r in own])) for k in MEASURES}
    row |= {"columns": own[0]["columns"], "gain_in": measure}
    row |= dict.fromkeys(("gain", "gain_low", "gain_high", "verdict"))
    if against and own[0][measure] is not None:
        gains = np.array([a[measure] - b[measure] for a, b in zip(own, against, strict=True)])
        low, high = paired_interval(gains)
        row |= {
            "gain": float(gains.mean()),
            "gain_low": low,
            "gain_high": high,
            "verdict": "one seed",
        }
        if low is not None and high is not None:
            row["verdict"] = "better" if low > 0 else "worse" if high < 0 else "within noise"
        if not gains.any():
            row["verdict"] = "same"
    return row
