"""How alike two items are: by behaviour, which is their users and links, and by content."""

from functools import cached_property

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.data.terms import latent_rows
from rapidsrec.engines.estimators import Estimators
from rapidsrec.features.common.nearest import NearestItems
from rapidsrec.features.common.term_rows import by_rarity
from rapidsrec.ops.arrays import distinct
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr, pair_keys
from rapidsrec.ops.neighbours import row_dots
from rapidsrec.ops.pushes import SampledProducts
from rapidsrec.ops.tables import pair_dots, unit_rows

# About the most users and links of an item that count, and the edges that are followed from them.
NEIGHBOURS, BUDGET = 1024, 20_000
# Content is searched among at most this many of the allowed items: the most popular.
SEARCHED_ITEMS = 100_000


class Likeness:
    def __init__(self, graph: Graph) -> None:
        self.graph, self._of_all = graph, dict[Estimators, NearestItems]()

    @cached_property
    def _neighbourhoods(self) -> Csr:
        """From items to their users and linked items. A linked item is its own neighbour too."""
        graph, links = self.graph, self.graph.item_links
        loops = links.with_self_loops()
        loops = loops.where(links.degrees[loops.rows] > 0)
        blocks = [(graph.interactions.T, 0, 0), (loops, 0, graph.user_count)]
        return Csr.from_blocks(blocks, (graph.item_count, graph.node_count))

    @cached_property
    def _behaviour(self) -> Csr:
        return by_rarity(self._neighbourhoods, NEIGHBOURS)

    @cached_property
    def _paths(self) -> SampledProducts:
        budgets = self.graph.backend.xp.full(self.graph.item_count, BUDGET, dtype=np.int64)
        return SampledProducts([(self._behaviour, self._behaviour.T)], budgets)

    @cached_property
    def _content(self) -> Array:
        return unit_rows(self.graph.content)

    @cached_property
    def _itself(self) -> Csr:
        return Csr.identity(self.graph.backend, self.graph.item_count)

    @cached_property
    def _described(self) -> Array:
        """The items with content, most popular first."""
        return (order := self.graph.by_popularity)[self._content.any(axis=1)[order]]

    def _by_behaviour(self, items: Array, count: int, allowed: Array | None) -> tuple[Array, Array]:
        factors = self._itself.data if allowed is None else allowed.astype(np.float32)
        best = self._paths.best(items, factors, self._itself, count)[0].ravel()
        return items.repeat(count)[best >= 0], best[best >= 0]

    def _by_content(
        self, items: Array, count: int, allowed: Array | None, estimators: Estimators
    ) -> tuple[Array, Array]:
        def among(searched: Array) -> NearestItems:
            return NearestItems(self._content, searched[:SEARCHED_ITEMS], estimators)

        if allowed is None and estimators not in self._of_all:
            self._of_all[estimators] = among(self._described)
        described = self._described
        search = (
            self._of_all[estimators] if allowed is None else among(described[allowed[described]])
        )
        nearest = search(self._content[items], count + 1)
        return items.repeat(nearest.shape[1]), nearest.ravel()

    def scored(
        self, items: Array, count: int, by: str, allowed: Array | None, estimators: Estimators
    ) -> tuple[Pairs, Array]:
        """For sorted items: up to `count` others by each way, and how alike they are, up to 1."""
        xp, size, found = self.graph.backend.xp, self.graph.item_count, []
        if by != "content":
            found.append(self._by_behaviour(items, count, allowed))
        if uses_content := by != "behaviour" and self.graph.content is not None:
            found.append(self._by_content(items, count, allowed, estimators))
        keys = distinct(xp.concatenate([pair_keys(*ends, size) for ends in found]))
        pairs, parts = Pairs.from_keys(keys[keys // size != keys % size], size), []
        if by != "content":
            parts.append(row_dots(self._behaviour, pairs.users, self._behaviour, pairs.items))
        if uses_content:
            parts.append(pair_dots(self._content[None], pairs.users, pairs.items).clip(0, None))
        # Shared users are few even among close items, so their cosine counts by its root.
        scores = parts[0] if len(parts) == 1 else (parts[0] ** 0.5 + parts[1]) / 2
        return pairs[scores > 0], scores[scores > 0].clip(None, 1)

    def vectors(self, by: str) -> Array:
        """A unit row for each item, or zeros if nothing is known of it."""
        parts = [] if by == "content" else [latent_rows(self._neighbourhoods)]
        if by != "behaviour" and self.graph.content is not None:
            parts.append(self._content[:, : self.graph.content.shape[1]])
        joined = self.graph.backend.xp.concatenate(parts, axis=1)
        return unit_rows(joined)[:-1, : joined.shape[1]]
