"""All that training learns, and the fitting of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rapidsrec.data.dataset import Dataset
from rapidsrec.data.sequences import recent_shares
from rapidsrec.engines.estimators import Estimators
from rapidsrec.features.common.matrix import Features
from rapidsrec.ops.backend import Rebuildable
from rapidsrec.ranking.stacker import Stacker
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.retrieval.retriever import Retriever, build_retriever
from rapidsrec.retrieval.sources import PopularSource
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context
from rapidsrec.training.content import reduce_content
from rapidsrec.training.train import train_stackers
from rapidsrec.training.validation import Validation


@dataclass(frozen=True, eq=False)
class FittedModel(Rebuildable):
    recipe: Recipe
    dataset: Dataset  # whose items have their content as their only attribute
    topics: Bundle | None  # as `reduce_content` gives them
    trained: dict[str, list[Bundle]]  # the first-stage models of each family
    scorer: Stacker
    ranker: Stacker  # the scorer again, if none was trained
    metrics: dict[str, Any]

    @cached_property
    def features(self) -> Features:
        return Features(self.recipe.features, self.trained, self.dataset.graph)

    @cached_property
    def popular(self) -> PopularSource:
        """For unknown users."""
        graph = self.dataset.graph
        is_dated = graph.has_times and self.recipe.validation.predict == "later"
        return PopularSource(graph, recent_shares(graph) if is_dated else None)

    @cached_property
    def _retrievers(self) -> dict[Estimators, Retriever]:
        return {}

    def retriever(self, estimators: Estimators) -> Retriever:
        if estimators not in self._retrievers:
            built = build_retriever(self.features, self.recipe.ranking, estimators)
            self._retrievers[estimators] = built
        return self._retrievers[estimators]


def fit_model(
    dataset: Dataset, recipe: Recipe, context: Context, *, with_ranker: bool = True
) -> tuple[FittedModel, Validation]:
    dataset, topics = reduce_content(dataset, recipe.content, context)
    stackers = train_stackers(dataset, recipe, context, with_ranker=with_ranker)
    trained, validation = stackers.first_stage.trained(), stackers.validation
    metrics = {
        "data": dataset.sizes(),
        "validation": validation.metrics,
        "ranking": stackers.ranking_metrics,
    }
    scorer, ranker = stackers.scorer, stackers.ranker
    return FittedModel(recipe, dataset, topics, trained, scorer, ranker, metrics), validation
