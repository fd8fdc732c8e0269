"""Read any edge list. Node ids are text, and come back exactly as given."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data.header import SOURCE, TARGET, WEIGHT
from rapidsrec.data.ids import TEXT
from rapidsrec.data.tables import open_table, read_columns
from rapidsrec.errors import InputError
from rapidsrec.ops.csr import Csr
from rapidsrec.progress import Stages


@dataclass(frozen=True, eq=False)
class EdgeList:
    ids: pa.Array  # in sorted order, so that row order does not change the result
    graph: Csr


def read_edges(
    path: Path,
    stages: Stages,
    *,
    directed: bool = False,
    weighted: bool = False,
    header: bool | None = None,
) -> EdgeList:
    """Rows of `source target`, or `source target weight`. Repeats count once, or add their weights.

    Self-loops and edges of weight zero declare their nodes, and are never walked.
    """
    table = open_table(path, "edges", stages.engine, header)
    wanted = (SOURCE, TARGET, WEIGHT)[: 2 + weighted]
    hint = "" if weighted else ". A third column of weights needs --weighted"
    batches = list(read_columns(table, wanted, stages.say, extra=False, hint=hint))
    ids = [fields.ids(at, "node id").cast(TEXT) for at in (0, 1) for fields in batches]
    encoded = pc.dictionary_encode(pa.concat_arrays(ids))
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    ends = np.argsort(order).astype(np.int32)[encoded.indices.to_numpy()].reshape(2, -1)
    weights = np.ones(ends.shape[1])
    if weighted:
        weights = np.concatenate([fields.amounts(2, "weight") for fields in batches])
        weights = weights / (weights.max() or 1.0)
    kept = (ends[0] != ends[1]) & (weights.astype(np.float32) > 0)
    if not kept.any():
        raise InputError(path, "there is nothing to walk: every edge is a self-loop or weighs zero")
    ends, weights = ends[:, kept], weights[kept]
    if not directed:
        ends, weights = np.hstack([ends, ends[::-1]]), np.tile(weights, 2)
    upload, size = stages.backend.xp.asarray, len(order)
    graph = Csr.from_edges(
        upload(ends[0]), upload(ends[1]), (size, size), upload(weights) if weighted else None
    )
    return EdgeList(encoded.dictionary.take(order), graph)
