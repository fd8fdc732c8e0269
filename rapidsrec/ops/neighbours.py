"""Per-pair comparisons of neighbourhoods."""

import numpy as np

from rapidsrec.ops.arrays import Advance, offsets_of, spans
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.memory import block_count
from rapidsrec.ops.tables import pair_dots
from rapidsrec_kernels.portable import pairs as bodies

# Similarities held at once. A GPU needs many pairs in flight; a CPU is faster within its cache.
SIMILARITIES_PER_SPAN = {"cpu": 1 << 21, "cuda": 1 << 26}


def row_dots(left: Csr, left_rows: Array, right: Csr, right_rows: Array) -> Array:
    """For each pair of rows. Where every value is 1, it is the number of columns that both hold."""
    dots = left.backend.xp.empty(len(left_rows), dtype=np.float32)
    parts = (part for each in (left, right) for part in (each.indptr, each.indices, each.data))
    left.backend.launch(bodies.row_dots, len(dots), *parts, left_rows, right_rows, dots)
    return dots


def summarise_similarities(
    members: Csr,
    rows: Array,
    vectors: Array,
    partners: Array,
    advance: Advance = lambda pairs: None,
) -> dict[str, Array]:
    """Statistics of `vectors[partner] . vectors[m]` over the members m of each row; 0 if none."""
    backend = members.backend
    xp = backend.xp
    offsets = offsets_of(members.degrees[rows])
    summary = xp.empty((len(bodies.SUMMARY), len(rows)), dtype=np.float32)
    span = block_count(backend, SIMILARITIES_PER_SPAN[backend.name], bytes_each=12)
    for first, last in spans(offsets, span):
        local, count = offsets[first : last + 1] - offsets[first], last - first
        left, right = (xp.empty(int(local[-1]), dtype=np.int32) for _ in range(2))
        backend.launch(
            bodies.expand_rows,
            count,
            members.indptr,
            members.indices,
            rows[first:last],
            partners[first:last],
            local,
            left,
            right,
            grain=64,
        )
        part = xp.zeros((len(summary), count), dtype=np.float32)
        dots = pair_dots(vectors[None], left, right)
        backend.launch(bodies.summarise, count, local, dots, part, grain=64)
        summary[:, first:last] = part
        advance(count)
    return {name: summary[index] for index, name in enumerate(bodies.SUMMARY)}
