"""`classic`'s training: one split by row, a first stage on the rest, and an out-of-fold stacker."""

from dataclasses import replace
from typing import Any

from rapidsrec.backend import Array
from rapidsrec.data.course import Course
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.data.split import split_by_row
from rapidsrec.features import FitContext
from rapidsrec.metrics import best_threshold, with_intervals
from rapidsrec.ops.arrays import is_member
from rapidsrec.ops.csr import pair_keys
from rapidsrec.recipes import Recipe
from rapidsrec.stack.decision import Scored
from rapidsrec.stack.matrix import feature_matrix, fit_families
from rapidsrec.stack.stacker import fit_out_of_fold, predict


class ByRow:
    calibrated = False

    def __init__(self, course: Course, recipe: Recipe) -> None:
        self.recipe, self.degrees = recipe, course.graph.reads.degrees
        folds = recipe.stacker.folds
        self.split = split_by_row(course.graph, course.train_keys, recipe.validation, folds)
        self.held_out_count = len(self.split.pairs)

    def scores(self, graph: Graph, pairs: Pairs, new: Array, context: FitContext) -> Array:
        split, recipe, stages = self.split, self.recipe, context.stages
        reduced = replace(split.graph, content=graph.content)
        fitted = fit_families(recipe.features, reduced, context)
        with stages.about("validation"):
            features = feature_matrix(fitted, reduced, split.pairs, stages)
        scorer, out_of_fold = fit_out_of_fold(
            features, split.labels, recipe.stacker, context.seed, stages
        )
        with stages.about("candidates"):  # known positives take part in the ranks
            features = feature_matrix(fitted, graph, replace(pairs, comparable=True), stages)
        return graph.backend.xp.concatenate([out_of_fold, predict(scorer, features, new, stages)])

    def judge(self, scores: Array) -> tuple[Scored, dict[str, Any]]:
        graph, pairs, labels = self.split.graph, self.split.pairs, self.split.labels
        threshold = best_threshold(labels, scores)
        keys = pair_keys(pairs.users, pairs.items, graph.item_count)
        repeated = int(is_member(keys, graph.read_keys).sum())
        metrics = with_intervals(labels, scores, threshold) | {
            "threshold": threshold,
            "inflated_by_repeats": repeated > 0,
            "positives_repeated_in_training": repeated,
        }
        return Scored(scores, labels, self.degrees[pairs.users]), metrics
