"""`S R`, `R C^k` and `S R C^k` at the pair, with every matrix normalised by row.

R holds the interactions, S is each relation among users, and C each relation among items.
"""

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.engines import Engine
from rapidsrec.features.common.family import Columns
from rapidsrec.features.common.paths import PathSettings, Products, products
from rapidsrec.ops.arrays import Advance, ratio
from rapidsrec.ops.backend import Array
from rapidsrec.ops.paths import Chain, ExactProducts
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.settings import within

Prepared = tuple[list[str], Products] | None


class Config(PathSettings):
    directed_hops: int = within(0, 8, default=3)
    undirected_hops: int = within(0, 8, default=4)


def width(config: Config, graph: Graph, content: int) -> int:
    of_users, of_items = len(graph.relations_of("user")), len(graph.relations_of("item"))
    steps = of_items * (2 * config.directed_hops + config.undirected_hops)
    return 2 * (of_users + (of_users + 1) * steps)


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Prepared:
    edges = graph.interactions.row_normalised()
    via_users: dict[str, Chain] = {
        f"{name}:": (relation.undirected.row_normalised(), edges)
        for name, relation in graph.relations_of("user").items()
    }
    steps = {
        f"{name}:{direction}": (links.row_normalised(), hops)
        for name, relation in graph.relations_of("item").items()
        for direction, links, hops in (
            ("forward", relation.edges, config.directed_hops),
            ("backward", relation.edges.T, config.directed_hops),
            ("undirected", relation.undirected, config.undirected_hops),
        )
    }
    chains = {f"{origin}items": start for origin, start in via_users.items()}
    for origin, start in (via_users | {"": (edges,)}).items():
        for name, (links, hops) in steps.items():
            chains |= {f"{origin}{name}{k}": start + (links,) * k for k in range(1, hops + 1)}
    return (list(chains), products(list(chains.values()), graph, config)) if chains else None


def on_engine(prepared: Prepared, engine: Engine) -> Prepared:
    if prepared and isinstance(prepared[1], ExactProducts):
        return prepared[0], prepared[1].using(engine.multiply)
    return prepared


def columns(prepared: Prepared, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    if prepared is None:
        return
    scores = prepared[1].read(pairs.users, pairs.items, advance)
    degrees: Array = sum(graph.item_degrees().values())
    damping = ratio(1.0, graph.backend.xp.log1p(degrees[pairs.items].astype(np.float32)))
    for index, name in enumerate(prepared[0]):
        yield name, scores[index]
        yield f"{name}_damped", scores[index] * damping
