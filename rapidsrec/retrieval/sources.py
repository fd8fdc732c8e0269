"""Sources of candidates. A new one needs only to be callable as a `Source`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.data.sequences import NOW, Sequences, recent_shares
from rapidsrec.engines.estimators import Estimators
from rapidsrec.features.common.paths import sampled_products
from rapidsrec.features.common.steps import RECENT, SOON, damped, either_way
from rapidsrec.ops.arrays import places_in_runs, segment_places
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.ranks import score_order

# The chance, against a step, of staying put. Two-hop and three-hop paths then both count.
STAY = 0.3
# Vectors are searched among at most this many items: the least popular, which paths reach worst.
SEARCHED_ITEMS = 100_000


class Query(NamedTuple):
    users: Array  # sorted and distinct
    wanted: int  # candidates per user
    allowed: Array | None = None  # a mask of the items


# Given a query and what earlier sources found, it gives users and items: allowed, and not edges.
Source = Callable[[Query, Pairs], tuple[Array, Array]]


class PathSource:
    """The best ends of two-hop and three-hop paths over all kinds of edge."""

    def __init__(self, graph: Graph, budget: int) -> None:
        self.graph, xp, step = graph, graph.backend.xp, graph.normalised_union
        start = step.top(graph.user_count)
        self._start = replace(start, data=xp.ones(start.nnz, dtype=np.float32))
        if graph.user_links.nnz or graph.item_links.nnz:  # or two hops could reach no item
            every = xp.arange(graph.node_count, dtype=np.int32)
            staying = Csr.grouped(every, every, xp.full(len(every), STAY, np.float32), step.shape)
            step = Csr.from_blocks([(step, 0, 0), (staying, 0, 0)], step.shape)
        self._paths = sampled_products([(self._start, step, step)], graph, budget)

    def __call__(self, query: Query, found: Pairs) -> tuple[Array, Array]:
        xp, shift = self.graph.backend.xp, self.graph.user_count
        factors = xp.zeros(self.graph.node_count, dtype=np.float32)
        factors[shift:] = 1 if query.allowed is None else query.allowed
        best = self._paths.best(query.users, factors, self._start, query.wanted)[0].ravel()
        return xp.repeat(query.users, query.wanted)[best >= 0], best[best >= 0] - shift


class PopularSource:
    """The most popular items, for users who have fewer candidates than they need."""

    def __init__(self, graph: Graph, shares: Array | None = None) -> None:
        """`shares` measure each item's popularity. By default, it is its share of the users."""
        self.graph = graph
        if shares is None:
            self._order = graph.by_popularity
            shares = graph.interactions.T.degrees / (graph.user_count - 1)
        else:
            self._order = score_order(-shares[:-1]).astype(np.int32)
        self.shares = shares.astype(np.float32)

    def top(self, users: Array, count: int, allowed: Array | None = None) -> tuple[Array, Array]:
        """Each user's `count` most popular new items, beside the user's position in `users`."""
        edges, xp = self.graph.interactions, self.graph.backend.xp
        order = self._order if allowed is None else self._order[allowed[self._order]]
        sizes = xp.minimum(edges.degrees[users].astype(np.int64) + count, len(order))
        places, ranks = segment_places(sizes)
        is_new = ~edges.holds(users[places], order[ranks])
        places, items = places[is_new], order[ranks[is_new]]
        kept = places_in_runs(places) < count
        return places[kept], items[kept]

    def __call__(self, query: Query, found: Pairs) -> tuple[Array, Array]:
        search = partial(self.graph.backend.xp.searchsorted, found.users)
        short = query.users[search(query.users + 1) - search(query.users) < query.wanted]
        if not len(short):
            return short, short
        places, items = self.top(short, query.wanted, query.allowed)
        return short[places], items


class TransitionSource:
    """The items that come most often within two steps of each user's recent ones."""

    def __init__(self, graph: Graph, budget: int) -> None:
        self.graph, sequences = graph, Sequences(graph)
        recent, step = (
            sequences.recent(RECENT),
            either_way(damped(sequences.transitions(SOON), sequences)),
        )
        self._paths = [sampled_products([(recent, *[step] * n)], graph, budget) for n in (1, 2)]

    def __call__(self, query: Query, found: Pairs) -> tuple[Array, Array]:
        xp, count, edges = self.graph.backend.xp, query.wanted // 3 + 1, self.graph.interactions
        factors = (edges.T.degrees**0.25).astype(np.float32)
        factors *= 1 if query.allowed is None else query.allowed
        best = xp.hstack([each.best(query.users, factors, edges, count)[0] for each in self._paths])
        return xp.repeat(query.users, best.shape[1])[best.ravel() >= 0], best[best >= 0]


class TrendSource:
    """A few of the items that are popular now."""

    def __init__(self, graph: Graph) -> None:
        self._popular = PopularSource(graph, recent_shares(graph, NOW / 4))

    def __call__(self, query: Query, found: Pairs) -> tuple[Array, Array]:
        places, items = self._popular.top(query.users, query.wanted // 6 + 1, query.allowed)
        return query.users[places], items


class NearestSource:
    """The `count` items nearest to each user in a `space` of unit vectors for all nodes."""

    def __init__(self, graph: Graph, space: Array, count: int, estimators: Estimators) -> None:
        self.graph, self._space = graph, space
        self._searched = graph.backend.xp.sort(graph.by_popularity[-SEARCHED_ITEMS:])
        self._count = min(count, len(self._searched))
        self._nearest = estimators.nearest(space[self._searched + graph.user_count])

    def __call__(self, query: Query, found: Pairs) -> tuple[Array, Array]:
        users = self.graph.backend.xp.repeat(query.users, self._count)
        items = self._searched[self._nearest(self._space[query.users], self._count).ravel()]
        kept = ~self.graph.interactions.holds(users, items)
        if query.allowed is not None:
            kept &= query.allowed[items]
        return users[kept], items[kept]
