"""Ranks among all pairs and within each user's pairs. Ties share their mean rank."""

import numpy as np

from rapidsrec.ops.arrays import places_in_runs, stable_order
from rapidsrec.ops.backend import Array, backend_of
from rapidsrec_kernels.portable.pairs import mean_ranks


def _sort_keys(scores: Array) -> Array:
    """Integers that order as the float32 scores do, with -0.0 equal to 0.0.

    No float arithmetic is used, since CuPy's takes every number below 1e-38 for zero.
    """
    bits = scores.view(np.int32)
    sign = bits >> 31
    return (bits ^ (sign & 0x7FFFFFFF)) - sign


def score_order(scores: Array) -> Array:
    """A stable ascending argsort of float32 scores."""
    return stable_order(_sort_keys(scores))


def best_first(scores: Array, groups: Array) -> tuple[Array, Array]:
    """An order by group and then falling score, ties as given, and each one's place from 0."""
    order = stable_order(-_sort_keys(scores))
    order = order[stable_order(groups[order])]
    return order, places_in_runs(groups[order])


def is_among_best(scores: Array, groups: Array, count: int) -> Array:
    """A mask of the `count` highest scores of each group, with ties as for `best_first`."""
    order, places = best_first(scores, groups)
    mask = backend_of(scores).xp.empty(len(order), dtype=bool)
    mask[order] = places < count
    return mask


def ranks(scores: Array, groups: Array) -> tuple[Array, Array]:
    """Each score's rank among all and within its group: 0.5 for the lowest, n - 0.5 the highest."""
    backend = backend_of(scores)
    xp = backend.xp
    overall = score_order(scores)
    out = xp.empty((2, len(scores)), dtype=np.float32)
    for target, order, owners in (
        (out[0], overall, xp.zeros_like(groups)),
        (out[1], overall[stable_order(groups[overall])], groups),
    ):
        backend.launch(mean_ranks, len(scores), order, owners[order], scores[order], target)
    return out[0], out[1]
