"""Content as a few decorrelated topics, if it bears on who chooses what at all.

It is written for items. For users, the edges come transposed.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from rapidsrec.data.graph import Graph
from rapidsrec.ops.arrays import distinct, permutation
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr, pair_keys, split_keys
from rapidsrec.ops.tables import pair_dots, row_norms, unit_rows
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.settings import MAX_DIM, Settings, within

SAMPLED_EDGES = 200_000
SAMPLED_ITEMS = 200_000


class ContentSettings(Settings):
    topics: int = within(0, MAX_DIM, default=0)  # 0 leaves the content as it is
    min_signal: float = within(-1e9, 1e9, default=3.0)


class _Signal(NamedTuple):
    """How much more alike two items of one user are than those of any two edges."""

    z_score: float
    weight: float  # the gap over the variance: its best factor in a sum of such likenesses


def _signal(edges: Csr, rows: Array) -> _Signal:
    backend, items = edges.backend, edges.shape[1]
    sample = permutation(backend, edges.nnz, seed=0)[:SAMPLED_EDGES]
    by_user = Csr.grouped(
        edges.rows[sample], edges.indices[sample], edges.data[sample], edges.shape
    )
    same_user = by_user.rows[1:] == by_user.rows[:-1]
    moments = []
    for left, right in (
        (by_user.indices[1:][same_user], by_user.indices[:-1][same_user]),
        (edges.indices[sample[1:]], edges.indices[sample[:-1]]),
    ):
        keys = distinct(pair_keys(left, right, items)[left != right])
        if len(keys) < 2:
            return _Signal(np.inf, 1)  # with no evidence either way, the content is kept
        dots = pair_dots(rows[None], *split_keys(keys, items)).astype(np.float64)
        moments.append((float(dots.mean()), float(dots.var()), len(keys)))
    means, variances, counts = np.transpose(moments)
    gap, noise = means[0] - means[1], (variances / counts).sum() ** 0.5
    return _Signal(gap / max(noise, 1e-9), gap / (variances.sum() + 1e-9))


def _scales(edges: Csr, content: Array, widths: Sequence[int], least_signal: float) -> Array:
    """A factor for each column, by the signal of its block: 0 for too little, and at most 1."""
    blocks = (content[:, low:high] for low, high in pairwise([0, *accumulate(widths)]))
    z_scores, weights = np.transpose([_signal(edges, unit_rows(b)) for b in blocks])
    scales = np.maximum(weights, 1e-3) ** 0.5 * (z_scores >= least_signal)
    scales = np.repeat(scales / (scales.max() or 1), widths)
    return edges.backend.xp.asarray(scales, dtype=np.float32)


def _scaled_rows(content: Array, scales: Array | None) -> Array:
    return unit_rows(content if scales is None else content * scales)


def is_used(graph: Graph, settings: ContentSettings) -> bool:
    """Whether the graph has content that `learn_topics` would keep."""
    if graph.content is None or not settings.topics:
        return graph.content is not None
    return _signal(graph.interactions, unit_rows(graph.content)).z_score >= settings.min_signal


def learn_topics(
    edges: Csr,
    content: Array,
    settings: ContentSettings,
    context: Context,
    widths: Sequence[int] = (),
) -> Bundle:
    """The centre and the half-whitened principal axes, strongest first; empty without signal.

    If the content is several blocks of these `widths`, each is judged alone, and gets "scales".
    """
    with context.stage("content topics", len(content), "rows"):
        scales = _scales(edges, content, widths or content.shape[1:], settings.min_signal)
        if not scales.any():
            return {}
        found = {"scales": scales} if len(widths) > 1 else {}
        rows = _scaled_rows(content, found.get("scales"))
        present = edges.backend.xp.flatnonzero(row_norms(rows) > 0)
        rows = rows[present[:: len(present) // SAMPLED_ITEMS + 1], : content.shape[1]]
        if len(rows) < 2 or not (rows != rows[0]).any():
            return {}
        centre = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
        rows -= centre
        axes, variances = context.engine.estimators.principal_axes(
            rows, min(settings.topics, *rows.shape)
        )
        count = int((variances > 1e-5 * variances[0]).sum())
        scaled = (axes[:count].T / variances[:count] ** 0.25).astype(np.float32)
        return found | {"centre": centre, "axes": edges.backend.xp.ascontiguousarray(scaled)}


def as_topics(content: Array, topics: Bundle) -> Array:
    """Unit rows. An item with no content keeps a row of zeros."""
    rows = _scaled_rows(content, topics.get("scales"))
    present, width = (row_norms(rows) > 0)[:, None], content.shape[1]
    rows[:, :width] -= topics["centre"]
    rows *= present
    return unit_rows(rows[:, :width] @ topics["axes"])
