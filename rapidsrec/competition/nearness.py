"""One more column for telling candidates from edges."""

from dataclasses import dataclass

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.matrix import FeatureMatrix, Features
from rapidsrec.features.common.paths import PathSettings, may_sample, products
from rapidsrec.ops.backend import Array, Rebuildable
from rapidsrec.ops.csr import Csr
from rapidsrec.runtime.context import Context


def _is_near(own: Csr, whole: Graph, pairs: Pairs) -> Array:
    """Whether one of the user's `own` items shares another user with the item, in the whole graph.

    Candidates that were drawn from that graph often have no other mark, once a fold has thinned it.
    """
    edges, exactly = whole.interactions, PathSettings()
    if may_sample(exactly, whole):  # an estimate cannot tell none from few
        return whole.backend.xp.zeros(len(pairs), dtype=np.float32)
    paths = products([(own, edges.T, edges)], whole, exactly).read(pairs.users, pairs.items)[0]
    through_the_user = own.degrees[pairs.users] * edges.holds(pairs.users, pairs.items)
    return (paths > through_the_user + 0.5).astype(np.float32)


@dataclass(frozen=True, eq=False)
class WithNearness(Rebuildable):
    """The columns of `features`, and `_is_near`."""

    features: Features
    graph: Graph  # the whole one

    def matrix(self, pairs: Pairs, context: Context) -> FeatureMatrix:
        columns = self.features.matrix(pairs, context).columns
        with context.stage("three-step paths", len(pairs), "pairs"):
            return FeatureMatrix(
                columns | {"near": _is_near(self.features.graph.interactions, self.graph, pairs)}
            )
