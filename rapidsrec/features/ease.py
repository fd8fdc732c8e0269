"""EASE (Steck, 2019) over users: each user's items as a ridge regression on the others'.

The cost is cubic in users, so only the most active ones take part. The rest get zeros.
"""

from typing import NamedTuple

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import Columns, FirstStageModel
from rapidsrec.ops.arrays import Advance, stable_order
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.paths import cells_of_product
from rapidsrec.ops.two_hop import add_product
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.settings import Settings, within


class Config(Settings):
    users: int = within(2, 40_000, default=4096)
    ridge: float = within(0.001, 1000, default=0.5)  # times the mean of the Gram diagonal


class Prepared(NamedTuple):
    place: Array  # each user's row, with one last row for all who take no part
    edges: Csr  # by row
    weights: Array


def _active_rows(graph: Graph, active: Array) -> tuple[Array, Csr]:
    xp, edges, count = graph.backend.xp, graph.interactions, len(active)
    place = xp.full(graph.user_count, count, dtype=np.int32)
    place[active] = xp.arange(count, dtype=np.int32)
    kept, shape = place[edges.rows] < count, (count + 1, graph.item_count)
    return place, Csr.from_edges(place[edges.rows[kept]], edges.indices[kept], shape)


def solve(graph: Graph, config: Config, context: Context) -> Bundle:
    import torch

    from rapidsrec.ops.autograd import sharing_stream, to_array, to_tensor

    backend, active = graph.backend, stable_order(-graph.interactions.degrees)[: config.users]
    with context.stage("EASE", len(active), "users"), sharing_stream(backend):
        weighted, size = _active_rows(graph, active)[1].normalised(0, 0.5), len(active) + 1
        gram, rows = backend.table(size, size), backend.xp.arange(size, dtype=np.int32)
        add_product(weighted, weighted.T, rows, gram)
        ridged = to_tensor(gram)
        ridged.diagonal().add_(config.ridge * ridged.diagonal().mean())
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(ridged))
        weights = inverse.div_(-inverse.diagonal()).fill_diagonal_(0)
        return {"active": active, "weights": to_array(weights, backend)}


def models(config: Config) -> list[FirstStageModel]:
    return [FirstStageModel(solve, config)]


def memory(config: Config, graph: Graph, content: int) -> int:
    return 4 * min(config.users, graph.user_count) ** 2


def width(config: Config, graph: Graph, content: int) -> int:
    return 1


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Prepared:
    return Prepared(*_active_rows(graph, trained[0]["active"]), trained[0]["weights"])


def columns(prepared: Prepared, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    place, edges, weights = prepared
    yield "score", cells_of_product(edges.T, weights, pairs.items, place[pairs.users])
