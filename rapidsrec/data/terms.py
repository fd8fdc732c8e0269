"""Categories, lists and free text as dense rows: TF-IDF, in at most `WIDTH` dimensions."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data.ids import TEXT
from rapidsrec.ops.arrays import random_words
from rapidsrec.ops.backend import Array, Backend, to_host
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.tables import padded_width, sparse_product, unit_rows

TermKind = Literal["category", "list", "text", "counts"]  # counts: a matrix with a column per term

WIDTH = 256
MOST_TERMS = 20_000
SAMPLED_ROWS = 200_000
POWER_STEPS = 3
DENSEST_COUNTS = 0.1

LIST_SEPARATORS = r"[|;,]"
_WORD_BREAKS = r"[^\pL\pM\pN]+"
_AROUND_A_TERM = " \t\xa0[]{}'\""  # a list may have been saved as Python prints it


def holds_counts(matrix: np.ndarray) -> bool:
    """Whether it is a bag of words: wide, mostly zeros, and with flags or counts in each row."""
    sample = np.nan_to_num(matrix[:: len(matrix) // 1000 + 1])
    if matrix.shape[1] <= WIDTH or not 0 < np.count_nonzero(sample) < DENSEST_COUNTS * sample.size:
        return False
    is_flag = (sample == 0) | (sample == sample.max(axis=1, keepdims=True))
    return bool((sample >= 0).all() and (is_flag.all() or not (sample % 1).any()))


def split_terms(column: pa.Array | np.ndarray, kind: TermKind) -> tuple[np.ndarray, pa.Array]:
    """Each term in lower case, and its row. `column` holds text, or lists of it, or counts."""
    if isinstance(column, np.ndarray):
        found = np.nonzero(column > 0)
        return found[0].astype(np.int32), pa.array(found[1]).cast(TEXT)
    rows = np.arange(len(column), dtype=np.int32)
    if pa.types.is_nested(column.type):
        rows, column = rows[pc.list_parent_indices(column).to_numpy()], column.flatten()
    elif kind == "list":
        return split_terms(pc.split_pattern_regex(column, LIST_SEPARATORS), kind)
    terms = pc.utf8_lower(pc.utf8_normalize(column.cast(TEXT), "NFKC"))
    if kind == "text":  # Chinese has no spaces, so each of its characters is a term
        words = pc.replace_substring_regex(terms, r"(\p{Han})", r" \1 ")
        words = pc.split_pattern(pc.replace_substring_regex(words, _WORD_BREAKS, " "), " ")
        rows, terms = rows[pc.list_parent_indices(words).to_numpy()], words.flatten()
    terms = pc.utf8_trim(terms, _AROUND_A_TERM)
    is_given = pc.fill_null(pc.not_equal(terms, ""), False).to_numpy(zero_copy_only=False)
    return rows[is_given], terms.filter(is_given)


def _as_matrix(
    rows: np.ndarray, terms: pa.Array, known: pa.Array, height: int, backend: Backend
) -> Csr:
    found = pc.fill_null(pc.index_in(terms, known), -1).to_numpy()
    ends = (backend.xp.asarray(each[found >= 0]) for each in (rows, found))
    return Csr.from_edges(next(ends), next(ends), (height, len(known)))


def occurrences(column: pa.Array, kind: TermKind, known: pa.Array, backend: Backend) -> Csr:
    """1 where a row has a known term."""
    return _as_matrix(*split_terms(column, kind), known, len(column), backend)


def _orthonormal(axes: Array, backend: Backend) -> Array:
    """Columns that span the same space. Any that it does not need are zeros."""
    xp, wide = backend.xp, axes.astype(np.float64)
    variances, rotation = xp.linalg.eigh(wide.T @ wide)
    is_needed = variances > 1e-10 * variances[-1]
    table = backend.table(*axes.shape)
    table[...] = wide @ (rotation * (is_needed / xp.where(is_needed, variances, 1) ** 0.5))
    return table


def _axes(members: Csr, rarities: Array, kind: TermKind) -> Array:
    """A row for each term. Of many terms, the main axes of their rows (latent semantic analysis).

    Categories never occur together, so many of them get random directions instead.
    """
    backend, count = members.backend, members.shape[1]
    if count <= WIDTH:
        return backend.xp.eye(count, dtype=np.float32)
    signs = (random_words(backend, count * WIDTH, 0) >> 16 & 1) * 2 - 1
    axes = signs.reshape(count, WIDTH).astype(np.float32)
    lengths = members.row_sums(rarities**2) ** 0.5
    weights = rarities[members.indices] / lengths[members.rows]
    unit = Csr(members.indptr, members.indices, weights, members.shape)
    for _ in range(0 if kind == "category" else POWER_STEPS):
        axes = _orthonormal(sparse_product(unit.T, sparse_product(unit, axes[None]))[0], backend)
    return axes


def learn_terms(column: pa.Array, kind: TermKind, backend: Backend) -> tuple[pa.Array, np.ndarray]:
    """The commonest terms that rows share, and a vector for each, which is longer if it is rare."""
    column = column[:: len(column) // SAMPLED_ROWS + 1]
    split = split_terms(column, kind)
    if not len(terms := pc.unique(split[1]).sort()):
        return terms, np.zeros((0, 0), np.float32)
    counts = to_host(_as_matrix(*split, terms, len(column), backend).T.degrees)
    kept = np.argsort(-counts, kind="stable")[: min(int((counts > 1).sum()), MOST_TERMS)]
    if not len(terms := terms.take(kept)):
        return terms, np.zeros((0, 0), np.float32)
    rarities = backend.xp.asarray(np.log((len(column) + 1) / counts[kept]), dtype=np.float32)
    axes = _axes(_as_matrix(*split, terms, len(column), backend), rarities, kind)
    return terms, to_host(axes * rarities[:, None])


def term_rows(members: Csr, vectors: np.ndarray) -> Array:
    """The sum of each row's terms at unit length, or zeros if it has none."""
    backend, width = members.backend, vectors.shape[1]
    table = backend.table(1, len(vectors), padded_width(width))
    table[0, :, :width] = backend.xp.asarray(vectors)
    return unit_rows(sparse_product(members, table)[0])[:, :width]


def latent_rows(members: Csr) -> Array:
    """Unit rows for any sparse matrix, whose columns are taken as terms."""
    xp = members.backend.xp
    rarities = xp.log((members.shape[0] + 1) / xp.maximum(members.T.degrees, 1)).astype(np.float32)
    return term_rows(members, _axes(members, rarities, "counts") * rarities[:, None])
