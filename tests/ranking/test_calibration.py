"""From scores to the probabilities of a file."""

import itertools

import numpy as np
import pytest
from scipy.special import expit

from rapidsrec.ops.backend import to_host
from rapidsrec.ranking.calibration import estimate_share, probabilities


@pytest.mark.parametrize("share", [0.02, 0.3, 0.9])
def test_shares_and_probabilities_of_calibrated_scores(backend, share):
    rng = np.random.default_rng(0)
    labels = rng.random(100_000) < share
    scores = expit(2 * rng.normal(np.where(labels, 1, -1))).astype(np.float32)
    estimate = estimate_share(backend.xp.asarray(scores))
    assert estimate == pytest.approx(share, abs=0.005)
    chances = to_host(probabilities(backend.xp.asarray(scores), estimate))
    for low, high in itertools.pairwise([0, 0.2, 0.6, 1]):
        inside = (chances >= low) & (chances < high)
        assert labels[inside].mean() == pytest.approx(chances[inside].mean(), abs=0.05)
