"""Quick tests of whether the candidates are edges and uniform non-edges, as the scorer assumes."""

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.ops.backend import Array, backend_of
from rapidsrec.ranking.calibration import estimate_share, probabilities
from rapidsrec.training.validation import Validation

# Above this estimate of the share, too few candidates look false to tell what those are like.
HIGHEST_SHARE = 0.9
# The Kolmogorov-Smirnov distance that true pairs can cause by looking false.
LARGEST_GAP = 0.07
STANDARD_ERRORS = 1.5


def has_uniform_degrees(pairs: Pairs, scores: Array, graph: Graph) -> bool:
    """Whether the pairs, each counted by its chance of being false, have the non-edges' degrees.

    Nodes with no edges are left out, since there may be any number of them.
    """
    xp, edges = graph.backend.xp, graph.interactions
    if (share := estimate_share(scores)) > HIGHEST_SHARE:
        return False
    weights = 1 - probabilities(scores, share).astype(np.float64) + 1e-12
    weights *= (edges.degrees[pairs.users] > 0) & (edges.T.degrees[pairs.items] > 0)

    def gap(side: Array, other_side: Array, nodes: Array) -> float:
        non_edges = (side > 0) * ((other_side > 0).sum() - side) + 1e-12
        expected = xp.bincount(side, non_edges) / non_edges.sum()
        found = xp.bincount(side[nodes], weights, len(expected)) / weights.sum()
        return float(abs(xp.cumsum(found - expected)).max())

    users, items = edges.degrees, edges.T.degrees
    noise = float((weights * weights).sum() ** 0.5 / weights.sum())
    largest = max(gap(users, items, pairs.users), gap(items, users, pairs.items))
    return largest < LARGEST_GAP + STANDARD_ERRORS * noise


def has_enough_high_scores(scores: Array, validation: Validation) -> bool:
    """Whether the likeliest share of true pairs is also found among the best quarter of edges.

    If some false pairs are hard, they raise that share, but few of them score as those edges do.
    """
    xp, held_out = backend_of(scores).xp, validation.scores[validation.labels]
    high = xp.sort(held_out)[3 * len(held_out) // 4]
    found, of_edges = int((scores >= high).sum()), int((held_out >= high).sum())
    expected = estimate_share(scores) * len(scores) * of_edges / len(held_out)
    return found >= expected * (1 - STANDARD_ERRORS * (1 / expected + 1 / of_edges) ** 0.5)
