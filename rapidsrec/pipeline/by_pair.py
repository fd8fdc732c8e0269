"""Training on folds of distinct edges, each with a first stage that never saw them.

The first stage is then fitted once more, on the whole graph, to score new pairs.
"""

from functools import cached_property
from typing import Any

from rapidsrec.backend import Array
from rapidsrec.data.graph import Graph
from rapidsrec.data.split import split_by_pair
from rapidsrec.pipeline.training import Training
from rapidsrec.recipes import Recipe
from rapidsrec.runtime import Runtime
from rapidsrec.stack.stacker import Examples, Stacker, fit_calibrated

EVEN_ODDS = 0.5


class ByPair(Training):
    calibrated, scoring_split = True, None

    def __init__(self, graph: Graph, recipe: Recipe, runtime: Runtime, identity: object) -> None:
        folds = split_by_pair(graph, recipe.validation, runtime.stages.engine)
        super().__init__(graph, folds, recipe, runtime, identity)
        self._judged = self.joined([fold.judged for fold in folds])
        self._matched = self.joined([fold.matched for fold in folds])

    @cached_property
    def held_out(self) -> Array:
        return self.xp.flatnonzero(self._judged | self._matched)

    @property
    def judged(self) -> Array:
        return self._judged[self.held_out]

    def stack(self, examples: Examples) -> tuple[Stacker, Array]:
        seen, settings = ~(self._judged | self._matched), self.recipe.stacker
        stacker = fit_calibrated(examples, seen, self._judged, settings, self.seed, self.stages)
        return stacker, stacker.predict(examples.features, self.stages, self.held_out)

    def metrics(self) -> dict[str, Any]:
        judged, readers = self.judged, self.readers
        return self._measure(judged, EVEN_ODDS) | {
            "threshold": EVEN_ODDS,
            "folds": len(self.splits),
            "items_with_no_readers": self._measure(judged & (readers == 0), EVEN_ODDS),
            "items_with_1_to_3_readers": self._measure(
                judged & (readers >= 1) & (readers <= 3), EVEN_ODDS
            ),
            "popularity_matched": self._measure(
                (self.labels | self._matched)[self.held_out], EVEN_ODDS
            ),
        }
