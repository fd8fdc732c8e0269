"""All that lists need of a graph. It is built once, and no query changes it."""

from collections.abc import Sequence

from rapidsrec.data.graph import Pairs
from rapidsrec.engines.estimators import Estimators
from rapidsrec.features.common.family import family
from rapidsrec.features.common.matrix import FeatureMatrix, Features
from rapidsrec.ops.backend import Array
from rapidsrec.retrieval.columns import ListColumns
from rapidsrec.retrieval.histories import Histories, Views
from rapidsrec.retrieval.neighbours import Neighbours
from rapidsrec.retrieval.retriever import (
    RetrievalSettings,
    Retriever,
    family_sources,
    history_sources,
    path_sources,
)
from rapidsrec.runtime.context import Context


class ListIndex:
    def __init__(
        self,
        features: Features,
        families: Sequence[str],
        neighbours: Neighbours | None,
        settings: RetrievalSettings,
        estimators: Estimators,
        is_dated: bool,
    ) -> None:
        """The ranker sees `families`, and with `neighbours` the lists' own columns too.

        `is_dated` says that the lists are for the time after the log's last moment.
        """
        self.graph = graph = features.graph
        self._features, self._families = features, families
        self._half_life = neighbours.mix.half_life if neighbours else None
        self._views = Views.of_graph(graph, self._half_life)
        self._own = ListColumns(features, neighbours) if neighbours else None
        if neighbours and self._own:
            content = self._own.content
            sources = history_sources(graph, neighbours, content, settings, estimators, is_dated)
        else:
            sources = path_sources(graph, settings)
        sources += family_sources(features, families, settings, estimators)
        self._retriever = Retriever(graph, sources)

    @property
    def serves_visitors(self) -> bool:
        """Otherwise a visitor must first be added to the graph."""
        return bool(self._own) and all(family(name).SERVES_VISITORS for name in self._families)

    def _completed(self, histories: Histories) -> Histories:
        if self._own:
            self._own.add_views(histories)
        return histories

    def histories(self, users: Array) -> Histories:
        """Of sorted, distinct users."""
        return self._completed(Histories.of_users(self.graph, self._views, users))

    def visitor(self, items: Array) -> Histories:
        return self._completed(Histories.of_visitor(self.graph, self._half_life, items))

    def candidates(self, histories: Histories, count: int, allowed: Array | None = None) -> Pairs:
        return self._retriever.candidates(histories, count, allowed)

    def for_pruner(self, histories: Histories, pairs: Pairs, context: Context) -> FeatureMatrix:
        with context.stage("list features", len(pairs), "pairs"):
            return FeatureMatrix(dict(self._own.for_pruner(histories, pairs) if self._own else ()))

    def for_ranker(
        self,
        histories: Histories,
        pairs: Pairs,
        context: Context,
        known: FeatureMatrix | None = None,
    ) -> FeatureMatrix:
        """`known` are the pairs' columns `for_pruner`, if those are at hand."""
        columns = (known or self.for_pruner(histories, pairs, context)).columns
        with context.stage("list features", 0, "pairs"):
            columns = columns | dict(self._own.others(histories, pairs) if self._own else ())
        return FeatureMatrix(
            self._features.matrix(pairs, context, self._families).columns | columns
        )
