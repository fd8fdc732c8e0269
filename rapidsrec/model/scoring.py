"""Scores for any number of pairs, in batches that fit the memory that is free."""

from typing import Protocol

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.matrix import FeatureMatrix
from rapidsrec.model.fitted import FittedModel
from rapidsrec.ops.arrays import distinct_with_inverse, is_member
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import pair_keys
from rapidsrec.ops.memory import block_bytes
from rapidsrec.ranking.stacker import Stacker
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.tasks import start_task

# A score of exactly 1 marks a known positive.
HIGHEST_NEW_SCORE = np.nextafter(np.float32(1), np.float32(0))
# Large, since each batch follows every item's two-hop paths again.
BATCH_BYTES = 6 << 30
# Per pair: each column, and the working arrays of the family that is being computed.
COLUMN_BYTES, WORKING_BYTES = 4, 256
# Fewer pairs than this are one batch, without a look at the free memory.
FEW_PAIRS = 1 << 14


class ColumnSource(Protocol):
    """As `Features`."""

    @property
    def graph(self) -> Graph: ...

    def matrix(self, pairs: Pairs, context: Context) -> FeatureMatrix: ...


def score_batch(
    features: ColumnSource, stacker: Stacker, pairs: Pairs, which: Array | None, context: Context
) -> Bundle:
    return {"scores": stacker.predict(features.matrix(pairs, context), context, which)}


def batch_size(stacker: Stacker, pairs: int, workers: int = 1) -> int:
    if pairs <= FEW_PAIRS:
        return max(-(-pairs // workers), 1)
    per_pair = COLUMN_BYTES * len(stacker.columns) + WORKING_BYTES
    most = max(
        block_bytes(stacker.backend, BATCH_BYTES, share=2) // (per_pair * workers), FEW_PAIRS
    )
    return -(-pairs // (workers * -(-pairs // (most * workers))))


def score_pairs(features: ColumnSource, stacker: Stacker, pairs: Pairs, context: Context) -> Array:
    xp, size = stacker.backend.xp, batch_size(stacker, len(pairs), context.worker_count)
    pending = [
        start_task(
            context, "scores", None, score_batch, features, stacker, pairs[at : at + size], None
        )
        for at in range(0, len(pairs), size)
    ]
    return xp.concatenate([xp.empty(0, dtype=np.float32), *(wait()["scores"] for wait in pending)])


def either_way(forward: Array, backward: Array) -> Array:
    """The score whose log-odds are the mean of both directions'."""
    forward, backward = (
        each.astype(np.float64).clip(None, HIGHEST_NEW_SCORE) for each in (forward, backward)
    )
    true, false = (forward * backward) ** 0.5, ((1 - forward) * (1 - backward)) ** 0.5
    return (true / (true + false)).astype(np.float32)


def _symmetric_scores(
    features: ColumnSource, stacker: Stacker, pairs: Pairs, context: Context
) -> Array:
    xp, size = stacker.backend.xp, features.graph.item_count
    ways = pair_keys(pairs.users, pairs.items, size), pair_keys(pairs.items, pairs.users, size)
    keys, places = distinct_with_inverse(xp.concatenate(ways))
    scores = score_pairs(features, stacker, Pairs.from_keys(keys, size), context)
    return either_way(*scores[places].reshape(2, len(pairs)))


def score_rows(fitted: FittedModel, users: Array, items: Array, context: Context) -> Array:
    """Rows of nodes, in any order and with repeats. A known edge scores 1.

    A disliked pair scores 0, as does a node with itself.
    """
    comparable = not fitted.recipe.is_pairwise
    return score_with(fitted.features, fitted.scorer, users, items, context, comparable)


def score_with(
    features: ColumnSource,
    stacker: Stacker,
    users: Array,
    items: Array,
    context: Context,
    comparable: bool = False,
) -> Array:
    graph, xp = features.graph, context.backend.xp
    with context.stage("distinct pairs", len(users), "rows"):
        keys, pair_of_row = distinct_with_inverse(pair_keys(users, items, graph.item_count))
        pairs = Pairs.from_keys(keys, graph.item_count, comparable)
        new = xp.flatnonzero(~is_member(keys, graph.barred.keys))
    if comparable:  # one batch, in which known positives take part in the ranks
        found = score_batch(features, stacker, pairs, new, context)["scores"]
    elif graph.kind == "undirected":
        found = _symmetric_scores(features, stacker, pairs[new], context)
    else:
        found = score_pairs(features, stacker, pairs[new], context)
    scores = is_member(keys, graph.interactions.keys).astype(np.float32)
    scores[new] = xp.minimum(found, HIGHEST_NEW_SCORE)
    return scores[pair_of_row]
