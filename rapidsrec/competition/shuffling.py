"""The candidates beside the same users and items, paired at random.

This tells how many have more to do with their user than chance gives, even when the true pairs are
unlike the held-out edges.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from rapidsrec.data.graph import Pairs
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.scoring import HIGHEST_NEW_SCORE, score_rows
from rapidsrec.ops.arrays import permutation
from rapidsrec.ops.backend import Array, backend_of, to_host
from rapidsrec.runtime.context import Context

SHUFFLED_PAIRS = 20_000
LOW_SCORES = 0.4  # the part of the shuffled pairs among which true pairs are taken to be rare
STANDARD_ERRORS = 2
# Scores are counted in bins of equally many candidates.
MOST_BINS, FEWEST_BINS, CANDIDATES_PER_BIN = 40, 5, 500


def shuffled_scores(fitted: FittedModel, pairs: Pairs, context: Context) -> Array:
    """Sorted, and without known edges."""
    rows = permutation(context.backend, len(pairs), 0)[:SHUFFLED_PAIRS]
    users, items = pairs.users[rows], context.backend.xp.roll(pairs.items[rows], 1)
    scores = score_rows(fitted, users, items, context)
    return context.backend.xp.sort(scores[scores < 1])


def related_share(scores: Array, shuffled: Array) -> float:
    """A lower bound, from how rare low scores are beside those of shuffled pairs (Storey, 2002)."""
    if not len(shuffled):
        return 0.0
    low = shuffled[int(LOW_SCORES * len(shuffled))]
    found, by_chance = int((scores <= low).sum()) + 1, int((shuffled <= low).sum())
    noise = STANDARD_ERRORS * (1 / found + 1 / by_chance) ** 0.5
    return 1 - found / len(scores) / (by_chance / len(shuffled)) * (1 + noise)


class HarderPairs:
    """Probabilities from scores, where true pairs are harder to predict than held-out edges.

    False pairs are taken to score as the shuffled ones do, and the lowest bin to hold nothing
    else. Whatever a bin has beyond them is true (Efron's local false discovery rate).
    """

    def __init__(self, candidates: Array, shuffled: Array) -> None:
        bins = min(max(len(candidates) // CANDIDATES_PER_BIN, FEWEST_BINS), MOST_BINS)
        self._bounds = np.quantile(to_host(candidates), np.arange(1, bins) / bins)
        found, false = (
            np.bincount(np.searchsorted(self._bounds, to_host(scores)), minlength=bins) + 0.5
            for scores in (candidates, shuffled)
        )
        ratios = isotonic_regression(false / found, weights=found, increasing=False).x
        self._chances = 1 - ratios / ratios[0]

    def probabilities(self, scores: Array) -> Array:
        """They keep the order of the scores, and a known edge keeps its 1."""
        xp = backend_of(scores).xp
        bins = xp.searchsorted(xp.asarray(self._bounds), scores.astype(np.float64))
        chances = (0.999 * xp.asarray(self._chances)[bins] + 0.001 * scores).astype(np.float32)
        return xp.where(scores == 1, scores, xp.minimum(chances, HIGHEST_NEW_SCORE))
