"""Models that learn from the order and the dates of events."""

import numpy as np
import pandas
import pytest

import rapidsrec

OPTIONS = {"recipe": "fast", "settings": {"validation.positives": 900}, "device": "cpu"}


@pytest.fixture(scope="module")
def walks():
    """Each user takes items in a row around a ring, two on each day. Ids tell no order."""
    rng = np.random.default_rng(0)
    ring, starts = rng.permutation(200), rng.integers(200, size=400)
    rows = [(u, ring[(at + n) % 200], n // 2) for u, at in enumerate(starts) for n in range(6)]
    return ring, pandas.DataFrame(rows, columns=["user", "item", "timestamp"])


def test_a_visit_is_answered_by_the_order_of_its_items(walks):
    ring, log = walks
    model = rapidsrec.fit(log, predict="next", **OPTIONS)
    for visit, expected in (ring[[10, 11, 90, 91]], 92), (ring[[11, 90, 91, 10, 11]], 12):
        assert model.recommend_for(visit.tolist(), k=1)["item"].tolist() == [ring[expected]]


def test_a_log_of_visits_is_learnt_from_though_no_user_comes_back(walks, caplog):
    caplog.set_level("INFO", "rapidsrec")
    ring, log = walks
    model = rapidsrec.fit(log.assign(timestamp=range(len(log))), **OPTIONS)
    assert model.recommend_for(ring[[90, 91]].tolist(), k=1)["item"].tolist() == [ring[92]]
    assert "few users come back" in caplog.text


def test_unknown_users_get_what_is_popular_now():
    rng, days = np.random.default_rng(0), np.arange(3000)
    items = np.where(rng.random(3000) < 0.2, np.where(days < 2500, 100, 101), days % 100)
    log = pandas.DataFrame({"user": rng.integers(900, size=3000), "item": items, "ts": days})
    for times, expected in ({}, 101), ({"time_column": False}, 100):
        model = rapidsrec.fit(log, **times, **OPTIONS)
        assert model.recommend("stranger", k=1)["item"].tolist() == [expected]
        assert len(model.extended(log[-5:].assign(user=5000)).recommend(5000, k=3)) == 3


def test_unknown_users_get_old_favourites_where_fads_pass_at_once():
    rng, days = np.random.default_rng(0), np.arange(20_000)
    fads = 100 + days // 3000 * 20 + rng.integers(20, size=len(days))
    items = np.where(rng.random(len(days)) < 0.3, rng.integers(20, size=len(days)), fads)
    log = pandas.DataFrame({"user": days // 40 + rng.integers(50, size=len(days)), "item": items})
    brief = OPTIONS | {"settings": {"validation.positives": 1, "ranking.lists": 100}}
    assert rapidsrec.fit(log.assign(ts=days), **brief).recommend("stranger", 10).item.max() < 20


def test_an_explanation_names_the_recent_items_that_lead_to_it(walks):
    ring, log = walks
    visit = {"user": [999] * 8, "item": ring[[89, 10, 11, 12, 13, 14, 90, 91]]}
    model = rapidsrec.fit(log, predict="next", **OPTIONS).extended(visit)
    found = model.explain(999, ring[92])["evidence"]["recent_items_that_lead_to_it"]
    assert found["ids"] == ring[[91, 90]].tolist()


@pytest.mark.parametrize("predict", ["later", "next"])
def test_predict_needs_times(walks, predict):
    with pytest.raises(rapidsrec.RapidsrecError, match="needs times"):
        rapidsrec.fit(walks[1][["user", "item"]], predict=predict, **OPTIONS)


@pytest.mark.parametrize("predict", ["later", "next"])
@pytest.mark.parametrize("lengths", [(6, 7), (1, 4), (2, 30)])
def test_noise_with_times_validates_as_noise(predict, lengths):
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(1200), rng.integers(*lengths, size=1200))
    items, times = rng.integers(400, size=(2, len(users)))
    model = rapidsrec.fit({"user": users, "item": items, "ts": times}, predict=predict, **OPTIONS)
    assert model.metrics["validation"]["auc"] < 0.6


def test_the_gpu_learns_from_order_and_text_as_the_cpu_does(cuda, walks):
    log = walks[1][:600]
    titles = {"item": walks[0], "title": [f"part {n // 10} of the long ring" for n in range(200)]}
    options = OPTIONS | {"settings": {"validation.positives": 1, "ranking.candidates": 12}}
    options |= {"interactions": log, "item_features": titles, "split": "last", "k": 3}
    on_cpu, on_gpu = (
        rapidsrec.evaluate(**options | {"device": device}, engine="builtin")
        for device in ("cpu", "cuda")
    )
    assert on_gpu["transitions"]["recall"] == pytest.approx(
        on_cpu["transitions"]["recall"], abs=0.03
    )
    assert on_gpu["model"]["recall"] == pytest.approx(on_cpu["model"]["recall"], abs=0.12)
    assert on_gpu["model"]["recall"] > 0.5
