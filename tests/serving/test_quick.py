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


@pytest.mark.parametrize("has_times", [False, True])
def test_one_plain_list_is_exactly_what_the_kernels_give(has_times, tmp_path):
    log = walking().rename(columns={"when": "ts"}) if has_times else shoppers()
    rapidsrec.fit(log, model=tmp_path, cache=False, **OPTIONS)
    model = rapidsrec.load(tmp_path, quality="quick", device="cpu")
    for user in log.user.unique()[:10].tolist():
        history = log.item[log.user == user].tolist()
        history += history[:2]
        assert model._instant.for_user(user, 5).equals(model.recommend(user, 5, bar=[]))
        assert model._instant.for_visitor(history, 5).equals(
            model.recommend_for(history, 5, bar=[])
        )
    assert model._instant.for_user(user, 1000) is model._instant.for_user("nobody", 5) is None
    frame = model.recommend(user, 5)
    frame.loc[0, ["item", "rank"]], frame.columns.name = [history[0], 9], "changed"
    assert model.recommend(user, 5).columns.name is None


def test_new_events_give_new_items_neighbours(tmp_path):
    settings = OPTIONS["settings"] | {"ranking.candidates": 120}  # of all groups, to learn from
    model = rapidsrec.fit(shoppers(), model=tmp_path, **OPTIONS | {"settings": settings})
    day = [(f"u{user}", "fresh") for user in range(4, 200, 4)]
    for each in (model.extended(day[:20]).extended(day[20:]), rapidsrec.update(tmp_path, day)):
        assert each.recommend("u0", 1, quality="quick").item[0] == "fresh"
        assert "fresh" in set(each.recommend("u0", 60).item)


def test_an_earlier_format_gives_quick_lists_and_is_checked_before_it_scores(monkeypatch):
    monkeypatch.setattr("rapidsrec.ranking.stacker._sigmoid", lambda odds: 1 / (1 + 2.0**-odds))
    model = rapidsrec.load(Path(__file__).parents[1] / "model/saved/v3", quality="quick")
    assert model.recommend(model.users[0], 3).source.tolist() == ["model"] * 3
    with pytest.raises(rapidsrec.RapidsrecError, match="would give other scores"):
        model.score(model.users[0], model.items)


@pytest.mark.parametrize(("quality", "unused"), [("quick", "numba"), ("full", "torch")])
def test_serving_imports_no_training_library(folder, quality, unused):
    script = f"""
import sys, rapidsrec
model = rapidsrec.load({str(folder)!r}, quality={quality!r}, device="cpu")
assert len(model.recommend_for(["i0"])) == len(model.recommend("u0")) == 20
assert {unused!r} not in sys.modules
assert len(model.recommend(quality="quick")) and "torch" not in sys.modules
assert {quality!r} == "full" or "xgboost" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
