import numpy as np
import pytest
import torch

from rapidsrec.errors import DeviceError
from rapidsrec.features.common.matrix import FeatureMatrix
from rapidsrec.ops.backend import to_host
from rapidsrec.ops.metrics import auc
from rapidsrec.ranking import stacker, trees
from rapidsrec.ranking.inference import load_network
from rapidsrec.ranking.network import Network
from tests.conftest import HAS_GPU
from tests.graphs import context_on


def test_folds_are_even_in_both_classes(backend):
    labels = np.arange(103) % 10 == 0
    folds = to_host(stacker.assign_folds(backend.xp.asarray(labels), 5, seed=0))
    assert np.ptp(np.bincount(folds[labels])) == np.ptp(np.bincount(folds[~labels])) == 1


def test_out_of_fold_scores_never_saw_their_own_labels(cpu):
    rng = np.random.default_rng(0)
    features = FeatureMatrix({name: rng.random(600, dtype=np.float32) for name in "abcdef"})
    labels, context = rng.random(600) < 0.5, context_on(cpu)
    settings = stacker.StackerSettings(trees=40, learning_rate=0.5, colsample_bytree=1)
    scorer, out_of_fold = stacker.fit_out_of_fold(
        stacker.Examples(features, labels, labels * 0), settings, context
    )
    assert auc(labels, scorer.predict(features, context)) > 0.95
    assert auc(labels, out_of_fold) == pytest.approx(0.5, abs=0.08)


@pytest.mark.skipif(HAS_GPU, reason="needs a machine with no GPU")
def test_xgboost_does_not_fall_back_to_the_cpu():
    with pytest.raises(DeviceError, match="XGBoost"):
        trees.require_device("cuda")


def test_saved_weights_give_pytorchs_log_odds_in_any_batch(backend):
    rng = np.random.default_rng(0)
    rows = (rng.lognormal(0, 8, (2100, 21)) * rng.integers(2, size=(2100, 21))).astype(np.float32)
    rows[:, :4], rows[0, 4], rows[:, 5] = rng.normal(size=(2100, 4)), 1e30, 7
    network = Network(21, width=32)
    network.fit_scaling(torch.from_numpy(rows[1:]))
    weights = {name: backend.xp.asarray(v.numpy()) for name, v in network.state_dict().items()}
    log_odds, given = load_network(weights), backend.xp.asarray(rows)
    found = to_host(log_odds(given))
    np.testing.assert_allclose(found, network(torch.from_numpy(rows)).detach(), atol=1e-5)
    np.testing.assert_array_equal(to_host(log_odds(given[70:75])), found[70:75])


def test_the_network_helps_on_a_smooth_trend_and_scores_assume_equal_classes(cpu):
    rng = np.random.default_rng(0)

    def sample(size, share):
        labels = rng.random(size) < share
        logs = rng.normal(np.where(labels, 0.25, -0.25)[:, None], size=(size, 12))
        return np.exp(3 * logs).astype(np.float32), labels

    training, validation, (rows, _) = sample(20_000, 0.25), sample(2000, 0.5), sample(2000, 0.5)
    truth, errors = 1 / (1 + np.exp(-np.log(rows).sum(1) / 6)), []

    def matrix(rows):
        return FeatureMatrix(dict(zip("abcdefghijkl", rows.T, strict=True)))

    labels, is_training, context = (
        np.r_[training[1], validation[1]],
        np.arange(22_000) < 20_000,
        context_on(cpu),
    )
    examples = stacker.Examples(matrix(np.vstack([training[0], validation[0]])), labels, labels * 0)
    for steps in (0, 500):
        settings = stacker.StackerSettings(network_steps=steps, learning_rate=0.2)
        scores = stacker.fit_calibrated(
            examples, is_training, ~is_training, settings, context
        ).predict(matrix(rows), context)
        assert scores.mean() == pytest.approx(truth.mean(), abs=0.025)
        errors.append(np.abs(scores - truth).mean())
    assert errors[1] < 0.8 * errors[0]


def test_the_sample_for_the_trees_keeps_hard_rows_and_stands_for_all(backend):
    rng, upload = np.random.default_rng(0), backend.xp.asarray
    margins = rng.normal(-3, 4, 40_000).astype(np.float32)
    labels = rng.random(len(margins)) < 1 / (1 + np.exp(-margins))
    every = trees.Labelled(upload(margins[:, None]), upload(labels), upload(labels * 0))
    sample = stacker._hard_rows(every, lambda rows: rows[:, 0], seed=0)
    assert len(sample.rows) < 0.7 * len(margins)
    assert np.isin(margins[labels != (margins > 0)], to_host(sample.rows)).all()
    assert float(sample.weights.sum()) == pytest.approx(len(margins), rel=0.04)
    assert sample.odds == pytest.approx(every.odds, rel=0.05)


def test_the_list_network_learns_order_within_lists_and_gives_probabilities(backend):
    """The true row has its list's highest `near`. `level` differs only between lists."""
    rng, lists = np.random.default_rng(0), np.arange(400).repeat(8)
    level = rng.normal(size=400).astype(np.float32)[lists]
    near = rng.normal(size=len(lists)).astype(np.float32) + 3 * level
    labels = (near.reshape(-1, 8) == near.reshape(-1, 8).max(axis=1, keepdims=True)).ravel()
    upload, context = backend.xp.asarray, context_on(backend)
    features = FeatureMatrix({"a.near": upload(near), "b.level": upload(level)})
    examples, is_validation = (
        stacker.Examples(features, upload(labels), upload(lists)),
        lists >= 300,
    )
    parts = upload(~is_validation), upload(is_validation)
    ranker = stacker.fit_list_network(examples, *parts, 400, 64, context, "fit")
    scores = to_host(ranker.predict(features, context))[is_validation].reshape(-1, 8)
    assert (
        scores.argmax(axis=1) == labels[is_validation].reshape(-1, 8).argmax(axis=1)
    ).mean() > 0.9
    assert scores.sum(axis=1).mean() == pytest.approx(1, abs=0.1)
