"""Users' features, and what `explain` says of categories and recent items."""

import numpy as np
import pandas
import pytest

import rapidsrec

BRIEF = {"validation.positives": 900, "ranking.trees": 40, "stacker.trees": 60}
OPTIONS = {"recipe": "fast", "settings": BRIEF, "device": "cpu"}
LANDS = np.array(["Chad", "Peru", "Fiji", "Oman"])


def people(count):
    """A user takes items of one of eight shelves, by land and age. The last tenth take none."""
    rng = np.random.default_rng(0)
    lands, ages = rng.integers(4, size=count), rng.integers(15, 75, count)
    table = {"user": range(count), "land": LANDS[lands], "age": ages}
    table["badge"] = [f"b{n}" for n in rng.integers(50, size=count)]
    shelves, users = 2 * lands + (ages >= 45), np.repeat(np.arange(count * 9 // 10), 4)
    log = {"user": users, "item": shelves[users] + 8 * rng.integers(15, size=len(users))}
    return pandas.DataFrame(log), pandas.DataFrame(table), shelves


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    log, table, shelves = people(800)
    rapidsrec.fit(
        log, user_features=table[:760], model=(folder := tmp_path_factory.mktemp("u")), **OPTIONS
    )
    return rapidsrec.load(folder), table, shelves


def test_a_user_with_features_alone_gets_a_good_list_whenever_it_came(fitted):
    model, table, shelves = fitted
    later = model.extended(user_features=table[760:][["age", "badge", "user", "land"]])
    for users in (range(720, 760), range(760, 800)):
        lists = later.recommend(users, 5)
        assert set(lists.source) == {"features"} and len(lists) == 200
        assert (lists.item % 8 == shelves[lists.user]).mean() > 0.8
    assert set(model.recommend(790, 5).source) == {"popular"}
    assert later.recommend(790, 5, allow=[1, 2]).item.isin([1, 2]).tolist() == [True] * 2


def test_features_count_for_known_users_too(fitted):
    assert fitted[0].explain(0, int(fitted[2][0]) + 112)["contributions"]["audience"] != 0


def test_useless_features_are_left_out_and_teach_nothing(caplog):
    caplog.set_level("INFO", "rapidsrec")
    log, table, _ = people(800)
    log["item"] = np.random.default_rng(1).integers(120, size=len(log))
    model = rapidsrec.fit(log, user_features=table, **OPTIONS)
    assert "an item's users are no more alike" in caplog.text
    forced = OPTIONS | {"settings": BRIEF | {"content.min_signal": -9.0}}
    for each in (model, rapidsrec.fit(log, user_features=table, **forced)):
        assert each.metrics["validation"]["auc"] < 0.6


def test_a_kind_may_name_a_column_of_either_table():
    log, table, _ = people(200)
    shelves = {"item": range(120), "shelf": [n % 8 for n in range(120)]}
    given = {"user_features": table, "item_features": shelves, **OPTIONS}
    model = rapidsrec.fit(log, feature_kind={"shelf": "category", "Badge": "ignore"}, **given)
    found = model.explain(0, int(log.item[0]))["evidence"]["shared_categories"]
    assert found["columns"] == ["shelf"] and found["ids"] == [str(log.item[0] % 8)]
    with pytest.raises(rapidsrec.RapidsrecError, match="did you mean 'badge'"):
        rapidsrec.fit(log, feature_kind={"budge": "ignore"}, **given)


def test_the_gpu_lists_by_features_as_the_cpu_does(cuda):
    log, table, shelves = people(120)
    options = OPTIONS | {"settings": {"validation.positives": 1, "ranking.candidates": 8}}
    items = {"item": range(120), "shelf": [f"s{n % 8}" for n in range(120)]}
    given = {"user_features": table, "item_features": items, "engine": "builtin"}
    on_cpu, on_gpu = (
        rapidsrec.fit(log, **given, **options | {"device": device}).recommend(range(108, 120), 3)
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(on_gpu.score, on_cpu.score, rtol=0.02)
    assert (on_gpu.item % 8 == shelves[on_gpu.user]).mean() > 0.4
