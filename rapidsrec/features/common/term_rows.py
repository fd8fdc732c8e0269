"""Items' categories and words as sparse rows, whose dot products are cosines."""

from dataclasses import replace

from rapidsrec.ops.arrays import ratio
from rapidsrec.ops.csr import Csr


def at_unit_length(matrix: Csr) -> Csr:
    squares = replace(matrix, data=matrix.data**2)
    lengths = squares.row_sums(matrix.backend.xp.ones(matrix.shape[1], dtype=matrix.data.dtype))
    return replace(matrix, data=ratio(matrix.data, lengths[matrix.rows] ** 0.5))


def by_rarity(members: Csr, most: int) -> Csr:
    """TF-IDF, with about `most` terms of each row."""
    xp = members.backend.xp
    rarities = xp.log(members.shape[0] / xp.maximum(members.T.degrees, 1))
    return at_unit_length(replace(members, data=rarities[members.indices]).thinned(most))
