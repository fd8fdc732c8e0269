"""One more column for telling candidates from edges."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.matrix import FeatureMatrix, Features
from rapidsrec.features.common.paths import PathSettings, Products, may_sample, products
from rapidsrec.ops.backend import Array, Rebuildable
from rapidsrec.runtime.context import Context


@dataclass(frozen=True, eq=False)
class WithNearness(Rebuildable):
    """The columns of `features`, and whether a three-step path joins the pair."""

    features: Features
    graph: Graph  # the whole one

    @cached_property
    def _paths(self) -> Products:
        own, edges = self.features.graph.interactions, self.graph.interactions
        return products([(own, edges.T, edges)], self.graph, PathSettings())

    def _is_near(self, pairs: Pairs) -> Array:
        """Whether one of the user's items shares another user with the item, in the whole graph.

        Candidates drawn from that graph often have no other mark, once a fold has thinned it.
        """
        if may_sample(PathSettings(), self.graph):  # an estimate cannot tell none from few
            return self.graph.backend.xp.zeros(len(pairs), dtype=np.float32)
        is_edge = self.graph.interactions.holds(pairs.users, pairs.items)
        through_the_user = is_edge * self.features.graph.interactions.degrees[pairs.users]
        paths = self._paths.read(pairs.users, pairs.items)[0]
        return (paths > through_the_user + 0.5).astype(np.float32)

    def matrix(self, pairs: Pairs, context: Context) -> FeatureMatrix:
        columns = self.features.matrix(pairs, context).columns
        with context.stage("three-step paths", len(pairs), "pairs"):
            return FeatureMatrix(columns | {"near": self._is_near(pairs)})
