"""Folding new data into a saved model."""

import numpy as np
import pytest

import rapidsrec
from rapidsrec.runtime.files import owning
from tests.serving.test_filters import OPTIONS, shoppers

DAY = {"user": ["u0", "zoe", "zoe"], "item": ["fresh", "i1", "i5"], "ts": [2.0, 2.5, 3.0]}


@pytest.fixture
def folder(tmp_path):
    log = shoppers().assign(ts=np.random.default_rng(0).random(2000))
    rapidsrec.fit(log, model=tmp_path, cache=False, **OPTIONS)
    return tmp_path


def test_the_saved_model_knows_the_events_once_however_often_they_are_added(folder, backend):
    due, where = rapidsrec.load(folder, device="cpu").extended(DAY), {"device": backend.name}
    for _ in range(2):
        rapidsrec.update(folder, DAY, engine="builtin", **where)
        found = rapidsrec.load(folder, device="cpu")
        assert len(found._fitted.dataset.events) == found.metrics["data"]["edges"] == 2003
        assert found.recommend(["zoe", "u0"]).equals(due.recommend(["zoe", "u0"]))


def test_a_refused_update_leaves_the_model_as_it_was(folder):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    foreign = {"user": range(50), "item": range(50)}
    for given, message in (None, "give the interactions"), (foreign, "item ids are unknown"):
        with pytest.raises(rapidsrec.RapidsrecError, match=message):
            rapidsrec.update(folder, given)
    with owning(folder), pytest.raises(rapidsrec.RapidsrecError, match="another command"):
        rapidsrec.update(folder, DAY)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_another_rating_at_the_same_time_is_another_event(tmp_path):
    log = shoppers().assign(ts=np.arange(2000) % 9, rating=np.resize([5, 4, np.nan], 2000))
    rapidsrec.fit(log, model=tmp_path, cache=False, **OPTIONS)
    assert len(rapidsrec.update(tmp_path, log[:6])._fitted.dataset.events) == 2000
    assert rapidsrec.update(tmp_path, log[:1].assign(rating=1)).score(log[:1]) == 0
