"""The first stage on one graph: its models, each trained once, and its families' columns.

Every model, and every family's columns, is a task for a worker and an entry in the cache.
"""

from dataclasses import dataclass
from functools import cached_property

from rapidsrec.data.dataset import Dataset
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import FirstStageModel, family
from rapidsrec.features.common.matrix import Features
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.retrieval.neighbours import Neighbours
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context, Pending
from rapidsrec.runtime.settings import Settings
from rapidsrec.runtime.tasks import cached, start_task
from rapidsrec.training.folds import Fold, cut_folds, is_cut_by_user
from rapidsrec.training.neighbours import NeighbourFinder


def _family_columns(
    name: str, config: Settings, trained: list[Bundle], graph: Graph, pairs: Pairs, context: Context
) -> Bundle:
    return Features({name: config}, {name: trained}, graph).matrix(pairs, context).columns


def _graph_key(recipe: Recipe, fold: int | None, uses_content: bool) -> list[object]:
    cut = recipe.validation
    held_out = None if fold is None else [fold, cut.split, cut.share, cut.predict]
    return [cut.seed, held_out, uses_content and recipe.content]


def columns_key(recipe: Recipe, fold: int | None, name: str) -> list[object]:
    """All that a family's columns depend on, besides the data."""
    cut, config = recipe.validation, recipe.features[name]
    models = family(name).models(config)
    uses_content = family(name).USES_CONTENT or any(each.uses_content for each in models)
    sizes = (
        cut.negatives,
        cut.most_positives,
        cut.fewest_negatives and (cut.fewest_negatives, cut.positives),
    )
    return [_graph_key(recipe, fold, uses_content), sizes, name, config]


class FirstStage:
    """`graph` is that of the fold with this number, or the whole graph if `fold` is None."""

    def __init__(self, graph: Graph, fold: int | None, recipe: Recipe, context: Context) -> None:
        self._graph, self._fold, self._recipe, self._context = graph, fold, recipe, context
        self._subject = [] if fold is None else [f"fold {fold + 1}"]
        self._started: dict[FirstStageModel, Pending] = {}

    def start_models(self, name: str) -> list[Pending]:
        context, models = self._context, family(name).models(self._recipe.features[name])
        for number, model in enumerate(models, 1):
            if model not in self._started:
                key = [_graph_key(self._recipe, self._fold, model.uses_content), model.settings]
                which = [f"model {number} of {len(models)}"] * (len(models) > 1)
                with context.progress.about(*self._subject, *which):
                    task = model.train, self._graph, model.settings
                    self._started[model] = start_task(context, name, key, *task)
        return [self._started[model] for model in models]

    def start_columns(self, name: str, pairs: Pairs) -> Pending:
        """`pairs` are the fold's. This waits for the family's models."""
        trained = [wait() for wait in self.start_models(name)]
        task = _family_columns, name, self._recipe.features[name], trained, self._graph, pairs
        with self._context.progress.about(*self._subject):
            key = columns_key(self._recipe, self._fold, name)
            return start_task(self._context, "columns", key, *task)

    def trained(self) -> dict[str, list[Bundle]]:
        """The result of each model of each family."""
        pending = {name: self.start_models(name) for name in self._recipe.features}
        return {name: [wait() for wait in waits] for name, waits in pending.items()}


@dataclass(frozen=True, eq=False)
class Split:
    """The folds, and the first stage of each. Cut on first use, so that a cached fit cuts none."""

    dataset: Dataset
    recipe: Recipe
    context: Context

    @cached_property
    def folds(self) -> list[Fold]:
        cut = self.recipe.validation
        if cut.predict == "later" and is_cut_by_user(self.dataset.graph, cut):
            self.context.log("few users come back, so the model learns each one's next event")
        with self.context.stage("split", self.dataset.graph.interactions.nnz, "edges"):
            return cut_folds(self.dataset, self.recipe, self.context.engine.sampler)

    @cached_property
    def neighbour_finder(self) -> NeighbourFinder:
        return NeighbourFinder.tuned(self.dataset.graph, self.recipe.validation, self.context)

    def neighbours(self) -> Neighbours:
        """In the whole graph."""

        def find() -> Bundle:
            return self.neighbour_finder(self.dataset.graph, self.context).as_bundle()

        key = [self.recipe.validation, self.recipe.content]
        return Neighbours.from_bundle(cached(self.context, "neighbours", key, find))

    @cached_property
    def first_stages(self) -> list[FirstStage]:
        return [FirstStage(f.graph, n, self.recipe, self.context) for n, f in enumerate(self.folds)]
