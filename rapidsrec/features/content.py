"""How the item's content compares with that of the user's items, each scaled to unit length."""

import numpy as np

from rapidsrec.backend import Array
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns, FitContext
from rapidsrec.features._scores import rank_columns, score_columns
from rapidsrec.ops.arrays import ratio
from rapidsrec.ops.neighbours import summarise_similarities
from rapidsrec.ops.tables import row_norms, sparse_product, unit_rows
from rapidsrec.settings import Settings

Config = Settings


def fit(graph: Graph, config: Config, context: FitContext) -> Array | None:
    return None if graph.content is None else unit_rows(graph.content)


def columns(fitted: Array | None, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    if fitted is None:
        return
    xp, reads, users = graph.backend.xp, graph.reads, pairs.users
    similarities = summarise_similarities(reads, users, fitted, pairs.items, advance)
    # The mean similarity is the dot product with the user's centre, so the rest follows from norms.
    to_centre = similarities["mean"]
    averaging = reads.row_normalised()
    centre_norm = row_norms(sparse_product(averaging, fitted[None])[0])
    has_content = row_norms(fitted) > 0
    with_content = reads.row_sums(has_content).astype(np.float64)
    count = reads.degrees.astype(np.float64)

    yield from score_columns("centre_cosine", ratio(to_centre, centre_norm[users]), pairs)
    squared = has_content[pairs.items] - 2 * to_centre + centre_norm[users] ** 2
    yield "centre_l2", xp.sqrt(xp.maximum(squared, 0))
    variance = ratio(with_content, count) - centre_norm**2
    yield "user_dispersion", xp.sqrt(xp.maximum(variance, 0))[users]
    pairwise = ratio((count * centre_norm) ** 2 - with_content, count * (count - 1))
    yield "user_pairwise_cosine", pairwise[users]
    yield from similarities.items()
    if ranked := rank_columns(similarities["top3"], pairs):
        yield "top3_user_rank", ranked["user_rank"]
        yield "top3_user_percentile", ranked["user_percentile"]
