"""Gathers candidates from any number of sources."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.embeddings.audiences import Audiences
from rapidsrec.engines.estimators import Estimators
from rapidsrec.features.common.family import family
from rapidsrec.features.common.matrix import Features
from rapidsrec.ops.arrays import distinct, is_member
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import pair_keys
from rapidsrec.retrieval.sources import (
    AudienceSource,
    ChainSource,
    FewOf,
    NearestSource,
    PathSource,
    PopularSource,
    Query,
    Source,
)
from rapidsrec.runtime.settings import Settings, within


class RetrievalSettings(Settings):
    candidates: int = within(1, 10_000, default=150)  # per user, by paths
    similar: int = within(0, 10_000, default=50)  # per user, by content
    budget: int = within(1, 100_000, default=1500)  # edges per hop and item of the user


@dataclass(frozen=True)
class Retriever:
    graph: Graph
    sources: Sequence[Source]  # asked in this order

    def candidates(self, users: Array, count: int, allowed: Array | None = None) -> Pairs:
        """For sorted, distinct users: about `count` or more allowed items that each one lacks."""
        graph, xp = self.graph, self.graph.backend.xp
        query, keys = Query(users, min(count, graph.item_count), allowed), xp.empty(0, np.int64)
        for source in self.sources:
            ends = source(query, Pairs.from_keys(keys, graph.item_count))
            if len(found := pair_keys(*ends, graph.item_count)):
                keys = distinct(xp.concatenate([keys, found[~is_member(found, graph.barred.keys)]]))
        return Pairs.from_keys(keys, graph.item_count)


def build_retriever(
    features: Features, settings: RetrievalSettings, estimators: Estimators
) -> Retriever:
    """Paths first, popular items to fill short lists, and then what the families can judge."""
    graph = features.graph
    sources: list[Source] = [PathSource(graph, settings.budget), popular := PopularSource(graph)]
    for name in features.configs:
        offers, prepared = family(name), features.prepared(name)
        sources += [ChainSource(graph, each, settings.budget) for each in offers.chains(prepared)]
        if (shares := offers.shares(prepared)) is not None:
            sources.append(FewOf(PopularSource(graph, shares)))
        if settings.similar and (space := offers.space(prepared)) is not None:
            sources.append(NearestSource(graph, space, settings.similar, estimators))
        if isinstance(prepared, Audiences):
            sources.append(FewOf(AudienceSource(popular, prepared)))
    return Retriever(graph, sources)
