"""How the item's content compares with that of the user's items, each scaled to unit length."""

from typing import NamedTuple

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import Columns
from rapidsrec.features.common.scores import rank_columns, score_columns
from rapidsrec.features.common.similarity import COMPARED
from rapidsrec.ops.arrays import Advance, ratio
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.neighbours import summarise_similarities
from rapidsrec.ops.tables import row_norms, sparse_product, unit_rows
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.settings import Settings

Config = Settings
USES_CONTENT = True


class Prepared(NamedTuple):
    unit: Array
    histories: Csr
    has_content: Array  # per item. The rest are per user
    centre_norm: Array
    dispersion: Array
    pairwise_cosine: Array


def memory(config: Config, graph: Graph, content: int) -> int:
    return 4 * graph.item_count * content


def width(config: Config, graph: Graph, content: int) -> int:
    return 13 if content else 0


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Prepared | None:
    if graph.content is None:
        return None
    xp, unit = graph.backend.xp, unit_rows(graph.content)
    histories = graph.interactions.thinned(COMPARED)
    centre_norm = row_norms(sparse_product(histories.row_normalised(), unit[None])[0])
    has_content = row_norms(unit) > 0
    with_content = histories.row_sums(has_content).astype(np.float64)
    count = histories.degrees.astype(np.float64)
    dispersion = xp.sqrt(xp.maximum(ratio(with_content, count) - centre_norm**2, 0))
    pairwise = ratio((count * centre_norm) ** 2 - with_content, count * (count - 1))
    return Prepared(unit, histories, has_content, centre_norm, dispersion, pairwise)


def columns(prepared: Prepared | None, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    if prepared is None:
        return
    xp, users = graph.backend.xp, pairs.users
    similarities = summarise_similarities(
        prepared.histories, users, prepared.unit, pairs.items, advance
    )
    # The mean similarity is the dot product with the user's centre, so the rest follows from norms.
    to_centre, centre_norm = similarities["mean"], prepared.centre_norm[users]
    yield from score_columns("centre_cosine", ratio(to_centre, centre_norm), pairs)
    squared = prepared.has_content[pairs.items] - 2 * to_centre + centre_norm**2
    yield "centre_l2", xp.sqrt(xp.maximum(squared, 0))
    yield "user_dispersion", prepared.dispersion[users]
    yield "user_pairwise_cosine", prepared.pairwise_cosine[users]
    yield from similarities.items()
    if ranked := rank_columns(similarities["top3"], pairs):
        yield "top3_user_rank", ranked["user_rank"]
        yield "top3_user_percentile", ranked["user_percentile"]
