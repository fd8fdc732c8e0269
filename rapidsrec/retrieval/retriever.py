"""Gathers candidates from any number of sources."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.embeddings.audiences import Audiences
from rapidsrec.engines.estimators import Estimators
from rapidsrec.features.common.family import family
from rapidsrec.features.common.matrix import Features
from rapidsrec.features.recency import HALF_LIVES
from rapidsrec.ops.arrays import distinct
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import pair_keys, split_keys
from rapidsrec.ops.tables import sparse_product
from rapidsrec.retrieval.histories import Histories
from rapidsrec.retrieval.neighbours import Neighbours
from rapidsrec.retrieval.sources import (
    AudienceSource,
    ChainSource,
    FewOf,
    NearestSource,
    NeighbourSource,
    PathSource,
    PopularSource,
    Query,
    Source,
)
from rapidsrec.runtime.settings import Settings, within

# Neighbours seldom reach an item with up to this many users, so its content is searched.
RARE = 2


class RetrievalSettings(Settings):
    candidates: int = within(1, 10_000, default=200)  # per user, by neighbours or paths
    similar: int = within(0, 10_000, default=50)  # per user, by content
    budget: int = within(1, 100_000, default=1500)  # edges per hop and item of the user


@dataclass(frozen=True)
class Retriever:
    graph: Graph
    sources: Sequence[Source]  # asked in this order

    def candidates(self, histories: Histories, count: int, allowed: Array | None = None) -> Pairs:
        """For sorted, distinct users: about `count` or more allowed items that each one lacks."""
        xp, size, users = self.graph.backend.xp, self.graph.item_count, histories.users
        query, keys = Query(histories, min(count, size), allowed), xp.empty(0, np.int64)
        seen, bounds = histories.seen.keys, xp.arange(len(users) + 1) * size
        for source in self.sources:
            starts = xp.searchsorted(keys, bounds)
            if len(found := pair_keys(*source(query, starts[1:] - starts[:-1]), size)):
                keys = distinct(xp.concatenate([keys, found]))
                at = xp.searchsorted(keys, seen).clip(None, len(keys) - 1)
                keys = xp.delete(keys, at[keys[at] == seen])
        places, items = split_keys(keys, size)
        return Pairs(users[places], items)


def path_sources(graph: Graph, settings: RetrievalSettings) -> list[Source]:
    """Each fills the lists that are still short."""
    return [PathSource(graph, settings.budget), PopularSource(graph)]


def history_sources(
    graph: Graph,
    neighbours: Neighbours,
    content: Array | None,
    settings: RetrievalSettings,
    estimators: Estimators,
    is_dated: bool,
) -> list[Source]:
    """`content` has a unit row for each item."""
    sources: list[Source] = [NeighbourSource(neighbours)]
    if graph.user_links.nnz:
        chain = graph.user_links.row_normalised(), graph.interactions.normalised(0.5, 0)
        sources.append(ChainSource(graph, chain, settings.budget))
    if content is not None and settings.similar:

        def profiles(histories: Histories) -> Array:
            return sparse_product(histories["mixed"], content[None])[0]

        sources.append(NearestSource(graph, content, profiles, settings.similar, estimators, RARE))
    if is_dated:
        shares = graph.sequences.recent_shares(HALF_LIVES["short"])
        sources.append(FewOf(PopularSource(graph, shares)))
    return sources + path_sources(graph, settings)


def family_sources(
    features: Features, families: Iterable[str], settings: RetrievalSettings, estimators: Estimators
) -> list[Source]:
    """What these families can judge."""
    graph, sources = features.graph, list[Source]()
    for name in families:
        offers, prepared = family(name), features.prepared(name)
        sources += [ChainSource(graph, each, settings.budget) for each in offers.chains(prepared)]
        if (shares := offers.shares(prepared)) is not None:
            sources.append(FewOf(PopularSource(graph, shares)))
        if settings.similar and (space := offers.space(prepared)) is not None:
            sources.append(NearestSource.in_space(graph, space, settings.similar, estimators))
        if isinstance(prepared, Audiences):
            sources.append(FewOf(AudienceSource(PopularSource(graph), prepared)))
    return sources
