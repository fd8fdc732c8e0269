"""From a loaded course to predictions. Every array stays on the course's device."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from rapidsrec.backend import Array
from rapidsrec.cache import StageCache
from rapidsrec.data.course import CANDIDATES, CONTENT, TRAIN, Course
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.data.split import SplitError
from rapidsrec.errors import InputError
from rapidsrec.features import FitContext
from rapidsrec.metrics import classification
from rapidsrec.models.topics import content_topics
from rapidsrec.ops.arrays import distinct_with_inverse, is_member
from rapidsrec.pipeline.by_pair import ByPair
from rapidsrec.pipeline.by_row import ByRow
from rapidsrec.progress import Stages
from rapidsrec.recipes import Recipe
from rapidsrec.stack.calibration import estimate_share, probabilities
from rapidsrec.stack.decision import Scored, decide

# A score of exactly 1 marks a known positive.
HIGHEST_NEW_SCORE = np.nextafter(np.float32(1), np.float32(0))


class Training(Protocol):
    """A way to split the edges, train on them and judge the result."""

    calibrated: bool
    held_out_count: int

    def scores(self, graph: Graph, pairs: Pairs, new: Array, context: FitContext) -> Array:
        """The scores of the held-out pairs, then those of `pairs[new]`."""

    def judge(self, scores: Array) -> tuple[Scored, dict[str, Any]]:
        """From the held-out pairs' scores: rows on which to choose a threshold, and metrics."""


@dataclass(frozen=True, eq=False)
class Predictions:
    """A value per candidate row, and the figures for metrics.json."""

    scores: Array
    probabilities: Array | None
    predicted: Array
    metrics: dict[str, Any]


def _training(course: Course, recipe: Recipe) -> Training:
    try:
        return (ByRow if recipe.validation.split == "row" else ByPair)(course, recipe)
    except SplitError as error:
        raise InputError(course.paths[TRAIN], str(error)) from None


def _with_topics(graph: Graph, recipe: Recipe, stages: Stages) -> Graph:
    if graph.content is None or not recipe.content.topics:
        return graph
    with stages.stage("content topics", graph.item_count, "items"):
        topics = content_topics(graph, recipe.content)
    if topics is None:
        stages.say(f"{CONTENT} is left out: a user's items are no more alike in it than any others")
    return replace(graph, content=topics)


def _estimates(chances: Array, known: Array, predicted: Array, share: float) -> dict[str, Any]:
    expected_of_new = classification(chances[~known], predicted[~known])
    return {
        "known_pairs": {"rows": int(known.sum())},
        "new_pairs": {"rows": int((~known).sum()), "share": share} | expected_of_new,
        "all_pairs": classification(chances, predicted),
    }


def predict_course(
    course: Course, recipe: Recipe, stages: Stages, cache: StageCache
) -> Predictions:
    graph, row_keys = course.graph, course.candidate_keys
    xp = graph.backend.xp
    with stages.stage("split", len(course.train_keys) + len(row_keys), "rows"):
        training = _training(course, recipe)
        keys, pair_of_row = distinct_with_inverse(row_keys)
        pairs, known = Pairs.from_keys(keys, graph.item_count), is_member(keys, graph.read_keys)
        new = xp.flatnonzero(~known)
    graph_files = {name: digest for name, digest in course.digests.items() if name != CANDIDATES}
    identity = [graph_files, recipe.validation, recipe.content]
    context = FitContext(recipe.validation.seed, stages, cache, identity)
    stacked = cache.fetch(
        "scores",
        [identity, course.digests[CANDIDATES], recipe.features, recipe.stacker],
        lambda: training.scores(_with_topics(graph, recipe, stages), pairs, new, context),
    )
    with stages.stage("decide", len(row_keys), "rows"):
        held_out, validation = training.judge(stacked[: training.held_out_count])
        scores = xp.ones(len(pairs), dtype=np.float32)
        scores[new] = xp.minimum(stacked[training.held_out_count :], HIGHEST_NEW_SCORE)
        degrees = graph.reads.degrees[pairs.users]
        rows = Scored(scores[pair_of_row], known[pair_of_row], degrees[pair_of_row])
        if training.calibrated:
            share = estimate_share(rows.scores[~rows.positive])
            rows = replace(rows, probabilities=probabilities(rows.scores, share))
        predicted, cut = decide(rows, row_keys, held_out, recipe.decision)
        metrics = {
            "data": {
                "users": graph.user_count - 1,
                "items": graph.item_count - 1,
                "training_rows": len(course.train_keys),
                "training_edges": graph.reads.nnz,
                "candidates": len(row_keys),
                "known_positives": int(rows.positive.sum()),
            },
            "validation": validation,
            "decision": cut | {"predicted_positives": int(predicted.sum())},
        }
        if training.calibrated:
            metrics["estimates"] = _estimates(rows.probabilities, rows.positive, predicted, share)
    return Predictions(rows.scores, rows.probabilities, predicted, metrics)
