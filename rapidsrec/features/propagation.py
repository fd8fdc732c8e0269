"""`R C^k` and `S R C^k` at the pair: row-normalised reads R, citations C and coauthors S."""

from dataclasses import dataclass

import numpy as np

from rapidsrec.backend import Array
from rapidsrec.bundle import Bundle
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.engines.builtin import Engine
from rapidsrec.features import Advance, Columns
from rapidsrec.features._paths import PathSettings, Products, products
from rapidsrec.ops.arrays import ratio
from rapidsrec.ops.paths import Chain, ExactProducts
from rapidsrec.settings import within

Prepared = tuple[list[str], Products]


@dataclass(frozen=True, kw_only=True)
class Config(PathSettings):
    directed_hops: int = within(0, 8, default=3)
    undirected_hops: int = within(0, 8, default=4)


def prepare(config: Config, learnt: list[Bundle], graph: Graph) -> Prepared:
    reads, coauthors = graph.reads.row_normalised(), graph.coauthors.row_normalised()
    directions = {
        "forward": (graph.citations.row_normalised(), config.directed_hops),
        "backward": (graph.citations.T.row_normalised(), config.directed_hops),
        "undirected": (graph.undirected_citations.row_normalised(), config.undirected_hops),
    }
    chains: dict[str, Chain] = {"coauthors": (coauthors, reads)}
    for origin, start in (("coauthors", (coauthors, reads)), ("own", (reads,))):
        for direction, (citations, hops) in directions.items():
            for hop in range(1, hops + 1):
                chains[f"{origin}_{direction}{hop}"] = start + (citations,) * hop
    return list(chains), products(list(chains.values()), graph, config)


def on_engine(prepared: Prepared, engine: Engine) -> Prepared:
    names, found = prepared
    return names, found.using(engine.propagate) if isinstance(found, ExactProducts) else found


def columns(prepared: Prepared, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    scores = prepared[1].read(pairs.users, pairs.items, advance)
    links = (graph.reads.T, graph.citations, graph.citations.T)
    degrees: Array = sum(matrix.degrees[pairs.items] for matrix in links)
    damping = ratio(1.0, graph.backend.xp.log1p(degrees.astype(np.float32)))
    for index, name in enumerate(prepared[0]):
        yield name, scores[index]
        yield f"{name}_damped", scores[index] * damping
