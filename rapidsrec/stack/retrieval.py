"""Candidates from the whole catalogue, for the second stacker to rank. No score matrix is built."""

from dataclasses import dataclass, replace

import numpy as np

from rapidsrec.backend import Array
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.engines.builtin import Engine
from rapidsrec.features import family
from rapidsrec.features._paths import sampled_products
from rapidsrec.ops.arrays import distinct, places_in_runs, segment_places, stable_order
from rapidsrec.ops.csr import Csr, pair_keys
from rapidsrec.settings import within
from rapidsrec.stack.matrix import Features
from rapidsrec.stack.trees import TreeSettings

# The chance, against a step, of staying put. Two-hop and three-hop paths then both count.
STAY = 0.3
# Content is searched among at most this many items: the least read, which paths reach worst.
SEARCHED_ITEMS = 100_000


@dataclass(frozen=True, kw_only=True)
class RankingSettings(TreeSettings):
    candidates: int = within(1, 10_000, default=150)  # per user, by paths
    similar: int = within(0, 10_000, default=50)  # per user, by content
    budget: int = within(1, 100_000, default=1500)  # edges per hop and item of the user
    lists: int = within(10, 10**7, default=20_000)  # to train on, of all folds
    kept_negatives: float = within(0.001, 1, default=0.25)
    learning_rate: float = within(1e-4, 1, default=0.08)
    max_depth: int = within(1, 16, default=6)
    colsample_bytree: float = within(0.01, 1, default=0.4)


def most_read(graph: Graph) -> Array:
    """Every item but the spare one, by falling number of readers."""
    return stable_order(-graph.reads.T.degrees[:-1]).astype(np.int32)


def first_unread(graph: Graph, users: Array, order: Array, count: int) -> tuple[Array, Array]:
    """Each user's first `count` unread items of `order`, beside the user's position."""
    xp = graph.backend.xp
    places, ranks = segment_places(
        xp.minimum(graph.reads.degrees[users].astype(np.int64) + count, len(order))
    )
    items = order[ranks]
    unread = ~graph.reads.holds(users[places], items)
    places, items = places[unread], items[unread]
    kept = places_in_runs(places) < count
    return places[kept], items[kept]


class Retriever:
    """Takes the ends of three-hop paths, the nearest items by content, and then popular items."""

    def __init__(self, features: Features, settings: RankingSettings, engine: Engine) -> None:
        self.graph, self.settings = features.graph, settings
        graph, xp, union = self.graph, self.graph.backend.xp, self.graph.normalised_union
        start = union.top(graph.user_count)
        self._start = replace(start, data=xp.ones(start.nnz, dtype=np.float32))
        every = xp.arange(graph.node_count, dtype=np.int32)
        staying = Csr.grouped(every, every, xp.full(len(every), STAY, np.float32), union.shape)
        has_links = graph.citations.nnz or graph.coauthors.nnz
        step = (
            Csr.from_blocks([(union, 0, 0), (staying, 0, 0)], union.shape) if has_links else union
        )
        self._paths = sampled_products([(self._start, step, step)], graph, settings.budget)
        self.popular = most_read(graph)
        self._searched, self._spaces = xp.sort(self.popular[-SEARCHED_ITEMS:]), []
        for name in features.configs if settings.similar else ():
            if (space := family(name).space(features.prepared(name))) is not None:
                self._spaces.append(
                    (space, engine.nearest(space[self._searched + graph.user_count]))
                )

    def candidates(self, users: Array, at_least: int = 0, allowed: Array | None = None) -> Pairs:
        """Unread items for sorted, distinct users. `allowed` is a mask of the items."""
        graph, xp, shift = self.graph, self.graph.backend.xp, self.graph.user_count
        count = min(max(self.settings.candidates, at_least), graph.item_count)
        factors = xp.zeros(graph.node_count, dtype=np.float32)
        factors[shift:] = 1 if allowed is None else allowed
        best = self._paths.best(users, factors, self._start, count)
        found = [(xp.repeat(users, count)[best.ravel() >= 0], best[best >= 0] - shift)]
        for space, nearest in self._spaces:
            similar = min(self.settings.similar, len(self._searched))
            owner, items = (
                xp.repeat(users, similar),
                self._searched[nearest(space[users], similar).ravel()],
            )
            wanted = (factors[items + shift] > 0) & ~graph.reads.holds(owner, items)
            found.append((owner[wanted], items[wanted]))
        short = users[(best < 0).any(axis=1)]
        if len(short):
            order = self.popular if allowed is None else self.popular[allowed[self.popular]]
            places, items = first_unread(graph, short, order, count)
            found.append((short[places], items))
        keys = distinct(xp.concatenate([pair_keys(*ends, graph.item_count) for ends in found]))
        return Pairs.from_keys(keys, graph.item_count)
