"""From a model and candidates to predictions. With one partition, all stays on the device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rapidsrec.competition.decision import Parts, Scored, decide, sampled_scores, validation_rows
from rapidsrec.data.dataset import Dataset, build_dataset
from rapidsrec.io.course import CANDIDATES, Candidates, as_ids, read_candidates, read_course
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.scoring import score_rows
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import ID_RANGE, pair_keys
from rapidsrec.ops.metrics import counts, from_counts
from rapidsrec.ranking.calibration import probabilities
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.files import file_digest
from rapidsrec.runtime.spool import Spool
from rapidsrec.runtime.tasks import cached
from rapidsrec.training.budget import partition_rows
from rapidsrec.training.validation import Validation


class _OnDemand(Sequence[Scored]):
    def __init__(self, count: int, make: Callable[[int], Scored]) -> None:
        self._count, self._make = count, make

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._make(range(self._count)[index])


def on_demand(count: int, make: Callable[[int], Scored]) -> Parts:
    """Partitions that are made each time that they are used, unless there is only one."""
    return [make(0)] if count == 1 else _OnDemand(count, make)


@dataclass(frozen=True, eq=False)
class Predictions:
    """Each spool has a value per row, for each partition of the candidates."""

    candidates: Spool
    scores: Spool
    predicted: Spool
    share: float | None  # of the new rows that are likely true; only calibrated scores tell it
    sample: Array  # of the scores
    metrics: dict[str, Any]


def read_job(
    paths: dict[str, Path], recipe: Recipe, context: Context, scratch: Path | None = None
) -> tuple[Dataset, Candidates, dict[str, str]]:
    """A course folder's data set, its candidates, and the hash of each file."""
    rows = partition_rows(context.backend) if recipe.is_pairwise else 1 << 62
    with context.stage("read", sum(path.stat().st_size for path in paths.values()), "B"):
        candidates = read_candidates(paths[CANDIDATES], context, rows, scratch)
        sources = read_course(paths, context, candidates.highest_item)
        digests = {name: file_digest(path) for name, path in paths.items()}
    with context.stage("graph", len(sources.interactions), "rows"):
        return build_dataset(sources, context.backend), candidates, digests


def score_candidates(
    fitted: FittedModel, candidates: Candidates, digest: str, context: Context, scratch: Path | None
) -> Spool:
    """`digest` is a hash of the candidates' file."""
    recipe, scores, first = fitted.recipe, Spool(scratch), 0
    model_key = [recipe.validation, recipe.content, recipe.features, recipe.stacker]

    def score(pairs: Array) -> Bundle:
        with context.progress.about("candidates"):
            return {"scores": score_rows(fitted, *fitted.dataset.nodes(*as_ids(pairs)), context)}

    for pairs in candidates.partitions:
        key = [model_key, digest, first, first := first + pairs.shape[1]]
        scores.append(cached(context, "scores", key, partial(score, pairs))["scores"])
    return scores


def decide_candidates(
    fitted: FittedModel,
    validation: Validation,
    candidates: Candidates,
    scores: Spool,
    scratch: Path | None,
) -> Predictions:
    dataset, graph = fitted.dataset, fitted.dataset.graph

    def partition(index: int) -> Scored:
        pairs, found = candidates.partitions[index], scores[index]
        users = dataset.users.vocabulary.device_nodes(as_ids(pairs)[0], graph.backend)
        keys = pair_keys(pairs[0], pairs[1], ID_RANGE)
        return Scored(found, found == 1, graph.interactions.degrees[users], keys)

    parts = on_demand(len(scores), partition)
    marks, cut = decide(parts, validation_rows(validation, graph), fitted.recipe.decision)
    (sample, share), predicted = sampled_scores(parts), Spool(scratch)
    rows, known, of_new = candidates.rows, 0, np.zeros(3)
    for part, marked in zip(parts, marks, strict=True):
        predicted.append(marked)
        known += int(part.positive.sum())
        of_new += counts(probabilities(part.scores[~part.positive], share), marked[~part.positive])
    metrics = {
        "data": {
            "users": len(dataset.users),
            "items": len(dataset.items),
            "training_rows": len(dataset.events),
            "training_edges": graph.interactions.nnz,
            "candidates": rows,
            "known_positives": known,
        },
        "validation": validation.metrics,
        "decision": cut | {"predicted_positives": known + int(of_new[2])},
    }
    if not fitted.recipe.is_pairwise:
        return Predictions(candidates.partitions, scores, predicted, None, sample, metrics)
    metrics["estimates"] = {
        "known_pairs": {"rows": known},
        "new_pairs": {"rows": rows - known, "share": share} | from_counts(*of_new.tolist()),
        "all_pairs": from_counts(*(of_new + known).tolist()),
    }
    return Predictions(candidates.partitions, scores, predicted, share, sample, metrics)
