"""Sources of candidates. A new one needs only to be callable as a `Source`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.embeddings.audiences import Audiences
from rapidsrec.engines.estimators import Estimators
from rapidsrec.features.common.paths import sampled_products
from rapidsrec.ops.arrays import places_in_runs, positions_in, segment_places
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.memory import block_count
from rapidsrec.ops.paths import Chain
from rapidsrec.ops.ranks import score_order

# The chance, against a step, of staying put. Two-hop and three-hop paths then both count.
STAY = 0.3
# Vectors are searched among at most this many items: the least popular, which paths reach worst.
SEARCHED_ITEMS = 100_000
# Audiences are compared among this many of the most popular items.
AUDIENCE_ITEMS = 20_000
LIFTS_PER_BLOCK = {"cpu": 1 << 22, "cuda": 1 << 26}


class Query(NamedTuple):
    users: Array  # sorted and distinct
    wanted: int  # candidates per user
    allowed: Array | None = None  # a mask of the items


# Given a query and what earlier sources found, it gives users and items: allowed ones.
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

    def __call__(self, query: Query, found: Pairs) -> tuple[Array, Array]:
        search = partial(self.graph.backend.xp.searchsorted, found.users)
        short = query.users[search(query.users + 1) - search(query.users) < query.wanted]
        if not len(short):
            return short, short
        places, items = self.top(short, query.wanted, query.allowed)
        return short[places], items


class ChainSource:
    """The best ends of a chain from users to items, with a slight lean to popular ones."""

    def __init__(self, graph: Graph, chain: Chain, budget: int) -> None:
        self.graph, self._paths = graph, sampled_products([chain], graph, budget)
        self._factors = (graph.interactions.T.degrees**0.25).astype(np.float32)

    def __call__(self, query: Query, found: Pairs) -> tuple[Array, Array]:
        factors = self._factors if query.allowed is None else self._factors * query.allowed
        count = query.wanted // 3 + 1
        best = self._paths.best(query.users, factors, self.graph.barred, count)[0].ravel()
        return self.graph.backend.xp.repeat(query.users, count)[best >= 0], best[best >= 0]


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

    def __call__(self, query: Query, found: Pairs) -> tuple[Array, Array]:
        places, items = self._source.top(query.users, query.wanted // 6 + 1, query.allowed)
        return query.users[places], items


class NearestSource:
    """The `count` allowed items nearest to each user in a `space` of unit vectors for all nodes."""

    def __init__(self, graph: Graph, space: Array, count: int, estimators: Estimators) -> None:
        self.graph, self._space, self._count, self._estimators = graph, space, count, estimators
        self._of_all = self._index(graph.by_popularity)

    def _index(self, items: Array) -> tuple[Array, Callable[[Array, int], Array]]:
        searched = self.graph.backend.xp.sort(items[-SEARCHED_ITEMS:])
        return searched, self._estimators.nearest(self._space[searched + self.graph.user_count])

    def __call__(self, query: Query, found: Pairs) -> tuple[Array, Array]:
        items, (searched, nearest), count = self.graph.by_popularity, self._of_all, self._count
        allowed = items if query.allowed is None else items[query.allowed[items]]
        if 0 < len(allowed) < len(items) // 2:  # such as the new items, which no path reaches
            (searched, nearest), count = self._index(allowed), max(count, query.wanted)
        count = min(count, len(searched))
        users = self.graph.backend.xp.repeat(query.users, count)
        items = searched[nearest(self._space[query.users], count).ravel()]
        kept = slice(None) if query.allowed is None else query.allowed[items]
        return users[kept], items[kept]
