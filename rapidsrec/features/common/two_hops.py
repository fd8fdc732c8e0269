"""Columns of `ops.two_hop.path_statistics`, with either end of a pair as the anchor."""

from functools import cache

import numpy as np

from rapidsrec.data.graph import Pairs
from rapidsrec.features.common.family import Columns
from rapidsrec.ops.arrays import stable_order
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.two_hop import path_statistics

# A node with more neighbours than this is followed to a sample of them. A hub would otherwise
# cost the square of its degree.
FOLLOWED = 1024

Factors = dict[str, tuple[Csr, Csr, Csr]]


def cosine_like(matrix: Csr, rare: float) -> tuple[Csr, Csr]:
    """Factors of the cosine of two rows, with a shared column discounted by its degree."""
    weighted = matrix.normalised(0.5, rare)
    return weighted, weighted.T


def limited(factors: Factors) -> Factors:
    thin = cache(lambda matrix: matrix.thinned(FOLLOWED))
    return {name: (thin(a), thin(b), thin(c)) for name, (a, b, c) in factors.items()}


def from_users(factors: Factors, pairs: Pairs) -> Columns:
    for name, matrices in factors.items():
        for statistic, column in path_statistics(*matrices, pairs.users, pairs.items).items():
            yield f"{name}_{statistic}", column


def from_items(factors: Factors, pairs: Pairs) -> Columns:
    order = stable_order(pairs.items)
    place = order.astype(np.int64)
    place[order] = next(iter(factors.values()))[0].backend.xp.arange(len(pairs))
    for name, column in from_users(factors, Pairs(pairs.items[order], pairs.users[order])):
        yield name, column[place]
