"""Lists under conditions and exclusions, and of different lengths."""

import numpy as np
import pandas
import pytest

import rapidsrec
from rapidsrec import RapidsrecError
from rapidsrec.cli import main

BRIEF = {"validation.positives": 600, "ranking.trees": 40, "stacker.trees": 20}
BRIEF |= {"ranking.candidates": 16, "ranking.similar": 4}
OPTIONS = {"recipe": "fast", "settings": BRIEF, "device": "cpu"}
NUMBERS = np.arange(240)
ITEMS = pandas.DataFrame(
    {
        "item": [f"i{n}" for n in NUMBERS],
        "Shelf": [f"Shelf {n % 4}" for n in NUMBERS],
        "tags": [f"a{n % 3}|b{n % 5}" for n in NUMBERS],
        "price": [f"${n}.50" if n % 10 else None for n in NUMBERS],
        "in_stock": np.where(NUMBERS % 7 > 0, "yes", "no"),
        "added": [f"{2000 + n % 20}-03-01" for n in NUMBERS],
        "secret": [f"s{n % 2}" for n in NUMBERS],
    }
)


def shoppers():
    rng = np.random.default_rng(0)
    rows = [(u, u % 4 + 4 * n) for u in range(200) for n in rng.choice(60, 10, replace=False)]
    return pandas.DataFrame([(f"u{u}", f"i{n}") for u, n in rows], columns=["user", "item"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, kinds = tmp_path_factory.mktemp("model"), {"secret": "ignore"}
    rapidsrec.fit(shoppers(), item_features=ITEMS, feature_kind=kinds, model=folder, **OPTIONS)
    return folder


@pytest.fixture(scope="module")
def model(folder, backend):
    return rapidsrec.load(folder, device=backend.name, engine="builtin")


USERS = ["u0", "u5", "a stranger", "another"]


def top(lists, k):
    return lists.groupby("user").head(k).reset_index(drop=True)


def test_a_short_list_is_the_start_of_every_longer_one(model):
    longest = model.recommend(USERS, 1000)
    assert longest.groupby("user", sort=False).size().tolist() == [230, 230, 240, 240]
    assert not longest.duplicated(["user", "item"]).any()
    assert longest.groupby("user").score.is_monotonic_decreasing.all()
    for k in (1, 8, 9, 40):
        pandas.testing.assert_frame_equal(model.recommend(USERS, k), top(longest, k))


def test_excluded_pairs_leave_their_own_users_list_which_stays_full(model):
    longest = model.recommend(USERS, 60)
    left_out = top(longest[longest.user.isin(["u5", "another"])], 50)[["user", "item"]]
    due = top(longest.merge(left_out, how="left_anti"), 5).drop(columns="rank")
    for exclude in (left_out, left_out.groupby("user").item.agg(list).to_dict()):
        found = model.recommend(USERS, 5, exclude=exclude)
        assert set(map(tuple, found.drop(columns="rank").values)) == set(map(tuple, due.values))
        assert found["rank"].tolist() == [1, 2, 3, 4, 5] * 4
    assert model.recommend(USERS, 5, exclude={}).equals(top(longest, 5))


@pytest.mark.parametrize(
    ("where", "due"),
    [
        ({"shelf": "SHELF 1"}, NUMBERS % 4 == 1),
        (
            {"Shelf": ["Shelf 1", "Shelf 2"], "tags": "b3"},
            (NUMBERS % 4 % 3 > 0) & (NUMBERS % 5 == 3),
        ),
        ({"price": "..$21.50"}, (NUMBERS <= 21) & (NUMBERS % 10 > 0)),
        ({"price": [7.5, "231..233"]}, np.isin(NUMBERS, [7, 231, 232])),
        ({"in_stock": False}, NUMBERS % 7 == 0),
        ({"in_stock": "yes", "added": "2019-01-01.."}, (NUMBERS % 7 > 0) & (NUMBERS % 20 == 19)),
    ],
)
def test_a_list_has_every_item_that_passes_and_no_other(folder, where, due):
    model, own = rapidsrec.load(folder, device="cpu"), shoppers().query("user == 'u0'").item
    assert set(model.recommend("u0", 240, where=where).item) == set(ITEMS.item[due]) - set(own)
    assert set(model.similar_items("i0", where=where).similar) <= set(ITEMS.item[due])


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"prize": 3}, "did you mean 'price'"),
        ({"secret": "s0"}, "unknown column to filter by"),
        ({"price": "cheap"}, "'cheap' is not a number"),
        ({"price": ""}, "needs a value"),
        ({"in_stock": 3}, "either true or false"),
        ("price=3", "must be a dict"),
    ],
)
def test_a_condition_that_cannot_be_meant_is_refused(folder, where, message):
    with pytest.raises(RapidsrecError, match=message):
        rapidsrec.load(folder, device="cpu").recommend("u0", where=where)


def test_conditions_follow_new_features_even_if_those_teach_nothing(caplog):
    noise = {"item": ITEMS.item, "colour": np.random.default_rng(0).choice(["red", "tan"], 240)}
    model = rapidsrec.fit(shoppers(), item_features=noise, **OPTIONS)
    assert model.recommend("u0", where={"colour": "blue"}).empty and "no item has" in caplog.text
    newer = model.extended(item_features={"item": ["i1", "fresh"], "colour": ["Blue"] * 2})
    assert set(newer.recommend("u0", where={"colour": "blue"}).item) == {"i1", "fresh"}
    assert "i1" not in set(newer.recommend("u0", 240, where={"colour": ["red", "tan"]}).item)


def test_the_command_takes_conditions_and_a_file_of_pairs(folder, tmp_path):
    (pairs := tmp_path / "pairs.csv").write_text("item;user\ni1;u0\n")
    words = ["--where", "price=..4", "--where", "price=9.5", "--exclude", str(pairs)]
    out = tmp_path / "lists.csv"
    assert main(["recommend", str(folder), "--out", str(out), *words]) == 0
    lists = pandas.read_csv(out).groupby("user").item.agg(set)
    assert lists["u0"] == {"i2", "i3", "i9"} == lists["u4"] - {"i1"} and "i1" in lists["u4"]
