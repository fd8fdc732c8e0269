"""All that `fit` learns, and its extension to new users and items without retraining."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from rapidsrec.backend import Rebuildable
from rapidsrec.bundle import Bundle
from rapidsrec.data.dataset import Dataset
from rapidsrec.data.item_features import ItemFeatures
from rapidsrec.data.sources import Sources
from rapidsrec.engines.builtin import Engine
from rapidsrec.errors import InputError
from rapidsrec.models.topics import as_topics
from rapidsrec.progress import Stages
from rapidsrec.recipes import Recipe
from rapidsrec.serving.fold_in import FoldIn
from rapidsrec.stack.matrix import Features
from rapidsrec.stack.retrieval import Retriever
from rapidsrec.stack.stacker import Stacker


@dataclass(frozen=True, eq=False)
class Fitted(Rebuildable):
    recipe: Recipe
    data: Dataset  # its content is in topics, if there are any
    topics: Bundle | None  # as `Training.topics`
    learnt: dict[str, list[Bundle]]
    scorer: Stacker
    ranker: Stacker
    metrics: dict[str, Any]

    @cached_property
    def features(self) -> Features:
        return Features(self.recipe.features, self.learnt, self.data.graph)

    @cached_property
    def _retrievers(self) -> dict[str, Retriever]:
        return {}

    def retriever(self, engine: Engine) -> Retriever:
        if engine.name not in self._retrievers:
            self._retrievers[engine.name] = Retriever(self.features, self.recipe.ranking, engine)
        return self._retrievers[engine.name]

    def _projected(self, given: ItemFeatures, stages: Stages) -> ItemFeatures | None:
        content = self.data.graph.content
        if content is None:
            if self.topics is None:
                raise InputError(given.source, "the model was fitted without item features")
            stages.say(f"{given.source} is not used: the model left its own item features out")
            return None
        width = len(self.topics["centre"]) if self.topics else content.shape[1]
        if given.matrix.shape[1] != width:
            raise InputError(
                given.source, f"expected {width} features, found {given.matrix.shape[1]}"
            )
        if not self.topics:
            return given
        return replace(
            given, matrix=as_topics(stages.backend.xp.asarray(given.matrix), self.topics)
        )

    def extended(self, sources: Sources, stages: Stages) -> "Fitted":
        with stages.stage("cold start", len(sources.interactions), "rows"):
            given = sources.item_features and self._projected(sources.item_features, stages)
            data = self.data.extended(replace(sources, item_features=given))
            fold_in = FoldIn(self.data.graph, data.graph, stages.engine)
            learnt = {
                name: [
                    m | {"vectors": fold_in(m["vectors"])} if "vectors" in m else m for m in models
                ]
                for name, models in self.learnt.items()
            }
        return replace(self, data=data, learnt=learnt)
