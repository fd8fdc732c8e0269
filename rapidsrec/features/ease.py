"""EASE (Steck, 2019) over users: each user's reads as a ridge regression on the others'.

The cost is cubic in users, so only the most active ones take part. The rest get zeros.
"""

from dataclasses import dataclass

import numpy as np
import torch

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns, learn_nothing
from rapidsrec.ops.arrays import stable_order
from rapidsrec.ops.autograd import to_array, to_tensor
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.paths import cells_of_product
from rapidsrec.ops.two_hop import dense_product
from rapidsrec.settings import Settings, within


@dataclass(frozen=True, kw_only=True)
class Config(Settings):
    users: int = within(2, 40_000, default=4096)
    ridge: float = within(0.001, 1000, default=0.5)  # times the mean of the Gram diagonal


fit = learn_nothing


def columns(fitted: Config, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    backend, reads = graph.backend, graph.reads
    xp, count = backend.xp, min(fitted.users, graph.user_count)
    place = xp.full(graph.user_count, count, dtype=np.int32)  # one last row for all the others
    place[stable_order(-reads.degrees)[:count]] = xp.arange(count, dtype=np.int32)
    kept = place[reads.rows] < count
    shape = (count + 1, graph.item_count)
    active = Csr.from_edges(place[reads.rows[kept]], reads.indices[kept], shape)
    weighted = active.normalised(0, 0.5)
    gram = to_tensor(dense_product(weighted, weighted.T))
    gram.diagonal().add_(fitted.ridge * gram.diagonal().mean())
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
    weights = inverse.div_(-inverse.diagonal()).fill_diagonal_(0)
    yield (
        "score",
        cells_of_product(active.T, to_array(weights, backend), pairs.items, place[pairs.users]),
    )
