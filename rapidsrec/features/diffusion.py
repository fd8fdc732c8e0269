"""Powers of the symmetrically normalised union graph at the pair: LightGCN in closed form."""

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import Columns
from rapidsrec.features.common.paths import PathSettings, Products, products
from rapidsrec.ops.arrays import Advance, ratio
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.settings import within


class Config(PathSettings):
    hops: int = within(5, 16, default=7)


def width(config: Config, graph: Graph, content: int) -> int:
    return 2 * config.hops + 3


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Products:
    union = graph.normalised_union
    start = union.top(graph.user_count)
    return products([(start,) + (union,) * hop for hop in range(1, config.hops)], graph, config)


def columns(prepared: Products, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    item_nodes, hops = pairs.items + graph.user_count, [len(chain) for chain in prepared.chains]
    powers = prepared.read(pairs.users, item_nodes, advance)
    user_root, item_root = (
        graph.backend.xp.sqrt(graph.normalised_union.degrees[nodes].astype(np.float32))
        for nodes in (pairs.users, item_nodes)
    )
    # A long walk ends at a value in proportion to this, whatever the pair: lift is the excess.
    settled = ratio(1.0, user_root * item_root)
    total = sum(powers[index] for index in range(len(hops)))
    for index, hop in enumerate(hops):
        yield f"hop{hop}", powers[index]
        yield f"lift{hop}", powers[index] * settled
    yield "total", total
    yield "total_lift", total * settled
    yield "total_per_user", ratio(total, user_root)
    yield "decay", ratio(powers[-1] + powers[-2], powers[-3] + powers[-4])
    yield "last_step", ratio(powers[-1], powers[-2])
