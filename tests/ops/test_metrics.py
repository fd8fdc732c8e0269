"""Metrics against scikit-learn, and intervals against their coverage."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, ndcg_score, roc_auc_score

from rapidsrec.ops.metrics import (
    auc,
    best_threshold,
    classification,
    list_metrics,
    mean_interval,
    with_intervals,
)


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), min_size=1, max_size=30))
def test_metrics(backend, rows):
    scores, labels = np.array([s for s, _ in rows], np.float32), np.array([y for _, y in rows])
    arrays = backend.xp.asarray(labels), backend.xp.asarray(scores)
    one_class = len(set(labels)) == 1
    assert auc(*arrays) == (None if one_class else pytest.approx(roc_auc_score(labels, scores)))
    best = max(f1_score(labels, scores >= cut, zero_division=0) for cut in set(scores))
    assert classification(arrays[0], arrays[1] >= best_threshold(*arrays))["f1"] == pytest.approx(
        best
    )


def test_list_metrics():
    rng = np.random.default_rng(0)
    scores, truth = rng.random((30, 12)), rng.random((30, 12)) < 0.3
    truth[:, 0] = True
    top = np.argsort(-scores)[:, :4]
    hits = np.take_along_axis(truth, top, 1)
    lists = np.repeat(np.arange(30), 4)
    assert list_metrics(lists, hits.ravel(), truth.sum(1)[lists], 30, 4) == pytest.approx(
        {
            "recall": (hits.sum(1) / truth.sum(1)).mean(),
            "ndcg": ndcg_score(truth, scores, k=4),
            "mrr": (hits / np.arange(1, 5)).max(1).mean(),
        }
    )


def test_intervals_cover_the_truth_at_their_rate(cpu):
    rng = np.random.default_rng(0)

    def sample(size):
        labels = rng.random(size) < 0.5
        scores = rng.normal(np.where(labels, 1, -1))
        return with_intervals(labels, scores, 0.0)

    truth, samples = sample(1_000_000), [sample(400)["intervals"] for _ in range(400)]
    for name in ("f1", "precision", "recall", "auc"):
        covered = np.mean([low <= truth[name] <= high for low, high in (s[name] for s in samples)])
        assert 0.91 < covered < 0.99, name


@pytest.mark.parametrize(("chance", "count"), [(0.02, 40), (0.3, 40), (0.1, 2000)])
def test_an_interval_holds_the_true_mean_nineteen_times_in_twenty(chance, count):
    samples = np.random.default_rng(0).random((400, count)) < chance
    low, high = np.array([mean_interval(values, 0, 1) for values in samples]).T
    assert ((low <= chance) & (chance <= high)).mean() > 0.92
    assert (high - low).mean() < 4.4 * (max(chance, 0.1) / count) ** 0.5
