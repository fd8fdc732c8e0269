"""From a loaded course to predictions. With one partition, every array stays on the device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rapidsrec.data.course import CANDIDATES, TRAIN, Course
from rapidsrec.data.split import SplitError
from rapidsrec.errors import InputError
from rapidsrec.metrics import counts, from_counts
from rapidsrec.pipeline.by_pair import ByPair
from rapidsrec.pipeline.by_row import ByRow
from rapidsrec.pipeline.training import Training
from rapidsrec.recipes import Recipe
from rapidsrec.runtime import Runtime
from rapidsrec.spool import Spool
from rapidsrec.stack.calibration import probabilities
from rapidsrec.stack.decision import Parts, Scored, decide, id_keys, sampled_scores
from rapidsrec.stack.scoring import score_rows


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
    """For each partition of the candidates, a value per row."""

    scores: Spool
    predicted: Spool
    share: float | None  # of the new rows that are likely true; only calibrated scores tell it
    sample: Any  # of the scores
    training: Training
    metrics: dict[str, Any]


def start_training(course: Course, recipe: Recipe, runtime: Runtime) -> Training:
    identity = {name: digest for name, digest in course.digests.items() if name != CANDIDATES}
    with runtime.stages.stage("split", len(course.train_keys), "rows"):
        try:
            if recipe.validation.split == "row":
                return ByRow(course, recipe, runtime, identity)
            return ByPair(course.graph, recipe, runtime, identity)
        except SplitError as error:
            raise InputError(course.paths[TRAIN], str(error)) from None


def _score_candidates(course: Course, training: Training, scratch: Path | None) -> Spool:
    runtime, scores, features, first = training.runtime, Spool(scratch), None, 0
    for ids in course.candidates:
        rows = [first, first := first + ids.shape[1]]
        depends_on = [training.stacker_identity, course.digests[CANDIDATES], rows]
        stored = runtime.cache.load("scores", depends_on)
        if not len(scores):
            training.validate(then_score=stored is None)
            training.forget_splits()
        if stored is None:
            features = features or training.scoring_features(training.recipe.features)
            with runtime.stages.about("candidates"):
                found = score_rows(
                    features, training.stacker, *course.nodes(ids), runtime, not training.calibrated
                )
            stored = runtime.cache.store("scores", depends_on, {"scores": found})
        scores.append(stored["scores"])
    return scores


def predict_course(
    course: Course, recipe: Recipe, runtime: Runtime, scratch: Path | None = None
) -> Predictions:
    graph, training = course.graph, start_training(course, recipe, runtime)
    scores = _score_candidates(course, training, scratch)

    def partition(index: int) -> Scored:
        ids, found = course.candidates[index], scores[index]
        degrees = graph.reads.degrees[course.nodes(ids)[0]]
        return Scored(found, found == 1, degrees, id_keys(*ids))

    with runtime.stages.stage("decide", course.candidate_count, "rows"):
        parts = on_demand(len(scores), partition)
        marks, cut = decide(parts, training.validation_rows(), recipe.decision)
        (sample, share), predicted = sampled_scores(parts), Spool(scratch)
        known, of_new = 0, np.zeros(3)
        for part, marked in zip(parts, marks, strict=True):
            predicted.append(marked)
            known += int(part.positive.sum())
            of_new += counts(
                probabilities(part.scores[~part.positive], share), marked[~part.positive]
            )
    with runtime.stages.stage("validation metrics", len(training.scores), "pairs"):
        metrics = {
            "data": {
                "users": graph.user_count - 1,
                "items": graph.item_count - 1,
                "training_rows": len(course.train_keys),
                "training_edges": graph.reads.nnz,
                "candidates": course.candidate_count,
                "known_positives": known,
            },
            "validation": training.metrics(),
            "decision": cut | {"predicted_positives": known + int(of_new[2])},
        }
    if training.calibrated:
        new_rows = {"rows": course.candidate_count - known, "share": share}
        metrics["estimates"] = {
            "known_pairs": {"rows": known},
            "new_pairs": new_rows | from_counts(*of_new.tolist()),
            "all_pairs": from_counts(*(of_new + known).tolist()),
        }
    return Predictions(
        scores, predicted, share if training.calibrated else None, sample, training, metrics
    )
