"""From a loaded course to predictions. Every array stays on the course's device."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rapidsrec.backend import Array
from rapidsrec.cache import StageCache
from rapidsrec.data.course import CITATIONS, COAUTHORS, TRAIN, Course
from rapidsrec.data.graph import Pairs
from rapidsrec.data.split import Validation, held_out_count, split_by_row
from rapidsrec.errors import InputError
from rapidsrec.features import FitContext
from rapidsrec.metrics import auc, best_threshold, classification
from rapidsrec.ops.arrays import distinct_with_inverse, is_member
from rapidsrec.ops.csr import pair_keys
from rapidsrec.progress import Stages
from rapidsrec.recipes import Recipe
from rapidsrec.settings import SettingError
from rapidsrec.stack.decision import Scored, decide
from rapidsrec.stack.matrix import feature_matrix, fit_families
from rapidsrec.stack.stacker import fit_stacker, predict

# A score of exactly 1 marks a known positive.
HIGHEST_NEW_SCORE = np.nextafter(np.float32(1), np.float32(0))


@dataclass(frozen=True, eq=False)
class Predictions:
    """A score and a decision per candidate row, and the figures for metrics.json."""

    scores: Array
    predicted: Array
    metrics: dict[str, Any]


def _checked_split(course: Course, recipe: Recipe) -> Validation:
    graph, path, folds = course.graph, course.paths[TRAIN], recipe.stacker.folds
    rows, share = len(course.train_keys), recipe.validation.share
    non_edges = graph.user_count * graph.item_count - graph.reads.nnz
    too_few = InputError(
        path,
        f"too few edges to validate: {share:.1%} of {rows:,} rows ({graph.reads.nnz:,} distinct) "
        f"does not give each of {folds} folds an edge and a non-edge",
    )
    if held_out_count(rows, share) < folds:
        raise too_few
    if non_edges < folds:
        raise InputError(
            path,
            f"too few non-edges to sample negatives: only {non_edges} of the "
            f"{graph.user_count:,} x {graph.item_count:,} user-item pairs are not edges",
        )
    validation = split_by_row(graph, course.train_keys, share, recipe.validation.seed)
    positives = int(validation.labels.sum())
    if min(positives, len(validation.pairs) - positives) < folds:
        raise too_few
    return validation


def _stack(
    course: Course,
    recipe: Recipe,
    validation: Validation,
    pairs: Pairs,
    new: Array,
    stages: Stages,
    cache: StageCache,
) -> Array:
    """The out-of-fold scores of the validation pairs, then the scores of `pairs[new]`."""
    graph, seed = course.graph, recipe.validation.seed
    # Candidates and content reach the first stage only by adding nodes with no edges.
    edges = [course.digests.get(name) for name in (TRAIN, COAUTHORS, CITATIONS)]
    context = FitContext(seed, stages, cache, [edges, course.nodes_digest, recipe.validation])
    fitted = fit_families(recipe.features, validation.graph, context)
    stages.subject = "validation"
    features = feature_matrix(fitted, validation.graph, validation.pairs, stages)
    if not features.columns:
        raise SettingError(f"the recipe {recipe.name} gives no feature columns for this data")
    stages.subject = f"{len(features.columns)} columns"
    boosters, out_of_fold = fit_stacker(features, validation.labels, recipe.stacker, seed, stages)
    stages.subject = "candidates"
    scores = predict(boosters, feature_matrix(fitted, graph, pairs, stages), new, stages)
    stages.subject = ""
    return graph.backend.xp.concatenate([out_of_fold, scores])


def _validation_metrics(validation: Validation, scores: Array) -> dict[str, Any]:
    graph, pairs, labels = validation.graph, validation.pairs, validation.labels
    threshold = best_threshold(labels, scores)
    repeated = is_member(pair_keys(pairs.users, pairs.items, graph.item_count), graph.read_keys)
    return classification(labels, scores >= threshold) | {
        "auc": auc(labels, scores),
        "threshold": threshold,
        "pairs": len(pairs),
        "positives": int(labels.sum()),
        "positives_repeated_in_training": int(repeated.sum()),
    }


def predict_course(
    course: Course, recipe: Recipe, stages: Stages, cache: StageCache
) -> Predictions:
    graph, row_keys = course.graph, course.candidate_keys
    xp = graph.backend.xp
    with stages.stage("split", len(course.train_keys) + len(row_keys), "rows"):
        validation = _checked_split(course, recipe)
        keys, pair_of_row = distinct_with_inverse(row_keys)
        pairs, known = Pairs.from_keys(keys, graph.item_count), is_member(keys, graph.read_keys)
        new = xp.flatnonzero(~known)
    stacked = cache.fetch(
        "scores",
        [course.digests, recipe.validation, recipe.features, recipe.stacker],
        lambda: _stack(course, recipe, validation, pairs, new, stages, cache),
    )
    with stages.stage("decide", len(row_keys), "rows"):
        out_of_fold = stacked[: len(validation.pairs)]
        scores = xp.ones(len(pairs), dtype=np.float32)
        scores[new] = xp.minimum(stacked[len(validation.pairs) :], HIGHEST_NEW_SCORE)
        degrees = graph.reads.degrees
        rows = Scored(scores[pair_of_row], known[pair_of_row], degrees[pairs.users[pair_of_row]])
        held_out = Scored(out_of_fold, validation.labels, degrees[validation.pairs.users])
        predicted, cut = decide(rows, row_keys, held_out, recipe.decision)
        metrics = {
            "data": {
                "users": graph.user_count,
                "items": graph.item_count,
                "training_rows": len(course.train_keys),
                "training_edges": graph.reads.nnz,
                "candidates": len(row_keys),
                "distinct_candidates": len(pairs),
                "known_positives": int(rows.positive.sum()),
            },
            "validation": _validation_metrics(validation, out_of_fold),
            "decision": cut | {"predicted_positives": int(predicted.sum())},
        }
    return Predictions(rows.scores, predicted, metrics)
