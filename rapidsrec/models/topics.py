"""Item content as a few decorrelated topics, if it bears on what users read at all."""

from dataclasses import dataclass

import numpy as np

from rapidsrec.backend import Array
from rapidsrec.data.graph import Graph
from rapidsrec.ops.arrays import distinct, permutation
from rapidsrec.ops.csr import Csr, pair_keys, split_keys
from rapidsrec.ops.tables import pair_dots, row_norms, unit_rows
from rapidsrec.settings import MAX_DIM, Settings, within

SAMPLED_EDGES = 200_000


@dataclass(frozen=True, kw_only=True)
class ContentSettings(Settings):
    topics: int = within(0, MAX_DIM, default=0)  # 0 leaves the content as it is
    min_signal: float = within(-1e9, 1e9, default=3.0)


def _signal(reads: Csr, rows: Array) -> float:
    """By how many standard errors two items of one user are more alike than any two read items."""
    backend, items = reads.backend, reads.shape[1]
    sample = permutation(backend, reads.nnz, seed=0)[:SAMPLED_EDGES]
    by_user = Csr.grouped(
        reads.rows[sample], reads.indices[sample], reads.data[sample], reads.shape
    )
    same_user = by_user.rows[1:] == by_user.rows[:-1]
    moments = []
    for left, right in (
        (by_user.indices[1:][same_user], by_user.indices[:-1][same_user]),
        (reads.indices[sample[1:]], reads.indices[sample[:-1]]),
    ):
        keys = distinct(pair_keys(left, right, items)[left != right])
        if len(keys) < 2:
            return np.inf  # with no evidence either way, the content is kept
        dots = pair_dots(rows[None], *split_keys(keys, items)).astype(np.float64)
        moments.append((float(dots.mean()), float(dots.var()) / len(keys)))
    (together, noise), (apart, more_noise) = moments
    return (together - apart) / max((noise + more_noise) ** 0.5, 1e-9)


def content_topics(graph: Graph, settings: ContentSettings) -> Array | None:
    """Unit rows of half-whitened principal components, strongest first; None without signal."""
    xp = graph.backend.xp
    rows = unit_rows(graph.content)
    if _signal(graph.reads, rows) < settings.min_signal:
        return None
    present = (row_norms(rows) > 0)[:, None]
    rows -= rows.sum(axis=0) / np.float32(max(int(present.sum()), 1))
    rows *= present
    variances, directions = xp.linalg.eigh((rows.T @ rows).astype(np.float64))
    count = min(settings.topics, int((variances > 1e-5 * variances[-1]).sum()))
    if count == 0:
        return None
    scaled = directions[:, ::-1][:, :count] / variances[::-1][:count] ** 0.25
    return unit_rows(rows @ scaled.astype(np.float32))
