"""Columns that place a score among the other pairs' scores."""

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import Columns
from rapidsrec.ops.arrays import ratio
from rapidsrec.ops.backend import Array, backend_of
from rapidsrec.ops.ranks import ranks
from rapidsrec.ops.tables import pair_dots


def rank_columns(scores: Array, pairs: Pairs) -> dict[str, Array]:
    """Ranks that mean the same for few pairs as for many. None unless pairs are comparable.

    `rank` and `user_percentile` are the shares of all pairs, and of the user's, that score lower.
    `user_rank` counts down from the user's best pair, in units of the mean pairs per user.
    """
    if not pairs.comparable:
        return {}
    overall, within_user = ranks(scores, pairs.users)
    sizes = backend_of(scores).xp.bincount(pairs.users).astype(np.float32)
    size = sizes[pairs.users]
    return {
        "rank": overall / np.float32(len(pairs)),
        "user_rank": (size - within_user) * np.float32(len(sizes) / len(pairs)),
        "user_percentile": within_user / size,
    }


def z_scores(scores: Array) -> Array:
    centred = scores - scores.mean(dtype=np.float64)
    return ratio(centred, backend_of(scores).xp.sqrt((centred * centred).mean(keepdims=True)))


def score_columns(name: str, scores: Array, pairs: Pairs) -> Columns:
    """A model's four columns: raw, z-score, rank among all pairs and among the user's."""
    yield name, scores
    if ranked := rank_columns(scores, pairs):
        yield f"{name}_z", z_scores(scores)
        yield f"{name}_rank", ranked["rank"]
        yield f"{name}_user_percentile", ranked["user_percentile"]


def node_scores(vectors: Array, graph: Graph, pairs: Pairs) -> Array:
    return pair_dots(vectors, pairs.users, pairs.items + graph.user_count)


def pair_norms(vectors: Array, graph: Graph, pairs: Pairs) -> list[Array]:
    ends = pairs.users, pairs.items + graph.user_count
    return [graph.backend.xp.sqrt(pair_dots(vectors, nodes, nodes)) for nodes in ends]


def variant_columns(variants: list[Array], graph: Graph, pairs: Pairs) -> Columns:
    scores = [node_scores(vectors, graph, pairs) for vectors in variants]
    for number, variant in enumerate(scores, 1):
        yield from score_columns(f"variant{number}", variant, pairs)
    if pairs.comparable:
        yield from across("z", [z_scores(variant) for variant in scores], ("mean", "std"))
        return
    for number, (vectors, dot) in enumerate(zip(variants, scores, strict=True), 1):
        user_norm, item_norm = pair_norms(vectors, graph, pairs)
        yield f"variant{number}_cosine", ratio(dot, user_norm * item_norm)
        yield f"variant{number}_user_norm", user_norm
        yield f"variant{number}_item_norm", item_norm


def across(name: str, columns: list[Array], statistics: tuple[str, ...]) -> Columns:
    """Statistics of the same column in several models."""
    stacked = backend_of(columns[0]).xp.stack(columns)
    for statistic in statistics:
        yield f"{name}_{statistic}", getattr(stacked, statistic)(axis=0)
