"""`classic`'s training: one split by row, a first stage on the rest, and an out-of-fold stacker."""

from typing import Any

from rapidsrec.backend import Array
from rapidsrec.data.course import Course
from rapidsrec.data.split import split_by_row
from rapidsrec.metrics import best_threshold
from rapidsrec.pipeline.training import Training
from rapidsrec.recipes import Recipe
from rapidsrec.runtime import Runtime
from rapidsrec.stack.stacker import Examples, Stacker, fit_out_of_fold


class ByRow(Training):
    calibrated, scoring_split = False, 0

    def __init__(self, course: Course, recipe: Recipe, runtime: Runtime, identity: object) -> None:
        graph, engine, folds = course.graph, runtime.stages.engine, recipe.stacker.folds
        split = split_by_row(graph, course.train_keys, recipe.validation, engine, folds)
        super().__init__(graph, [split], recipe, runtime, identity)

    @property
    def held_out(self) -> Array:
        return self.xp.arange(len(self.labels))

    @property
    def judged(self) -> Array:
        return self.xp.ones(len(self.labels), dtype=bool)

    def stack(self, examples: Examples) -> tuple[Stacker, Array]:
        return fit_out_of_fold(examples, self.recipe.stacker, self.seed, self.stages)

    def metrics(self) -> dict[str, Any]:
        split, threshold = self.splits[0], best_threshold(self.labels, self.scores)
        repeated = int(split.graph.reads.holds(split.pairs.users, split.pairs.items).sum())
        return self._measure(self.judged, threshold) | {
            "threshold": threshold,
            "inflated_by_repeats": repeated > 0,
            "positives_repeated_in_training": repeated,
        }
