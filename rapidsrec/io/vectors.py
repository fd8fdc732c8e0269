"""Write node vectors as word2vec text, NumPy arrays or Parquet."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from rapidsrec.errors import InputError, shorten
from rapidsrec.runtime.files import prepare_file, replacing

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


def check_vector_file(out: Path, ids: pa.Array, *inputs: object) -> None:
    prepare_file(out, _WRITERS, *inputs)
    if out.suffix.lower() == ".txt":
        spaced = ids.filter(pc.match_substring_regex(ids.cast(pa.large_string()), r"\s"))
        if len(spaced):
            example = shorten(spaced[0].as_py())
            raise InputError(
                out, f"word2vec text cannot hold the id {example}; use .parquet or .npz"
            )


def write_vectors(out: Path, ids: pa.Array, vectors: np.ndarray) -> None:
    with replacing(out) as (draft,):
        _WRITERS[out.suffix.lower()](draft, ids, vectors)
