"""Training on folds of distinct edges, each with a first stage that never saw them.

The first stage is then fitted once more, on the whole graph, to score the candidates.
"""

from dataclasses import replace
from typing import Any

from rapidsrec.backend import Array
from rapidsrec.data.course import Course
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.data.split import split_by_pair
from rapidsrec.features import FitContext
from rapidsrec.metrics import with_intervals
from rapidsrec.recipes import Recipe
from rapidsrec.stack.decision import Scored
from rapidsrec.stack.matrix import FeatureMatrix, feature_matrix, fit_families
from rapidsrec.stack.stacker import fit_calibrated, predict

EVEN_ODDS = 0.5


class ByPair:
    calibrated = True

    def __init__(self, course: Course, recipe: Recipe) -> None:
        self.recipe, self.xp = recipe, course.graph.backend.xp
        self.folds = folds = split_by_pair(course.graph, recipe.validation)
        join = self.xp.concatenate
        self.labels = join([fold.labels for fold in folds])
        self.judged = join([fold.judged for fold in folds])
        self.matched = join([fold.matched for fold in folds])
        self.readers = join([fold.graph.reads.T.degrees[fold.pairs.items] for fold in folds])
        self.degrees = course.graph.reads.degrees[join([fold.pairs.users for fold in folds])]
        self.held_out = self.xp.flatnonzero(self.judged | self.matched)
        self.held_out_count = len(self.held_out)

    def _features(self, graph: Graph, pairs: Pairs, context: FitContext) -> FeatureMatrix:
        fitted = fit_families(self.recipe.features, graph, context)
        return feature_matrix(fitted, graph, pairs, context.stages)

    def _fold_features(self, content: Array | None, context: FitContext) -> FeatureMatrix:
        parts = [
            self._features(
                replace(fold.graph, content=content),
                fold.pairs,
                replace(context, graph_identity=[context.graph_identity, number]),
            ).columns
            for number, fold in enumerate(context.stages.each("fold", self.folds))
        ]
        join = self.xp.concatenate
        return FeatureMatrix({name: join([part[name] for part in parts]) for name in parts[0]})

    def scores(self, graph: Graph, pairs: Pairs, new: Array, context: FitContext) -> Array:
        xp, stages, settings = self.xp, context.stages, self.recipe.stacker
        features = self._fold_features(graph.content, context)
        seen, watched = (
            (features.rows(xp.flatnonzero(rows)), self.labels[rows])
            for rows in (~(self.judged | self.matched), self.judged)
        )
        scorer = fit_calibrated(seen, watched, settings, context.seed, stages)
        parts = [predict(scorer, features, self.held_out, stages)]
        if len(new):
            with stages.about("candidates"):
                features = self._features(graph, Pairs(pairs.users[new], pairs.items[new]), context)
                parts.append(predict(scorer, features, xp.arange(len(new)), stages))
        return xp.concatenate(parts)

    def judge(self, scores: Array) -> tuple[Scored, dict[str, Any]]:
        labels, judged, matched, readers, degrees = (
            column[self.held_out]
            for column in (self.labels, self.judged, self.matched, self.readers, self.degrees)
        )

        def among(rows: Array) -> dict[str, Any]:
            return with_intervals(labels[rows], scores[rows], EVEN_ODDS)

        metrics = among(judged) | {
            "threshold": EVEN_ODDS,
            "folds": len(self.folds),
            "items_with_no_readers": among(judged & (readers == 0)),
            "items_with_1_to_3_readers": among(judged & (readers >= 1) & (readers <= 3)),
            "popularity_matched": among(labels | matched),
        }
        return Scored(scores[judged], labels[judged], degrees[judged]), metrics
