"""Node embeddings for any edge list."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from rapidsrec.api.keywords import (
    ColumnChoice,
    DecimalMark,
    Device,
    EngineName,
    PathLike,
    public,
)
from rapidsrec.embeddings.deepwalk import WalkSettings, embed_nodes, embedding_memory
from rapidsrec.errors import check_range
from rapidsrec.io.edge_lists import read_edges
from rapidsrec.io.layout import Dialect
from rapidsrec.io.tables import check_dialect
from rapidsrec.io.vectors import check_vector_file, write_vectors
from rapidsrec.ops.backend import to_host
from rapidsrec.ops.memory import require_on
from rapidsrec.runtime.context import open_context
from rapidsrec.runtime.settings import MAX_SEED


@public
def embed(
    edges: PathLike,
    out: PathLike | None = None,
    *,
    dim: int = 128,
    walks: int = 10,
    length: int = 40,
    window: int = 10,
    epochs: int = 3,
    learning_rate: float = 0.025,
    p: float = 1.0,
    q: float = 1.0,
    weighted: bool = False,
    directed: bool = False,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: DecimalMark = None,
    source_column: ColumnChoice = None,
    target_column: ColumnChoice = None,
    weight_column: ColumnChoice = None,
    seed: int = 0,
    device: Device = "auto",
    engine: EngineName = "auto",
    quiet: bool = False,
) -> tuple[list[str], np.ndarray]:
    """Learn a vector for each node of a graph with DeepWalk, or Node2Vec if `p` or `q` is not 1.

    Args:
        edges: A file with two node ids in each row.
        out: A file to write: `.txt` (word2vec format), `.npz` or `.parquet`.
        dim: The length of a vector.
        walks: How many walks start at each node.
        length: The number of nodes in a walk.
        window: The widest context on each side of a node.
        epochs: Passes over the walks.
        learning_rate: Skip-gram's rate at the start.
        p: Node2Vec's return parameter. A higher value makes a step back less likely.
        q: Node2Vec's in-out parameter. A higher value keeps a walk near its start.
        weighted: Whether a third column holds weights.
        directed: Walk each edge in one direction only.
        header, encoding, decimal: As for `fit`.
        source_column, target_column: A name, or a position from 1, for each end of an edge.
        weight_column: The same for the weights. It implies `weighted`.
        seed: Fixes the walks and the initial vectors.
        device, engine, quiet: As for `fit`.

    Returns:
        The ids, as text in sorted order, and a matrix with a row for each.

    Example:
        >>> ids, vectors = rapidsrec.embed("links.csv", dim=16, q=0.5)
        >>> vectors.shape == (len(ids), 16)
        True
    """
    edges, given = Path(edges), dict(locals())
    given["weighted"] = weighted = weighted or weight_column is not None
    settings = WalkSettings(**{name: given[name] for name in WalkSettings.model_fields})
    check_dialect(dialect := Dialect.from_keywords(given), edges)
    columns = source_column, target_column, weight_column
    check_range("seed", seed, 0, MAX_SEED)
    context = replace(open_context(device, engine, quiet), seed=seed)
    with context.stage("read", edges.stat().st_size if edges.is_file() else 0, "B"):
        parsed = read_edges(
            edges, context, directed=directed, weighted=weighted, dialect=dialect, chosen=columns
        )
    require_on(context.backend, embedding_memory(parsed.graph, settings))
    if out is not None:
        check_vector_file(Path(out), parsed.ids, edges)
    vectors = np.ascontiguousarray(
        to_host(embed_nodes(parsed.graph, settings, context)[0])[:, :dim]
    )
    if out is not None:
        with context.stage("write", len(vectors), "nodes"):
            write_vectors(Path(out), parsed.ids, vectors)
    context.log(f"\n{context.progress.table()}")
    return parsed.ids.to_pylist(), vectors
