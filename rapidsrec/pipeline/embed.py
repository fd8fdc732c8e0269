"""Node embeddings for any edge list."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from rapidsrec.backend import to_host
from rapidsrec.data.edges import read_edges
from rapidsrec.data.fields import shorten
from rapidsrec.errors import InputError
from rapidsrec.files import prepare_file, replacing
from rapidsrec.models.deepwalk import WalkSettings, embed_nodes
from rapidsrec.runtime import open_stages
from rapidsrec.settings import MAX_SEED, check_range

_TEXT_ROWS_PER_WRITE = 4096


def _lists(values: pa.Array, width: int) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(values, width)


def _write_text(path: Path, ids: pa.Array, vectors: np.ndarray) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(f"{len(vectors)} {vectors.shape[1]}\n")
        for first in range(0, len(vectors), _TEXT_ROWS_PER_WRITE):
            rows = slice(first, first + _TEXT_ROWS_PER_WRITE)
            numbers = _lists(pa.array(vectors[rows].ravel()).cast(pa.string()), vectors.shape[1])
            lines = pc.binary_join(numbers.cast(pa.list_(pa.string())), " ").to_pylist()
            file.writelines(map("{} {}\n".format, ids[rows].to_pylist(), lines))


def _write_npz(path: Path, ids: pa.Array, vectors: np.ndarray) -> None:
    with path.open("wb") as file:
        np.savez(file, ids=np.array(ids.to_pylist()), vectors=vectors)


def _write_parquet(path: Path, ids: pa.Array, vectors: np.ndarray) -> None:
    column = _lists(pa.array(vectors.ravel()), vectors.shape[1])
    parquet.write_table(pa.table({"id": ids, "vector": column}), path, use_dictionary=False)


_WRITERS = {".txt": _write_text, ".npz": _write_npz, ".parquet": _write_parquet}


def _check_output(out: Path, edges: Path, ids: pa.Array) -> None:
    prepare_file(out, _WRITERS, edges)
    if out.suffix.lower() == ".txt":
        spaced = ids.filter(pc.match_substring_regex(ids, r"\s"))
        if len(spaced):
            example = shorten(spaced[0].as_py())
            raise InputError(
                out, f"word2vec text cannot hold the id {example}; use .parquet or .npz"
            )


def embed(
    edges: str | Path,
    out: str | Path | None = None,
    *,
    directed: bool = False,
    header: bool | None = None,
    device: str = "auto",
    engine: str = "auto",
    seed: int = 0,
    quiet: bool = False,
    **settings: Any,
) -> tuple[list[str], np.ndarray]:
    """Each node's id and vector, also written to `out` if given.

    `settings` are dim, walks, length, window, epochs, learning_rate, weighted, p and q.
    """
    edges, config = Path(edges), WalkSettings.from_table(settings)
    check_range("seed", seed, 0, MAX_SEED)
    stages = open_stages(device, engine, quiet)
    with stages.stage("read", edges.stat().st_size if edges.is_file() else 0, "B"):
        parsed = read_edges(
            edges, stages, directed=directed, weighted=config.weighted, header=header
        )
    if out is not None:
        _check_output(Path(out), edges, parsed.ids)
    table = embed_nodes(parsed.graph, config, seed, stages)[0]
    vectors = np.ascontiguousarray(to_host(table)[:, : config.dim])
    if out is not None:
        with stages.stage("write", len(vectors), "nodes"), replacing(Path(out)) as (draft,):
            _WRITERS[Path(out).suffix.lower()](draft, parsed.ids, vectors)
    stages.say(f"\n{stages.table()}")
    return parsed.ids.to_pylist(), vectors
