"""The first stage on one graph: its models, each trained once, and its families' columns.

Every model, and every family's columns, is a task for a worker and an entry in the cache.
"""

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import FirstStageModel, family
from rapidsrec.features.common.matrix import Features
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context, Pending
from rapidsrec.runtime.settings import Settings
from rapidsrec.runtime.tasks import start_task


def _family_columns(
    name: str, config: Settings, trained: list[Bundle], graph: Graph, pairs: Pairs, context: Context
) -> Bundle:
    return Features({name: config}, {name: trained}, graph).matrix(pairs, context).columns


class FirstStage:
    """`graph` is that of the fold with this number, or the whole graph if `fold` is None."""

    def __init__(self, graph: Graph, fold: int | None, recipe: Recipe, context: Context) -> None:
        self._graph, self._fold, self._recipe, self._context = graph, fold, recipe, context
        self._subject = [] if fold is None else [f"fold {fold + 1}"]
        self._started: dict[FirstStageModel, Pending] = {}

    def _graph_key(self, uses_content: bool) -> list[object]:
        cut = self._recipe.validation
        held_out = None if self._fold is None else [self._fold, cut.split, cut.share]
        return [cut.seed, held_out, uses_content and self._recipe.content]

    def columns_key(self, name: str) -> list[object]:
        """All that a family's columns depend on, besides the data."""
        cut, config = self._recipe.validation, self._recipe.features[name]
        models = family(name).models(config)
        uses_content = family(name).USES_CONTENT or any(each.uses_content for each in models)
        return [self._graph_key(uses_content), cut.negatives, cut.most_positives, name, config]

    def start_models(self, name: str) -> list[Pending]:
        context, models = self._context, family(name).models(self._recipe.features[name])
        for number, model in enumerate(models, 1):
            if model not in self._started:
                key = [self._graph_key(model.uses_content), model.settings]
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
            return start_task(self._context, "columns", self.columns_key(name), *task)

    def trained(self) -> dict[str, list[Bundle]]:
        """The result of each model of each family."""
        pending = {name: self.start_models(name) for name in self._recipe.features}
        return {name: [wait() for wait in waits] for name, waits in pending.items()}
