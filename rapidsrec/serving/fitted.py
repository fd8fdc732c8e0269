"""All that `fit` learns, and its extension to new users and items without retraining."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rapidsrec.backend import Array, Rebuildable
from rapidsrec.bundle import Bundle
from rapidsrec.data.dataset import Dataset
from rapidsrec.data.graph import Graph
from rapidsrec.data.item_features import ItemFeatures
from rapidsrec.data.sources import Sources
from rapidsrec.engines.builtin import Engine
from rapidsrec.errors import InputError
from rapidsrec.models.topics import as_topics
from rapidsrec.ops.arrays import ratio
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.tables import row_norms, sparse_product, unit_rows
from rapidsrec.progress import Stages
from rapidsrec.recipes import Recipe
from rapidsrec.stack.matrix import Features
from rapidsrec.stack.retrieval import Retriever
from rapidsrec.stack.stacker import Stacker

# A new item with content and no edges takes the vectors of this many items like it.
LOOKALIKES = 10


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
            fold_in = _FoldIn(self.data.graph, data.graph, stages.engine)
            learnt = {
                name: [
                    m | {"vectors": fold_in(m["vectors"])} if "vectors" in m else m for m in models
                ]
                for name, models in self.learnt.items()
            }
        return replace(self, data=data, learnt=learnt)


class _FoldIn:
    """Gives each node that had no edges its neighbours' mean direction, at a usual length."""

    def __init__(self, old: Graph, new: Graph, engine: Engine) -> None:
        xp, union = new.backend.xp, new.normalised_union
        self.nodes = new.node_count
        items = xp.arange(old.item_count - 1)
        self.was = xp.concatenate([xp.arange(old.user_count - 1), items + old.user_count])
        self.now = xp.concatenate([xp.arange(old.user_count - 1), items + new.user_count])
        self.spare = old.user_count - 1, old.node_count - 1
        self.users = new.user_count
        trained = xp.zeros(new.node_count, dtype=bool)
        trained[self.now] = old.normalised_union.degrees[self.was] > 0
        edges = union.where(~trained[union.rows] & trained[union.indices])
        is_new_item = xp.arange(new.item_count) >= old.item_count - 1
        cold = xp.flatnonzero(is_new_item & (edges.degrees[self.users :] == 0))
        warm = xp.flatnonzero(trained[self.users :])
        if new.content is not None and len(cold := cold[(new.content[cold] != 0).any(axis=1)]):
            count = min(LOOKALIKES, len(warm))
            nearest = engine.nearest(unit_rows(new.content[warm]))(
                unit_rows(new.content[cold]), count
            )
            ends = (end.astype(np.int32) for end in (xp.repeat(cold, count), warm[nearest.ravel()]))
            alike = Csr.from_edges(next(ends), next(ends), (new.item_count,) * 2)
            edges = Csr.from_blocks([(edges, 0, 0), (alike, self.users, self.users)], union.shape)
        self.edges, self.folded = edges, xp.flatnonzero(edges.degrees > 0)
        # Trained nodes of the same side and the nearest degree lend their lengths.
        keys = union.degrees.astype(np.int64) + (
            (xp.arange(self.nodes) >= self.users).astype(np.int64) << 32
        )
        peers = xp.flatnonzero(trained)
        peers = peers[xp.argsort(keys[peers], kind="stable")]
        first = xp.searchsorted(keys[peers], keys[self.folded])
        self.peers = peers[xp.minimum(first[:, None] + xp.arange(LOOKALIKES), len(peers) - 1)]

    def __call__(self, vectors: Array) -> Array:
        backend = self.edges.backend
        out = backend.table(len(vectors), self.nodes, vectors.shape[2], zeroed=False)
        out[:, : self.users], out[:, self.users :] = (vectors[:, at][:, None] for at in self.spare)
        out[:, self.now] = vectors[:, self.was]
        for table in range(len(out) if len(self.folded) else 0):
            sums = sparse_product(self.edges, out[table : table + 1])[0][self.folded]
            lengths = row_norms(out[table])[self.peers].mean(axis=1)
            out[table][self.folded] = sums * ratio(lengths, row_norms(sums))[:, None]
        return out
