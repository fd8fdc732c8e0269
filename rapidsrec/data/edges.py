"""Read any edge list. Node ids are text, and come back exactly as given."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.backend import Backend
from rapidsrec.data.text import (
    COMMENT,
    NUMBER,
    SOURCE,
    TARGET,
    Rows,
    name_stem,
    read_bytes,
    split_rows,
    title_rows,
)
from rapidsrec.errors import InputError
from rapidsrec.ops.csr import Csr

_WEIGHT = ("weight",)
_HEADER_NAMES = {
    *SOURCE,
    *TARGET,
    "user",
    "item",
    "author",
    "paper",
    "node1",
    "node2",
    "id1",
    "id2",
}


@dataclass(frozen=True, eq=False)
class EdgeList:
    ids: pa.Array  # in sorted order, so that row order does not change the result
    graph: Csr


def _is_header(fields: list[str]) -> bool:
    """Whether two different fields are column names, as in `source,target` or `user_id,item_id`."""
    return len(_HEADER_NAMES.intersection(map(name_stem, fields))) >= 2


def _leading_rows(rows: Rows, header: bool | None) -> int:
    head = rows.head()
    comments = next((i for i, row in enumerate(head) if not COMMENT.match(row[0])), len(head))
    if header is False:
        return comments
    # Rows above a header must look like titles: `user item` amid other edges is an edge.
    named = next((i + 1 for i, row in enumerate(head) if _is_header(row)), 0)
    if any(len(row) == len(head[named - 1]) for row in head[comments : max(named - 1, 0)]):
        named = 0
    titles = title_rows(rows)
    below = rows.fields[titles : titles + 1000].to_pylist()
    if not all(NUMBER.fullmatch(field) for row in below for field in row):
        titles = 0  # among ids that are words, a row of words is an edge
    return named or titles or min(comments + bool(header), len(rows))


def read_edges(
    path: Path,
    backend: Backend,
    say: Callable[[str], object],
    *,
    directed: bool = False,
    weighted: bool = False,
    header: bool | None = None,
) -> EdgeList:
    """Rows of `source target`, or `source target weight`. Repeats count once, or add their weights.

    Self-loops and edges of weight zero declare their nodes, and are never walked.
    """
    rows = split_rows(path, read_bytes(path))
    rows = rows.skip(_leading_rows(rows, header), say)
    if not len(rows):
        raise InputError(path, "the file is empty: it has no edges")
    if weighted:
        columns = rows.columns(SOURCE, TARGET, _WEIGHT)
    else:
        columns = rows.columns(SOURCE, TARGET, hint=". A third column of weights needs --weighted")
    for column in columns[:2]:
        rows.refuse(pc.binary_length(column).to_numpy() == 0, column, "node id", "is empty")
    encoded = pc.dictionary_encode(pa.concat_arrays(columns[:2]))
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    ends = np.argsort(order).astype(np.int32)[encoded.indices.to_numpy()].reshape(2, -1)
    weights = np.ones(len(rows))
    if weighted:
        weights = rows.numbers(columns[2], "weight")
        rows.refuse(weights < 0, columns[2], "weight", "is negative")
        weights = weights / (weights.max() or 1.0)
    kept = (ends[0] != ends[1]) & (weights.astype(np.float32) > 0)
    if not kept.any():
        raise InputError(path, "there is nothing to walk: every edge is a self-loop or weighs zero")
    ends, weights = ends[:, kept], weights[kept]
    if not directed:
        ends, weights = np.hstack([ends, ends[::-1]]), np.tile(weights, 2)
    upload, size = backend.xp.asarray, len(order)
    graph = Csr.from_edges(
        upload(ends[0]), upload(ends[1]), (size, size), upload(weights) if weighted else None
    )
    return EdgeList(encoded.dictionary.take(order), graph)
