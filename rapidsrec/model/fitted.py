"""All that training learns, and the fitting of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from rapidsrec.data.dataset import Dataset
from rapidsrec.data.graph import Pairs
from rapidsrec.embeddings.audiences import Audiences
from rapidsrec.engines.estimators import Estimators
from rapidsrec.features.common.matrix import FeatureMatrix, Features
from rapidsrec.features.common.new_items import NewItemColumns, are_new
from rapidsrec.model.likeness import Likeness
from rapidsrec.model.new_items import NewItems
from rapidsrec.ops.arrays import distinct
from rapidsrec.ops.backend import Array, Rebuildable
from rapidsrec.ranking.stacker import Stacker
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.retrieval.columns import PREFIX
from rapidsrec.retrieval.histories import Views
from rapidsrec.retrieval.index import ListIndex
from rapidsrec.retrieval.neighbours import Neighbours
from rapidsrec.retrieval.sources import AudienceSource, PopularSource
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context
from rapidsrec.training.content import Topics, reduce_content
from rapidsrec.training.neighbours import NeighbourFinder, refreshed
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
    pruner: Stacker | None = None  # if it can spare the ranker most candidates at little loss
    saved_neighbours: Neighbours | None = None
    stale_items: Array | None = None  # whose saved neighbours predate some of their edges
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
        is_dated = self.recipe.is_dated(graph.has_times)
        return PopularSource(graph, newcomer_shares(graph) if is_dated else None)

    @cached_property
    def by_audience(self) -> AudienceSource | None:
        """For users with features and no edges."""
        graph = self.dataset.graph
        return (
            None if graph.user_content is None else AudienceSource(self.popular, Audiences(graph))
        )

    @cached_property
    def _found(self) -> list[Neighbours]:
        return []

    def neighbours(self, context: Context) -> Neighbours:
        """Those that were not saved are found when first needed."""
        if not self._found:
            graph, saved, stale = self.dataset.graph, self.saved_neighbours, self.stale_items
            if saved is None or (stale is not None and not saved.mix.weights):
                finder = NeighbourFinder.tuned(graph, self.recipe.validation, context)
                found = finder(graph, context)
            elif stale is not None:
                found = refreshed(saved, graph, stale, context)
            else:
                found = saved.widened(graph.item_count)
            self._found.append(found)
        return self._found[0]

    def settled(self) -> "FittedModel":
        """With the neighbours that it has found as its saved ones."""
        if not self._found:
            return self
        return replace(self, saved_neighbours=self._found[0], stale_items=None)

    @cached_property
    def views(self) -> Views:
        """For quick lists, once there are neighbours."""
        return Views.of_graph(self.dataset.graph, self._found[0].mix.half_life)

    @cached_property
    def likeness(self) -> Likeness:
        return Likeness(self.dataset.graph)

    @cached_property
    def repeat_columns(self) -> RepeatColumns:
        return RepeatColumns(self.dataset.graph)

    @cached_property
    def ranker_groups(self) -> list[str]:
        """Of its columns: families, and the groups of the lists' own."""
        return list(dict.fromkeys(column.partition(".")[0] for column in self.ranker.columns))

    @property
    def ranks_by_history(self) -> bool:
        """Not so before format 5, or where the scorer orders the lists."""
        return any(group.startswith(PREFIX) for group in self.ranker_groups)

    @cached_property
    def _indexes(self) -> dict[Estimators, ListIndex]:
        return {}

    def list_index(self, context: Context) -> ListIndex:
        if (estimators := context.engine.estimators) not in self._indexes:
            graph, recipe, groups = self.dataset.graph, self.recipe, self.ranker_groups
            families = [name for name in recipe.features if name in groups]
            neighbours = self.neighbours(context) if self.ranks_by_history else None
            given = self.features, families, neighbours, recipe.ranking, estimators
            with context.stage("list index", graph.item_count, "items"):
                self._indexes[estimators] = ListIndex(*given, recipe.is_dated(graph.has_times))
        return self._indexes[estimators]

    def every_column(self, pairs: Pairs, context: Context) -> FeatureMatrix:
        """The scorer's and the ranker's."""
        columns, rest = {}, list(self.recipe.features)
        if self.ranks_by_history:
            index, rest = self.list_index(context), [n for n in rest if n not in self.ranker_groups]
            histories = index.histories(distinct(pairs.users))
            columns = index.for_ranker(histories, pairs, context).columns
        return FeatureMatrix(self.features.matrix(pairs, context, rest).columns | columns)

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
        fitted = replace(
            fitted,
            repeater=fit_repeater(dataset.graph, recipe.validation, context),
            new_item_ranker=fit_new_item_ranker(dataset.graph, recipe, context),
            pruner=stackers.pruner,
            saved_neighbours=stackers.split.neighbours(),
        )
    return fitted, validation
