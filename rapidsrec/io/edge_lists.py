"""Read any edge list. Node ids are text, and come back exactly as given."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from rapidsrec.data.ids import TEXT, Vocabulary, distinct_ids, joined
from rapidsrec.errors import InputError
from rapidsrec.io.columns import SOURCE, TARGET, WEIGHT, Column
from rapidsrec.io.layout import Dialect
from rapidsrec.io.logs import read_rows_of_ids
from rapidsrec.ops.csr import Csr
from rapidsrec.runtime.context import Context


@dataclass(frozen=True, eq=False)
class EdgeList:
    ids: pa.Array  # in sorted order, so that row order does not change the result
    graph: Csr


def read_edges(
    path: Path,
    context: Context,
    *,
    directed: bool = False,
    weighted: bool = False,
    dialect: Dialect = Dialect(),
    chosen: Sequence[str | int | None] = (None, None, None),
) -> EdgeList:
    """Rows of a source, a target and perhaps a weight. Repeats count once, or add their weights.

    Self-loops and edges of weight zero declare their nodes, and are never walked. `chosen` are the
    three columns, where the user named them.
    """
    wanted = list(map(Column.at, (SOURCE, TARGET, WEIGHT), chosen))[: 2 + weighted]
    fields = read_rows_of_ids(path, "edges", wanted, dialect, context)
    ids = joined([fields.ids(at, "node id") for at in (0, 1)])
    xp, vocabulary = context.backend.xp, Vocabulary(distinct_ids(ids).cast(TEXT).sort())
    ends = vocabulary.device_nodes(ids, context.backend).reshape(2, -1)
    weights = xp.ones(ends.shape[1])
    if weighted:
        given = fields.amounts(2, "weight")
        weights = xp.asarray(given / (given.max() or 1.0))
    kept = (ends[0] != ends[1]) & (weights.astype(np.float32) > 0)
    if not kept.any():
        raise InputError(path, "there is nothing to walk: every edge is a self-loop or weighs zero")
    sources, targets, weights = ends[0][kept], ends[1][kept], weights[kept]
    if not directed:
        sources, targets = xp.concatenate([sources, targets]), xp.concatenate([targets, sources])
        weights = xp.concatenate([weights, weights])
    graph = Csr.from_edges(
        sources, targets, (len(vocabulary), len(vocabulary)), weights if weighted else None
    )
    return EdgeList(vocabulary.ids, graph)
