"""All that training learns, and the fitting of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from rapidsrec.data.dataset import Dataset
from rapidsrec.embeddings.audiences import Audiences
from rapidsrec.engines.estimators import Estimators
from rapidsrec.features.common.matrix import Features
from rapidsrec.features.common.new_items import NewItemColumns, are_new
from rapidsrec.model.likeness import Likeness
from rapidsrec.model.new_items import NewItems
from rapidsrec.ops.backend import Array, Rebuildable
from rapidsrec.ranking.stacker import Stacker
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.retrieval.neighbours import Neighbours, QuickLists
from rapidsrec.retrieval.retriever import Retriever, build_retriever
from rapidsrec.retrieval.sources import AudienceSource, PopularSource
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context
from rapidsrec.training.content import Topics, reduce_content
from rapidsrec.training.neighbours import fit_neighbours
from rapidsrec.training.new_items import fit_new_item_ranker
from rapidsrec.training.newcomers import newcomer_shares
from rapidsrec.training.repeats import RepeatColumns, fit_repeater
from rapidsrec.training.train import train_stackers
from rapidsrec.training.validation import Validation


@dataclass(frozen=True, eq=False)
class FittedModel(Rebuildable):
    recipe: Recipe
    dataset: Dataset  # whose users and items have their content as their only attribute
    topics: Topics
    trained: dict[str, list[Bundle]]  # the first-stage models of each family
    scorer: Stacker
    ranker: Stacker  # the scorer again, if none was trained
    metrics: dict[str, Any]
    repeater: Stacker | None = None  # if the log had repeats to learn from
    new_item_ranker: Stacker | None = None  # if items had attributes, and enough edges
    saved_neighbours: Neighbours | None = None
    check_probes: Callable[[], None] | None = None  # if loading left that until they are needed

    @cached_property
    def features(self) -> Features:
        if self.check_probes:
            self.check_probes()
        return Features(self.recipe.features, self.trained, self.dataset.graph)

    @cached_property
    def has_leads(self) -> Array:
        """For each user, whether anything ties it to an item. Only then can the ranker serve it."""
        graph = self.dataset.graph
        if graph.is_one_type:
            has_content = graph.content is not None and graph.content.any(axis=1)
            return (graph.item_links.degrees > 0) | has_content
        return graph.normalised_union.degrees[: graph.user_count] > 0

    @cached_property
    def popular(self) -> PopularSource:
        """For unknown users."""
        graph = self.dataset.graph
        is_dated = graph.has_times and self.recipe.validation.predict == "later"
        return PopularSource(graph, newcomer_shares(graph) if is_dated else None)

    @cached_property
    def by_audience(self) -> AudienceSource | None:
        """For users with features and no edges."""
        graph = self.dataset.graph
        return (
            None if graph.user_content is None else AudienceSource(self.popular, Audiences(graph))
        )

    @cached_property
    def _quick(self) -> dict[str, QuickLists]:
        return {}

    def quick(self, context: Context) -> QuickLists:
        """The neighbours are found when first needed, unless they were saved."""
        if not self._quick:
            graph, cut = self.dataset.graph, self.recipe.validation
            found = self.saved_neighbours or fit_neighbours(graph, cut, context)
            self._quick["lists"] = QuickLists(graph, found.widened(graph.item_count))
        return self._quick["lists"]

    @property
    def known_neighbours(self) -> Neighbours | None:
        """If they need not be found."""
        return self._quick["lists"].neighbours if self._quick else self.saved_neighbours

    @cached_property
    def likeness(self) -> Likeness:
        return Likeness(self.dataset.graph)

    @cached_property
    def repeat_columns(self) -> RepeatColumns:
        return RepeatColumns(self.dataset.graph)

    @cached_property
    def _retrievers(self) -> dict[Estimators, Retriever]:
        return {}

    def retriever(self, estimators: Estimators) -> Retriever:
        if estimators not in self._retrievers:
            built = build_retriever(self.features, self.recipe.ranking, estimators)
            self._retrievers[estimators] = built
        return self._retrievers[estimators]

    @cached_property
    def _new_items(self) -> dict[Estimators, NewItems | None]:
        return {}

    def new_items(self, estimators: Estimators) -> NewItems | None:
        """If there are any, and a stacker to order them."""
        if self.new_item_ranker and estimators not in self._new_items:
            graph, found = self.dataset.graph, None
            if bool((is_new := are_new(graph)).any()):
                columns = NewItemColumns(graph, is_new, estimators)
                found = NewItems(columns, self.new_item_ranker, self.recipe.ranking.budget)
            self._new_items[estimators] = found
        return self._new_items.get(estimators)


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
    fitted = FittedModel(
        recipe, dataset, topics, trained, stackers.scorer, stackers.ranker, metrics
    )
    if with_ranker:
        repeater = fit_repeater(dataset.graph, recipe.validation, context)
        of_new_items = fit_new_item_ranker(dataset.graph, recipe, context)
        fitted = replace(fitted, repeater=repeater, new_item_ranker=of_new_items)
    return fitted, validation
