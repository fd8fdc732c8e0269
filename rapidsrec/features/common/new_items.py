"""Columns for new items, which have attributes and no edges: each borrows from items like it."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.engines.estimators import Estimators
from rapidsrec.features.common.matrix import FeatureMatrix, Features
from rapidsrec.features.common.nearest import NearestItems
from rapidsrec.features.common.paths import PathSettings, Products, products
from rapidsrec.features.common.steps import SOON, damped, either_way
from rapidsrec.features.common.term_rows import by_rarity
from rapidsrec.ops.arrays import ratio
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.paths import Chain
from rapidsrec.ops.pushes import SampledProducts
from rapidsrec.ops.tables import pair_dots, unit_rows
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.settings import Settings

FAMILIES = ("terms", "content")
NEIGHBOURS = 20
# A neighbour weighs as this power of its likeness.
SHARPNESS = 3
# Neighbours by content are among this many of the most popular items.
SEARCHED_ITEMS = 20_000
# Neighbours by terms are found by following this many terms of an item, and this many edges.
TERMS, BUDGET = 32, 4000


def are_new(graph: Graph) -> Array:
    """A mask of the items."""
    if graph.content is None or graph.is_one_type:
        return graph.backend.xp.zeros(graph.item_count, dtype=bool)
    edges = graph.interactions.T.degrees + graph.item_links.degrees
    return (edges == 0) & graph.content.any(axis=1)


class NewItemColumns:
    """They keep their meanings, as a family's columns do. They use no links."""

    def __init__(self, graph: Graph, is_new: Array, estimators: Estimators) -> None:
        self.graph, self.is_new = replace(graph, relations={}), is_new
        self._estimators, self._new = estimators, graph.backend.xp.flatnonzero(is_new)
        configs = dict.fromkeys(FAMILIES, Settings())
        self.features = Features(configs, {name: [] for name in configs}, self.graph)

    def _by_content(self) -> tuple[Array, Array]:
        graph, xp = self.graph, self.graph.backend.xp
        count = min(int((graph.interactions.T.degrees > 0).sum()), SEARCHED_ITEMS)
        unit, searched = unit_rows(graph.content), graph.by_popularity[:count]
        nearest = NearestItems(unit, searched, self._estimators)(unit[self._new], NEIGHBOURS)
        cosines = pair_dots(unit[None], xp.repeat(self._new, nearest.shape[1]), nearest.ravel())
        return nearest, cosines.reshape(nearest.shape).clip(0, None)

    def _by_terms(self, members: Csr) -> tuple[Array, Array]:
        graph, terms = self.graph, by_rarity(members, TERMS)
        has_users = graph.interactions.T.degrees > 0
        budgets = graph.backend.xp.full(graph.item_count, BUDGET, dtype=np.int64)
        paths = SampledProducts([(terms, terms.where(has_users[terms.rows]).T)], budgets)
        nothing = Csr.empty(graph.backend, (graph.item_count,) * 2)
        starts, factors = self._new.astype(np.int32), has_users.astype(np.float32)
        return paths.best(starts, factors, nothing, NEIGHBOURS)

    @cached_property
    def _likenesses(self) -> dict[str, Csr]:
        """From each new item to its neighbours: by content, and by each feature that has terms."""
        found, size, matrices = {"content": self._by_content()}, self.graph.item_count, {}
        found |= {f"feature{n + 1}": self._by_terms(m) for n, m in self.graph.item_terms.items()}
        for name, (items, values) in found.items():
            rows, kept = self._new.repeat(items.shape[1]), values.ravel() > 0
            ends = rows[kept], items.ravel()[kept]
            matrices[name] = Csr.from_edges(*ends, (size, size), values.ravel()[kept])
        return matrices

    @cached_property
    def _neighbours(self) -> dict[str, Csr]:
        """The same, with weights that add up to 1."""
        ones, matrices = self.graph.backend.xp.ones(self.graph.item_count, dtype=np.float32), {}
        for name, likeness in self._likenesses.items():
            sharp = replace(likeness, data=likeness.data**SHARPNESS)
            matrices[name] = replace(
                sharp, data=ratio(sharp.data, sharp.row_sums(ones)[sharp.rows])
            )
        return matrices

    @cached_property
    def _of_items(self) -> dict[str, Array]:
        edges, xp, columns = self.graph.interactions, self.graph.backend.xp, {}
        users = xp.log1p(edges.T.degrees.astype(np.float32))
        activity = edges.T.row_normalised().row_sums(xp.log1p(edges.degrees.astype(np.float32)))
        for name, neighbours in self._neighbours.items():
            columns[f"{name}_likeness"] = self._likenesses[name].row_sums(xp.ones_like(users))
            columns[f"{name}_degree"] = neighbours.row_sums(users)
            columns[f"{name}_users_degree"] = neighbours.row_sums(activity)
        return columns

    @cached_property
    def chains(self) -> dict[str, Chain]:
        """From a user, to items that suit the user, to the new items that are like them."""
        graph, edges = self.graph, self.graph.interactions
        steps = edges.normalised(0.5, 0.5), edges.T.normalised(0, 0.5), edges.normalised(0, 0.5)
        starts: dict[str, Chain] = {"own": (edges,), "similar_users": steps}
        if graph.has_times:
            near = either_way(damped(graph.sequences.transitions(SOON), graph.sequences))
            starts["transitions"] = edges, near
        return {
            f"{name}_{way}": (*start, neighbours.T)
            for way, start in starts.items()
            for name, neighbours in self._neighbours.items()
        }

    @cached_property
    def _products(self) -> Products:
        return products(list(self.chains.values()), self.graph, PathSettings())

    def matrix(self, pairs: Pairs, context: Context) -> FeatureMatrix:
        with context.stage("new item features", len(pairs), "pairs") as advance:
            own = {name: values[pairs.items] for name, values in self._of_items.items()}
            own["user_degree"] = self.graph.interactions.degrees[pairs.users]
            paths = self._products.read(pairs.users, pairs.items, advance)
            own |= dict(zip(self.chains, paths, strict=True))
        columns = {f"new_items.{name}": column.astype(np.float32) for name, column in own.items()}
        return FeatureMatrix(columns | self.features.matrix(pairs, context).columns)
