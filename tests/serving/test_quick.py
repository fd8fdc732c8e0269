"""Quick lists."""

import subprocess
import sys
from pathlib import Path

import pytest

import rapidsrec
from tests.evaluation.test_holdout import walking
from tests.serving.test_filters import ITEMS, OPTIONS, USERS, shoppers, top
from tests.serving.test_similar import number


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    settings = OPTIONS["settings"] | {"stacker.network_steps": 50}
    rapidsrec.fit(shoppers(), item_features=ITEMS, model=folder, **OPTIONS | {"settings": settings})
    return folder


@pytest.fixture(scope="module")
def model(folder, backend):
    return rapidsrec.load(folder, quality="quick", device=backend.name, engine="builtin")


def test_lists_are_right_new_and_full_and_start_alike(model):
    lists = model.recommend(USERS, 1000)
    assert lists.groupby("user", sort=False).size().tolist() == [230, 230, 240, 240]
    assert lists.merge(shoppers()).empty and not lists.duplicated(["user", "item"]).any()
    best = top(lists[lists.user.isin(USERS[:2])], 20)
    assert (number(best.item) % 4 == number(best.user) % 4).all() and {*best.source} == {"model"}
    for k in (1, 7, 150):
        assert model.recommend(USERS, k).equals(top(lists, k))


def test_filters_hold_and_lists_stay_full(model):
    whole = model.recommend("u0", 1000).item.tolist()
    assert model.recommend("u0", 5, exclude={"u0": whole[:70]}).item.tolist() == whole[70:75]
    found = model.recommend_for(["i0", "i4"], 30, where={"shelf": "shelf 1"}, bar=["i1"]).item
    assert len(found) == 30 and (number(found) % 4 == 1).all() and "i1" not in set(found)
    with pytest.raises(rapidsrec.RapidsrecError, match="hold no repeats"):
        model.recommend("u0", repeats=True)


def test_a_visitor_gets_the_list_of_a_user_with_the_same_history(backend):
    log, where = walking(60).rename(columns={"when": "ts"}), {"device": backend.name}
    model = rapidsrec.fit(log, predict="next", **OPTIONS | where, engine="builtin")
    history = log[log.user == 3].item.tolist()
    own = model.recommend(3, 10, quality="quick").drop(columns="user")
    assert model.recommend_for(history, 10, quality="quick").drop(columns="user").equals(own)
    assert own.item[0] == (history[-1] + 1) % 150
    assert model.recommend_for(history[::-1], 1, quality="quick").item[0] != own.item[0]
    assert set(model.recommend_for([], quality="quick").source) == {"popular"}


def test_an_update_gives_new_items_neighbours(folder, tmp_path):
    day = [(f"u{user}", "fresh") for user in range(4, 200, 4)]
    rapidsrec.load(folder, quality="quick").extended(day).save(tmp_path)
    assert "fresh" not in set(rapidsrec.load(tmp_path, quality="quick").recommend("u0", 3).item)
    updated = rapidsrec.update(tmp_path, [("u8", "i1")])
    assert updated.recommend("u0", 1, quality="quick").item[0] == "fresh"


def test_an_earlier_format_gives_quick_lists_and_is_checked_before_it_scores(monkeypatch):
    monkeypatch.setattr("rapidsrec.ranking.stacker._sigmoid", lambda odds: 1 / (1 + 2.0**-odds))
    model = rapidsrec.load(Path(__file__).parents[1] / "model/saved/v3", quality="quick")
    assert model.recommend(model.users[0], 3).source.tolist() == ["model"] * 3
    with pytest.raises(rapidsrec.RapidsrecError, match="would give other scores"):
        model.score(model.users[0], model.items)


@pytest.mark.parametrize(("quality", "unused"), [("quick", "xgboost"), ("full", "torch")])
def test_serving_imports_no_training_library(folder, quality, unused):
    script = f"""
import sys, rapidsrec
model = rapidsrec.load({str(folder)!r}, quality={quality!r}, device="cpu")
assert len(model.recommend_for(["i0"])) == len(model.recommend("u0")) == 20
assert not {{"torch", {unused!r}}} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
