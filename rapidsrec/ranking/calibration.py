"""From scores that assume equally many true and false pairs, to this file's probabilities."""

import numpy as np

from rapidsrec.ops.backend import Array

BISECTIONS = 20


def probabilities(scores: Array, share: float) -> Array:
    """Bayes' rule, for a file in which `share` of the pairs are true."""
    true = scores * np.float32(share)
    return true / (true + (1 - scores) * np.float32(1 - share))


def estimate_share(scores: Array) -> float:
    """The share that equals the mean of its own probabilities (Saerens et al., 2002).

    That is the most likely share. One true and one false pair are added, so that a short file
    gives neither 0 nor 1.
    """
    low, high = 0.0, 1.0
    for _ in range(BISECTIONS):
        share = (low + high) / 2
        expected = float(probabilities(scores, share).sum(dtype=np.float64))
        low, high = (share, high) if expected + 1 > share * (len(scores) + 2) else (low, share)
    return (low + high) / 2
