"""The chance that an unlabelled pair is true, from a model that tells edges from such pairs.

Where only true pairs lie, the unlabelled pairs are as dense as the edges times the true share.
Elsewhere they are denser, so the share is the lowest such ratio (Garg et al., 2021, best bin
estimation). It is found for each stratum of users, since true pairs may come in any mix of those,
and for each band of items too if the true pairs plainly favour some.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from rapidsrec.ops.backend import Array, backend_of, to_host
from rapidsrec.runtime.bundle import Bundle

STRATA, BANDS = 64, 16
# Log-odds are counted in this many cells of equal width, up to this far from 0.
CELLS, WIDEST = 1200, 12.0
# The shares of each stratum's edges, from the top of the ranking, that are tried as the bin.
BINS = np.arange(5, 101) / 100
# A wide bin holds false pairs, and a narrow one can be low by luck. So a bin is judged by its ratio
# plus a standard error, as if it held this many more pairs.
EXTRA_PAIRS = 15
# A stratum's share is drawn towards the overall one, as if by this many more pairs in its bin.
PRIOR_PAIRS = 20
# A file was cleared of items with no edges if the share is this many times higher without them.
CLEARED = 1.2
# Bins within bands are less pure. Their share is used only if it is both twice the other, and this
# much above it.
PLAINLY_MORE = 0.15


class Rows(NamedTuple):
    """Edges and unlabelled pairs, weighted so that each stratum has as much of both."""

    log_odds: Array  # from trees that did not train on the row
    is_edge: Array
    weights: Array
    strata: Array
    bands: Array


def user_strata(degrees: Array) -> Array:
    """Two for each doubling of the degree."""
    return (2 * backend_of(degrees).xp.log2(degrees + 1.0)).astype(np.int32)


def item_bands(degrees: Array) -> Array:
    """0 for no edges, and then one for each doubling of the degree."""
    xp = backend_of(degrees).xp
    return xp.minimum(xp.log2(degrees + 0.5) + 1, BANDS - 1).astype(np.int32)


def _cells(log_odds: Array) -> Array:
    xp = backend_of(log_odds).xp
    return xp.clip((log_odds + WIDEST) * (CELLS / 2 / WIDEST), 0, CELLS - 1).astype(np.int64)


def _in_bins(edges: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The weight of the others in each of `BINS`, from one stratum's weights by cell."""
    edges_above, others_above = (np.append(0, np.cumsum(each[::-1])) for each in (edges, others))
    found = np.interp(BINS * edges_above[-1] * (1 - 1e-9), edges_above, others_above)
    return found * edges.any()


class _Shares(NamedTuple):
    overall: float
    each: np.ndarray  # by stratum and band: the overall share times a factor of each


def _shares(edges: np.ndarray, others: np.ndarray, pairs: int, edge_count: int) -> _Shares:
    """From weights by stratum, band and cell."""
    found = map(_in_bins, edges.reshape(-1, CELLS), others.reshape(-1, CELLS))
    in_bins, widths = np.reshape(list(found), (STRATA, -1, len(BINS))), BINS * edges.sum() + 1e-12
    shares = in_bins.sum(axis=(0, 1)) / widths
    variances = ((shares + 1 / pairs / widths) / pairs + shares**2 / edge_count) / widths
    extra = EXTRA_PAIRS * edges.shape[1] ** 0.5  # bins within bands are smaller, and so luckier
    best = (shares + np.sqrt(variances) + extra / pairs / widths).argmin()
    share, observed = float(shares[best]), in_bins[..., best]
    expected, prior = edges.sum(axis=2) * BINS[best] * share, PRIOR_PAIRS / pairs * share + 1e-15
    of_bands = np.ones(edges.shape[1])
    for _ in range(5):  # iterative proportional fitting
        of_strata = (observed.sum(axis=1) + prior) / (expected @ of_bands + prior)
        of_bands = (observed.sum(axis=0) + prior) / (of_strata @ expected + prior)
    return _Shares(share, share * np.outer(of_strata, of_bands))


def fit_mixture(rows: Rows, pairs: int) -> Bundle:
    """The "shares" by stratum and band, and each cell's "ratios" of edges to unlabelled pairs.

    Also the overall "share", and the "pooled" one of items with edges, with no regard to bands.
    `pairs` counts the distinct unlabelled pairs, each of which may have several rows.
    """
    xp, shape = backend_of(rows.weights).xp, (STRATA, BANDS, CELLS)
    places = (rows.strata * BANDS + rows.bands) * CELLS + _cells(rows.log_odds)
    edges, others = (
        to_host(xp.bincount(places, rows.weights * kind, math.prod(shape))).reshape(shape)
        for kind in (rows.is_edge, ~rows.is_edge)
    )
    edges, others = edges / edges.sum(), others / others.sum()
    sizes = pairs, int(rows.is_edge.sum())
    of_all = _shares(edges.sum(axis=1)[:, None], others.sum(axis=1)[:, None], *sizes)
    pooled = _shares(edges[:, 1:].sum(axis=1)[:, None], others[:, 1:].sum(axis=1)[:, None], *sizes)
    banded = _shares(edges[:, 1:], others[:, 1:], *sizes)
    chosen = pooled if pooled.overall > CLEARED * of_all.overall else of_all
    if banded.overall > max(2 * pooled.overall, pooled.overall + PLAINLY_MORE):
        chosen = banded
    # Items with no edges take the share of those with one.
    shares = np.pad(chosen.each, ((0, 0), (BANDS - chosen.each.shape[1], 0)), mode="edge")
    edges, others = edges.sum(axis=(0, 1)), others.sum(axis=(0, 1))
    both = edges + others + 1e-15
    chances = isotonic_regression((edges + 5e-16) / both, weights=both).x
    found = {"share": [chosen.overall], "pooled": [pooled.overall], "shares": shares}
    found["ratios"] = chances / np.maximum(1 - chances, 1e-9)
    return {name: xp.asarray(values) for name, values in found.items()}


def mixture_probabilities(mixture: Bundle, log_odds: Array, strata: Array, bands: Array) -> Array:
    """The share times the ratio, which noise can take past 1. Equal ones keep the trees' order."""
    xp = backend_of(log_odds).xp
    chances = xp.minimum(mixture["shares"][strata, bands] * mixture["ratios"][_cells(log_odds)], 1)
    return (0.999 * chances + 0.001 / (1 + xp.exp(-log_odds))).astype(np.float32)
