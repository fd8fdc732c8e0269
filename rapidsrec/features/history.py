"""Weights and times: how similar the item is to the user's heaviest items, and to the latest."""

from dataclasses import replace

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import Columns
from rapidsrec.features.common.two_hops import Factors, cosine_like, from_items, limited
from rapidsrec.ops.arrays import Advance, distinct_with_inverse, ratio
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.ranks import ranks
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.settings import Settings

Config = Settings

# Two views of recency. In each, an interaction's weight halves with every so many later ones.
HALF_LIVES = (2, 10)


def width(config: Config, graph: Graph, content: int) -> int:
    return 3 * (graph.has_weights + len(HALF_LIVES) * graph.has_times)


def _below(edges: Csr, values: Array) -> Array:
    """How many of the same user's interactions have a lower value. Ties count half."""
    return ranks(distinct_with_inverse(values)[1].astype(np.float32), edges.rows)[1]


def strengths(edges: Csr, weights: Array) -> Array:
    """From near 0 for a user's lightest interaction to near 1 for the heaviest."""
    return ratio(_below(edges, weights), edges.degrees[edges.rows]) ** 2


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Factors:
    edges, shares = graph.interactions, {}
    if graph.total_weights is not None:
        shares["strong"] = strengths(edges, graph.total_weights)
    if graph.latest_times is not None:
        later = edges.degrees[edges.rows] - _below(edges, graph.latest_times)
        shares |= {f"last{life}": 0.5 ** (later / life) for life in HALF_LIVES}
    if not shares:
        return {}
    by_users = cosine_like(edges.T, 0.25)
    views = {name: replace(edges, data=s.astype(np.float32)) for name, s in shares.items()}
    return limited({name: (*by_users, view) for name, view in ({"all": edges} | views).items()})


def columns(prepared: Factors, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    found = dict(from_items(prepared, pairs)) if prepared else {}
    for name in list(prepared)[1:]:
        yield f"{name}_sum", found[f"{name}_sum"]
        yield f"{name}_max", found[f"{name}_max"]
        yield f"{name}_share", ratio(found[f"{name}_sum"], found["all_sum"])
