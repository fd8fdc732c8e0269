"""Ids that match nothing, lists of ids in every form, and ids that come back as they were given."""

from pathlib import Path

import pandas
import pytest

import rapidsrec
from rapidsrec import RapidsrecError
from rapidsrec.io import course

OPTIONS = {"recipe": "fast", "settings": {"validation.positives": 1}, "device": "cpu"}


@pytest.fixture(scope="module")
def log(generated):
    return pandas.read_csv(generated / course.TRAIN, sep=" ", names=["user", "item"])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return tmp_path_factory.mktemp("ids") / "model"


@pytest.fixture(scope="module")
def model(log, saved):
    features = pandas.DataFrame({"item": range(400), "a": 1.0, "b": [0.0, 1, 2, 3] * 100})
    options = OPTIONS | {"settings": OPTIONS["settings"] | {"content.min_signal": -1e9}}
    return rapidsrec.fit(log, item_features=features, model=saved, cache=False, **options)


@pytest.mark.parametrize("spell", ["{:06d}".format, "{}.0".format, "x{}".format])
@pytest.mark.parametrize("side", ["user", "item"])
def test_a_file_of_ids_in_another_spelling_is_refused(model, saved, log, tmp_path, side, spell):
    other, out = log.assign(**{side: log[side].map(spell)}), tmp_path / "out.csv"
    other.to_csv(pairs := tmp_path / "pairs.csv", index=False)
    other[[side]].to_csv(ids := tmp_path / "ids.csv", index=False)
    for call in (
        lambda: rapidsrec.evaluate(model, test=pairs),
        lambda: rapidsrec.score(saved, pairs, out, device="cpu"),
        lambda: model.recommend(**{"users" if side == "user" else "bar": ids}),
        lambda: rapidsrec.fit(log, **{f"{side}_links": other[[side]].assign(to=other[side])}),
    ):
        with pytest.raises(RapidsrecError, match=rf"of its \d+ {side} ids are unknown: it has '"):
            call()
    assert not out.exists()


def test_a_few_ids_are_refused_only_if_they_are_known_ones_respelt(model):
    assert set(model.recommend([f"new {n}" for n in range(50)], 1).source) == {"popular"}
    for call in (lambda: model.recommend("1.0"), lambda: model.extended([("01", 2)])):
        with pytest.raises(RapidsrecError, match=r"it has '(1.0|01)' for '1'"):
            call()


def test_unknown_ids_are_counted(model, caplog):
    model.recommend(1, bar=[2, 900, 901])
    assert "bar: 2 of 3 items are unknown" in caplog.text
    model.score([1, 900, 901], 2)
    assert "2 pairs have an unknown id" in caplog.text
    found = rapidsrec.evaluate(model, test=[(1, 900), (1, 901), (900, 3), (2, 399), (2, 398)])
    assert (found["unknown_users"], found["unknown_items"]) == (1, 2)
    assert found["held_out"] + found["already_known"] == 5


def test_barred_items_may_come_in_any_list_but_not_by_user(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    best = model.recommend(1, 4)["item"].tolist()
    Path("barred").write_text(f"{best[0]}\n{best[1]}\n")
    frame = pandas.DataFrame({"why": "sold out", "item": best[:2]})
    for bar in ("barred", Path("barred"), frame, {"item": best[:2]}, iter(best[:2])):
        assert model.recommend(1, 2, bar=bar)["item"].tolist() == best[2:]
    for bar, message in (
        ("absent.csv", "no such file"),
        ({1: best}, "not a dict"),
        (frame.assign(user=1), "holds for all users"),
        (pandas.DataFrame([(1, best[0])]), "holds for all users"),
    ):
        with pytest.raises(RapidsrecError, match=message):
            model.recommend(1, bar=bar)
    with pytest.raises(RapidsrecError, match="To read a file, pass Path"):
        model.recommend("users.txt")


def test_a_text_id_leaves_the_integer_ids_as_they_are(model, tmp_path):
    model.extended([("zoe", "fresh")] * 2 + [("zoe", "3")]).save(tmp_path)
    extended = rapidsrec.load(tmp_path, device="cpu")
    assert (extended.users, extended.items) == ([*model.users, "zoe"], [*model.items, "fresh"])
    lists = extended.recommend(k=1000)
    assert set(lists.user) == set(extended.users) and set(lists["item"]) == set(extended.items)
    assert extended.recommend(1, allow=[398, 399]).dtypes.equals(model.recommend(1).dtypes)
    assert extended.explain(1, 399)["user"] == 1
    assert model.recommend([1, "stranger"], 1).user.tolist() == [1, "stranger"]


def test_new_features_are_matched_by_name(model, saved):
    loaded, new = rapidsrec.load(saved, device="cpu"), {"item": [900], "a": [1.0], "b": [3.0]}

    def scores(features):
        return loaded.extended(item_features=features).score(range(20), 900).tolist()

    assert scores(new) == scores({"B": [3.0], "item": [900], "c": [7], "a": [1.0]})
    assert scores(new) != scores(new | {"a": [3.0], "b": [1.0]})
    with pytest.raises(RapidsrecError, match="lacks the column 'b'"):
        scores({"item": [900], "a": [1.0], "c": [3.0]})


@pytest.mark.parametrize("id", ["=1+1", "+1+1", "-A2", "@A1", " @SUM(A1)", "-x", "\uff1d1+1"])
def test_no_formula_reaches_a_csv_file(model, saved, tmp_path, id):
    rapidsrec.recommend(saved, tmp_path / "a.csv", users=["@ann", "-7", "a=b"], device="cpu")
    with pytest.raises(RapidsrecError, match="as a formula"):
        rapidsrec.recommend(saved, tmp_path / "b.csv", users=[id], device="cpu")
