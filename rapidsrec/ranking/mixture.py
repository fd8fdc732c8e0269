"""The chance that an unlabelled pair is true, from a model that tells edges from such pairs.

Where only true pairs lie, the unlabelled pairs are as dense as the edges times the true share.
Elsewhere they are denser, so the share is the lowest such ratio (Garg et al., 2021, best bin
estimation). It is found for each stratum of users, since true pairs may come in any mix of those.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from rapidsrec.ops.backend import Array, backend_of, to_host
from rapidsrec.runtime.bundle import Bundle

STRATA = 64
# Log-odds are counted in this many cells of equal width, up to this far from 0.
CELLS, WIDEST = 1200, 12.0
# The shares of each stratum's edges, from the top of the ranking, that are tried as the bin.
BINS = np.arange(5, 101) / 100
# A bin is judged by its ratio plus so many standard errors, since a narrow one can be low by luck.
STANDARD_ERRORS = 4.0
# A stratum's share is drawn towards the overall one, as if by this many more pairs in its bin.
PRIOR_PAIRS = 20


class Rows(NamedTuple):
    """Edges and unlabelled pairs, weighted so that each stratum has as much of both."""

    log_odds: Array  # from trees that did not train on the row
    is_edge: Array
    weights: Array
    strata: Array


def _cells(log_odds: Array) -> Array:
    xp = backend_of(log_odds).xp
    return xp.clip((log_odds + WIDEST) * (CELLS / 2 / WIDEST), 0, CELLS - 1).astype(np.int64)


def _in_bins(edges: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The weight of the others in each of `BINS`, from one stratum's weights by cell."""
    edges_above, others_above = (np.append(0, np.cumsum(each[::-1])) for each in (edges, others))
    found = np.interp(BINS * edges_above[-1] * (1 - 1e-9), edges_above, others_above)
    return found * edges.any()


def fit_mixture(rows: Rows, pairs: int) -> Bundle:
    """The overall "share", each stratum's, and each cell's ratio of edges to unlabelled pairs.

    `pairs` counts the distinct unlabelled pairs, each of which may have several rows.
    """
    xp, places = backend_of(rows.weights).xp, rows.strata * CELLS + _cells(rows.log_odds)
    edges, others = (
        to_host(xp.bincount(places, rows.weights * kind, STRATA * CELLS)).reshape(STRATA, CELLS)
        for kind in (rows.is_edge, ~rows.is_edge)
    )
    edges, others = edges / edges.sum(), others / others.sum()
    in_bins = np.array(list(map(_in_bins, edges, others)))
    shares = in_bins.sum(axis=0) / BINS
    variances = ((shares + 1 / pairs / BINS) / pairs + shares**2 / int(rows.is_edge.sum())) / BINS
    best = (shares + STANDARD_ERRORS * np.sqrt(variances)).argmin()
    prior = PRIOR_PAIRS / pairs
    own = (in_bins[:, best] + prior * shares[best]) / (others.sum(axis=1) * BINS[best] + prior)
    both = edges.sum(axis=0) + others.sum(axis=0) + 1e-15
    chances = isotonic_regression((edges.sum(axis=0) + 5e-16) / both, weights=both).x
    ratios = chances / np.maximum(1 - chances, 1e-9)
    found = {"share": shares[best : best + 1], "shares": own, "ratios": ratios}
    return {name: xp.asarray(values) for name, values in found.items()}


def mixture_probabilities(mixture: Bundle, log_odds: Array, strata: Array) -> Array:
    """The share times the ratio, which noise can take past 1. Equal ones keep the trees' order."""
    xp = backend_of(log_odds).xp
    chances = xp.minimum(mixture["shares"][strata] * mixture["ratios"][_cells(log_odds)], 1)
    return (0.999 * chances + 0.001 / (1 + xp.exp(-log_odds))).astype(np.float32)
