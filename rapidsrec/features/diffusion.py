"""Powers of the symmetrically normalised union graph at the pair: LightGCN in closed form."""

from dataclasses import dataclass

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns, learn_nothing
from rapidsrec.ops.arrays import ratio
from rapidsrec.ops.paths import read_products
from rapidsrec.settings import Settings, within


@dataclass(frozen=True, kw_only=True)
class Config(Settings):
    hops: int = within(5, 16, default=7)


fit = learn_nothing


def columns(fitted: Config, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    union, item_nodes = graph.union().symmetrically_normalised(), pairs.items + graph.user_count
    start, hops = union.top(graph.user_count), range(2, fitted.hops + 1)
    chains = [(start,) + (union,) * (hop - 1) for hop in hops]
    powers = read_products(chains, pairs.users, item_nodes, advance)
    # A long walk ends at a value in proportion to this, whatever the pair: lift is the excess.
    roots = graph.backend.xp.sqrt(union.degrees.astype(np.float32))
    settled = ratio(1.0, roots[pairs.users] * roots[item_nodes])
    total = sum(powers[index] for index in range(len(hops)))
    for index, hop in enumerate(hops):
        yield f"hop{hop}", powers[index]
        yield f"lift{hop}", powers[index] * settled
    yield "total", total
    yield "total_lift", total * settled
    yield "total_per_user", ratio(total, roots[pairs.users])
    yield "decay", ratio(powers[-1] + powers[-2], powers[-3] + powers[-4])
    yield "last_step", ratio(powers[-1], powers[-2])
