"""Sources of candidates. A new one needs only to be callable as a `Source`."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rapidsrec.data.graph import Graph
from rapidsrec.embeddings.audiences import Audiences
from rapidsrec.engines.estimators import Estimators
from rapidsrec.features.common.nearest import NearestItems
from rapidsrec.features.common.paths import sampled_products
from rapidsrec.ops.arrays import places_in_runs, positions_in, segment_places
from rapidsrec.ops.backend import Array, backend_of
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.memory import block_count
from rapidsrec.ops.paths import Chain
from rapidsrec.ops.ranks import score_order
from rapidsrec.retrieval.histories import Histories
from rapidsrec.retrieval.neighbours import Neighbours

# The items near a history count together as this many of its own, so they matter if it is short.
SECOND_STEP = 2.0
# The chance, against a step, of staying put. Two-hop and three-hop paths then both count.
STAY = 0.3
# Vectors are searched among at most this many items: the least popular, which paths reach worst.
SEARCHED_ITEMS = 50_000
# Audiences are compared among this many of the most popular items.
AUDIENCE_ITEMS = 20_000
LIFTS_PER_BLOCK = {"cpu": 1 << 22, "cuda": 1 << 26}


class Query(NamedTuple):
    histories: Histories
    wanted: int  # candidates per user
    allowed: Array | None = None  # a mask of the items

    def short(self, counts: Array) -> Array:
        """The places of the users who have too few."""
        return self.histories.seen.backend.xp.flatnonzero(counts < self.wanted)


# Given a query and how many items each user has so far, it gives places among the query's users,
# and allowed items.
Source = Callable[[Query, Array], tuple[Array, Array]]


def _filled_slots(best: Array) -> tuple[Array, Array]:
    places, slots = backend_of(best).xp.nonzero(best >= 0)
    return places, best[places, slots]


class NeighbourSource:
    """The best neighbours of a history, and of the items near it."""

    def __init__(self, neighbours: Neighbours) -> None:
        self._neighbours = neighbours

    def __call__(self, query: Query, counts: Array) -> tuple[Array, Array]:
        own, near = query.histories["mixed"], query.histories["near"]
        near = replace(near, data=near.data * np.float32(SECOND_STEP))
        both = Csr.from_blocks([(own, 0, 0), (near, 0, 0)], own.shape)
        best = self._neighbours.best(both, query.histories.seen, query.wanted, query.allowed)
        return best.rows, best.indices


class PathSource:
    """The best ends of two-hop and three-hop paths over all kinds of edge, for short lists."""

    def __init__(self, graph: Graph, budget: int) -> None:
        self.graph, xp, step = graph, graph.backend.xp, graph.normalised_union
        start = step.top(graph.user_count)
        self._start = replace(start, data=xp.ones(start.nnz, dtype=np.float32))
        if graph.user_links.nnz or graph.item_links.nnz:  # or two hops could reach no item
            every = xp.arange(graph.node_count, dtype=np.int32)
            staying = Csr.grouped(every, every, xp.full(len(every), STAY, np.float32), step.shape)
            step = Csr.from_blocks([(step, 0, 0), (staying, 0, 0)], step.shape)
        self._paths = sampled_products([(self._start, step, step)], graph, budget)
        self._is_item = (xp.arange(graph.node_count) >= graph.user_count).astype(np.float32)

    def __call__(self, query: Query, counts: Array) -> tuple[Array, Array]:
        shift, factors = self.graph.user_count, self._is_item
        if not len(short := query.short(counts)):
            return short, short
        if query.allowed is not None:
            factors = self.graph.backend.xp.concatenate(
                [factors[:shift], factors[shift:] * query.allowed]
            )
        users = query.histories.users[short]
        places, nodes = _filled_slots(
            self._paths.best(users, factors, self._start, query.wanted)[0]
        )
        return short[places], nodes - shift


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

    def in_order(self, allowed: Array | None) -> Array:
        return self._order if allowed is None else self._order[allowed[self._order]]

    def top(
        self, users: Array, count: int, allowed: Array | None = None, seen: Csr | None = None
    ) -> tuple[Array, Array]:
        """Each user's `count` most popular new items, beside the user's position in `users`."""
        edges, xp, order = seen or self.graph.barred, self.graph.backend.xp, self.in_order(allowed)
        sizes = xp.minimum(edges.degrees[users].astype(np.int64) + count, len(order))
        places, ranks = segment_places(sizes)
        is_new = ~edges.holds(users[places], order[ranks])
        places, items = places[is_new], order[ranks[is_new]]
        kept = places_in_runs(places) < count
        return places[kept], items[kept]

    def __call__(self, query: Query, counts: Array) -> tuple[Array, Array]:
        if not len(short := query.short(counts)):
            return short, short
        places, items = self.top(short, query.wanted, query.allowed, query.histories.seen)
        return short[places], items


class ChainSource:
    """The best ends of a chain from users to items, with a slight lean to popular ones."""

    def __init__(self, graph: Graph, chain: Chain, budget: int) -> None:
        self.graph, self._paths = graph, sampled_products([chain], graph, budget)
        self._factors = (graph.interactions.T.degrees**0.25).astype(np.float32)

    def __call__(self, query: Query, counts: Array) -> tuple[Array, Array]:
        factors = self._factors if query.allowed is None else self._factors * query.allowed
        users, count = query.histories.users, query.wanted // 3 + 1
        return _filled_slots(self._paths.best(users, factors, self.graph.barred, count)[0])


class AudienceSource:
    """The items that are most popular among users with the same features."""

    def __init__(self, popular: PopularSource, audiences: Audiences) -> None:
        self.graph, self._popular, self.audiences = popular.graph, popular, audiences

    def top(self, users: Array, count: int, allowed: Array | None = None) -> tuple[Array, Array]:
        """As `PopularSource.top`, in no order."""
        backend, xp, barred = self.graph.backend, self.graph.backend.xp, self.graph.barred
        items = self._popular.in_order(allowed)[: max(AUDIENCE_ITEMS, 2 * count)]
        if not (count := min(count, len(items))):
            return xp.empty(0, dtype=np.int64), items
        column_of, best = positions_in(items, xp.arange(self.graph.item_count)), []
        step = block_count(backend, LIFTS_PER_BLOCK[backend.name], 16) // len(items) + 1
        for block in (users[first : first + step] for first in range(0, len(users), step)):
            scores = self.audiences.all_lifts(block, items) * self._popular.shares[items]
            rows, entries = barred.entries(block)
            is_scored = (columns := column_of[barred.indices[entries]]) < len(items)
            scores[rows[is_scored], columns[is_scored]] = -1
            best.append(items[xp.argpartition(-scores, count - 1, axis=1)[:, :count]].ravel())
        places, items = xp.repeat(xp.arange(len(users)), count), xp.concatenate(best)
        is_new = ~barred.holds(users[places], items)
        return places[is_new], items[is_new]


class FewOf:
    """A few of the top items of another source, for every user."""

    def __init__(self, source: PopularSource | AudienceSource) -> None:
        self._source = source

    def __call__(self, query: Query, counts: Array) -> tuple[Array, Array]:
        return self._source.top(query.histories.users, query.wanted // 6 + 1, query.allowed)


class NearestSource:
    """The `count` allowed items whose `unit` vectors are nearest to each history's profile."""

    def __init__(
        self,
        graph: Graph,
        unit: Array,
        profiles: Callable[[Histories], Array],
        count: int,
        estimators: Estimators,
        most_users: float = np.inf,
    ) -> None:
        """Unless few are allowed, only items with up to `most_users` are searched."""
        self.graph, self._unit, self._profiles = graph, unit, profiles
        self._count, self._estimators = count, estimators
        items = graph.by_popularity
        self._of_all = self._among(items[graph.interactions.T.degrees[items] <= most_users])

    @classmethod
    def in_space(
        cls, graph: Graph, space: Array, count: int, estimators: Estimators
    ) -> "NearestSource":
        """`space` has the users' vectors, and then the items'."""
        items = space[graph.user_count :]
        return cls(graph, items, lambda histories: space[histories.users], count, estimators)

    def _among(self, items: Array) -> NearestItems:
        searched = self.graph.backend.xp.sort(items[-SEARCHED_ITEMS:])
        return NearestItems(self._unit, searched, self._estimators)

    def __call__(self, query: Query, counts: Array) -> tuple[Array, Array]:
        items, search, count = self.graph.by_popularity, self._of_all, self._count
        allowed = items if query.allowed is None else items[query.allowed[items]]
        if 0 < len(allowed) < len(items) // 2:  # such as the new items, which no path reaches
            search, count = self._among(allowed), max(count, query.wanted)
        nearest = search(self._profiles(query.histories), count)
        if query.allowed is not None:
            nearest[~query.allowed[nearest]] = -1
        return _filled_slots(nearest)
