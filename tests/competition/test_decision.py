"""The rules that turn scores into predictions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rapidsrec.competition.decision import Scored, decide
from rapidsrec.ops.backend import to_host
from rapidsrec.recipes.tables import DecisionSettings


def scored(backend, scores, positive, degrees=None, keys=None):
    degrees = np.zeros(len(scores)) if degrees is None else degrees
    arrays = np.array(scores, np.float32), np.array(positive, bool), np.array(degrees, np.int32)
    return Scored(*map(backend.xp.asarray, (*arrays, np.array(keys or range(len(scores))))))


def marked(backend, rows, validation=None, **settings):
    """In one partition, and in three."""
    found, chosen = [], DecisionSettings(**{"rule": "share"} | settings)
    for cuts in ([slice(None)], [slice(1), slice(1, 3), slice(3, None)]):
        parts = [Scored(*(column[cut] for column in [*vars(rows).values()][:4])) for cut in cuts]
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
