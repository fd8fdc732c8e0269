"""`R C^k` and `S R C^k` at the pair: row-normalised reads R, citations C and coauthors S."""

from dataclasses import dataclass

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns, learn_nothing
from rapidsrec.ops.arrays import ratio
from rapidsrec.ops.paths import Chain, read_products
from rapidsrec.settings import Settings, within


@dataclass(frozen=True, kw_only=True)
class Config(Settings):
    directed_hops: int = within(0, 8, default=3)
    undirected_hops: int = within(0, 8, default=4)


fit = learn_nothing


def columns(fitted: Config, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    reads, coauthors = graph.reads.row_normalised(), graph.coauthors.row_normalised()
    directions = {
        "forward": (graph.citations.row_normalised(), fitted.directed_hops),
        "backward": (graph.citations.T.row_normalised(), fitted.directed_hops),
        "undirected": (graph.undirected_citations.row_normalised(), fitted.undirected_hops),
    }
    chains: dict[str, Chain] = {"coauthors": (coauthors, reads)}
    for origin, start in (("coauthors", (coauthors, reads)), ("own", (reads,))):
        for direction, (citations, hops) in directions.items():
            for hop in range(1, hops + 1):
                chains[f"{origin}_{direction}{hop}"] = start + (citations,) * hop
    scores = read_products(list(chains.values()), pairs.users, pairs.items, advance)
    degrees = graph.reads.T.degrees + graph.citations.degrees + graph.citations.T.degrees
    damping = ratio(1.0, graph.backend.xp.log1p(degrees.astype(np.float32)))[pairs.items]
    for index, name in enumerate(chains):
        yield name, scores[index]
        yield f"{name}_damped", scores[index] * damping
