import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rapidsrec.backend import to_host
from rapidsrec.errors import DeviceError
from rapidsrec.metrics import auc
from rapidsrec.progress import Stages
from rapidsrec.stack import stacker, trees
from rapidsrec.stack.decision import DecisionSettings, Scored, decide
from rapidsrec.stack.matrix import FeatureMatrix
from tests.conftest import HAS_GPU


def scored(backend, scores, positive, degrees=None, keys=None):
    degrees = np.zeros(len(scores)) if degrees is None else degrees
    arrays = np.array(scores, np.float32), np.array(positive, bool), np.array(degrees, np.int32)
    return Scored(*map(backend.xp.asarray, (*arrays, np.array(keys or range(len(scores))))))


def marked(backend, rows, validation=None, **settings):
    """In one partition, and in three."""
    found, chosen = [], DecisionSettings(**{"rule": "share"} | settings)
    for cuts in ([slice(None)], [slice(1), slice(1, 3), slice(3, None)]):
        parts = [Scored(*(column[cut] for column in vars(rows).values())) for cut in cuts]
        found.append(
            np.concatenate(list(map(to_host, decide(parts, validation, chosen)[0]))).tolist()
        )
    assert found[0] == found[1]
    return found[0]


@pytest.mark.parametrize(
    ("share", "expected"),
    [
        (0, [1, 0, 0, 0, 0, 0]),
        (1 / 3, [1, 0, 0, 0, 1, 0]),
        (0.5, [1, 0, 1, 0, 1, 0]),  # of the tied rows, the lowest key, and its first row
        (2 / 3, [1, 0, 1, 1, 1, 0]),
        (1, [1, 1, 1, 1, 1, 1]),
    ],
)
def test_top_share(backend, share, expected):
    rows = scored(
        backend, [0, 0.5, 0.5, 0.5, 0.9, 0.1], [1, 0, 0, 0, 0, 0], keys=[9, 7, 3, 3, 8, 1]
    )
    assert marked(backend, rows, share=share) == expected


@given(st.lists(st.floats(0, 1, width=32), min_size=4, max_size=20), st.floats(0, 1))
def test_top_share_is_a_stable_sort(cpu, scores, share):
    places = np.argsort(np.argsort(-np.array(scores), kind="stable"))
    rows = scored(cpu, scores, [0] * len(scores))
    assert marked(cpu, rows, share=share) == (places < int(share * len(scores) + 0.5)).tolist()


def test_quotas_follow_degrees_and_each_user_gets_its_best(backend):
    keys = [user << 32 | item for user in (1, 0) for item in range(4)]
    rows = scored(
        backend, [0.1, 0.4, 0.3, 0.2, 0.7, 0.9, 0.8, 1], [0] * 7 + [1], [8] * 4 + [2] * 4, keys
    )
    assert marked(backend, rows, rule="quota", share=5 / 8) == [0, 1, 1, 1, 0, 1, 0, 1]


def test_known_positives_outnumbering_the_share_all_stay(backend):
    rows = scored(backend, [0.2, 0.9, 0.3, 0.1], [1, 0, 1, 1])
    assert marked(backend, rows, share=0.25) == [1, 0, 1, 1]


def test_threshold_rules(backend):
    scores = np.tile(np.arange(100) / 100, 4)
    degrees = np.repeat([2, 30], 200)
    validation = scored(backend, scores, scores >= np.where(degrees == 2, 0.3, 0.7), degrees)
    rows = scored(
        backend, [0.1, 0.1, 0.25, 0.5, 0.5, 0.8], [1, 0, 0, 0, 0, 0], [0, 0, 0, 5, 99, 30]
    )
    assert marked(backend, rows, rule="threshold", threshold=0.25) == [1, 0, 1, 1, 1, 1]
    assert marked(backend, rows, validation, rule="validation") == [1, 0, 0, 1, 1, 1]
    assert marked(backend, rows, validation, rule="degree") == [1, 0, 0, 1, 0, 1]


def test_folds_are_even_in_both_classes(backend):
    labels = np.arange(103) % 10 == 0
    folds = to_host(stacker.assign_folds(backend.xp.asarray(labels), 5, seed=0))
    assert np.ptp(np.bincount(folds[labels])) == np.ptp(np.bincount(folds[~labels])) == 1


def test_out_of_fold_scores_never_saw_their_own_labels(cpu):
    rng = np.random.default_rng(0)
    features = FeatureMatrix({name: rng.random(600, dtype=np.float32) for name in "abcdef"})
    labels, stages = rng.random(600) < 0.5, Stages(cpu, quiet=True)
    settings = stacker.StackerSettings(trees=40, learning_rate=0.5, colsample_bytree=1)
    scorer, out_of_fold = stacker.fit_out_of_fold(
        stacker.Examples(features, labels, labels * 0), settings, 0, stages
    )
    assert auc(labels, scorer.predict(features, stages)) > 0.95
    assert auc(labels, out_of_fold) == pytest.approx(0.5, abs=0.08)


@pytest.mark.skipif(HAS_GPU, reason="needs a machine with no GPU")
def test_xgboost_does_not_fall_back_to_the_cpu():
    with pytest.raises(DeviceError, match="XGBoost"):
        trees.require_device("cuda")


def test_the_network_helps_on_a_smooth_trend_and_scores_assume_equal_classes(cpu):
    rng = np.random.default_rng(0)

    def sample(size, share):
        labels = rng.random(size) < share
        logs = rng.normal(np.where(labels, 0.25, -0.25)[:, None], size=(size, 12))
        return np.exp(3 * logs).astype(np.float32), labels

    seen, watched, (rows, _) = sample(20_000, 0.25), sample(2000, 0.5), sample(2000, 0.5)
    truth, errors = 1 / (1 + np.exp(-np.log(rows).sum(1) / 6)), []

    def matrix(rows):
        return FeatureMatrix(dict(zip("abcdefghijkl", rows.T, strict=True)))

    labels, is_seen, stages = np.r_[seen[1], watched[1]], np.arange(22_000) < 20_000, Stages(cpu)
    examples = stacker.Examples(matrix(np.vstack([seen[0], watched[0]])), labels, labels * 0)
    for steps in (0, 500):
        settings = stacker.StackerSettings(network_steps=steps, learning_rate=0.2)
        scores = stacker.fit_calibrated(examples, is_seen, ~is_seen, settings, 0, stages).predict(
            matrix(rows), stages
        )
        assert scores.mean() == pytest.approx(truth.mean(), abs=0.025)
        errors.append(np.abs(scores - truth).mean())
    assert errors[1] < 0.8 * errors[0]
