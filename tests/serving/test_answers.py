"""fit, score, recommend, explain, cold start and evaluate, on a graph whose ids are text."""

import csv
import json
import pickle

import numpy as np
import pandas
import pytest
from pyarrow import parquet
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import rapidsrec
from rapidsrec.cli import main
from rapidsrec.io import course, text
from rapidsrec.serving import lists

BRIEF = {"validation.positives": 900, "ranking.trees": 60, "stacker.trees": 60}
OPTIONS = {"settings": BRIEF, "device": "cpu", "quiet": True}


def named(path, first, second):
    ids = np.loadtxt(path, int)
    return pandas.DataFrame(
        {"a": [f"{first}{n}" for n in ids[:, 0]], "b": [f"{second}{n}" for n in ids[:, 1]]}
    )


@pytest.fixture(scope="module")
def tables(generated):
    content = pandas.DataFrame(pickle.loads((generated / course.CONTENT).read_bytes()))
    return {
        "interactions": named(generated / course.TRAIN, "u, ", "0"),
        "item_links": named(generated / course.CITATIONS, "0", "0"),
        "user_links": named(generated / course.COAUTHORS, "u, ", "u, "),
        "item_features": content.set_axis([f"0{n}" for n in range(len(content))]),
    }


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "model"


@pytest.fixture(scope="module")
def model(tables, saved):
    return rapidsrec.fit(**tables, model=saved, **OPTIONS)


@pytest.fixture(scope="module")
def candidates(generated):
    pairs = named(generated / course.CANDIDATES, "u, ", "0")
    return pairs, np.loadtxt(generated.with_name("course.labels.txt")) > 0


def pairs_of(frame):
    return set(frame.iloc[:, :2].itertuples(index=False, name=None))


def command(*words):
    return main([*map(str, words), "--device", "cpu"])


def test_scores_are_good_and_the_same_after_loading(model, saved, candidates):
    pairs, labels = candidates
    scores, loaded = model.score(pairs), rapidsrec.load(saved, device="cpu")
    assert roc_auc_score(labels, scores) > 0.8
    np.testing.assert_array_equal(loaded.score(pairs.a, pairs.b), scores)
    assert loaded.score(pairs.a[3], pairs.b[3]) == scores[3]
    assert loaded.recommend().equals(model.recommend())


def test_score_streams_and_marks_known_and_unknown_pairs(
    model, saved, tables, candidates, tmp_path, monkeypatch
):
    monkeypatch.setattr(text, "HEAD_CHARACTERS", 500)
    monkeypatch.setattr(text, "CHUNK_CHARACTERS", 4000)
    odd = pandas.DataFrame(
        [dict(tables["interactions"].iloc[0]), {"a": "?", "b": "01"}, {"a": "u, 1", "b": "1"}]
    )
    pairs = pandas.concat([candidates[0], odd], ignore_index=True)
    pairs.to_csv(tmp_path / "pairs.csv.gz", index=False, header=False)
    assert command("score", saved, tmp_path / "pairs.csv.gz", "--out", tmp_path / "out.csv") == 0
    found = pandas.read_csv(tmp_path / "out.csv", dtype={"item": str, "score": np.float32})
    assert found[["user", "item"]].values.tolist() == pairs.values.tolist()
    np.testing.assert_array_equal(found.score, model.score(pairs))
    assert found.source[-4:].tolist() == ["model", "known", "unknown user", "unknown item"]


def test_lists_are_full_new_sorted_and_better_than_popularity(
    model, saved, tables, candidates, tmp_path
):
    assert command("recommend", saved, "-k", 7, "--out", tmp_path / "lists.csv") == 0
    found = pandas.read_csv(tmp_path / "lists.csv", dtype={"item": str})
    assert list(found) == ["user", "item", "rank", "score", "source"]
    assert found.user.unique().tolist() == model.users
    assert found["rank"].tolist() == list(range(1, 8)) * len(model.users)
    assert (found.groupby("user").score.diff().dropna() <= 0).all()
    assert len(pairs_of(found)) == len(found) and not pairs_of(found) & pairs_of(
        tables["interactions"]
    )
    measured = rapidsrec.evaluate(saved, test=candidates[0][candidates[1]], device="cpu")
    assert measured["model"]["recall"] > 1.5 * measured["popularity"]["recall"] > 0


def test_a_list_depends_on_no_other_user(model, monkeypatch):
    everyone, users = model.recommend(), ["u, 9", "u, 2"]
    monkeypatch.setattr(lists, "PAIRS_PER_BLOCK", 3000)
    assert model.recommend().equals(everyone)
    expected = everyone.set_index("user").loc[users].reset_index()
    assert model.recommend(users * 2).equals(expected) and model.recommend(users[0]).equals(
        expected[:20]
    )
    assert model.recommend([]).empty


def test_a_list_is_short_only_when_the_catalogue_runs_out(model, tables):
    own = set(tables["interactions"].query("a == 'u, 5'").b)
    assert sorted(model.recommend("u, 5", 10**6).item) == sorted(set(model.items) - own)
    allow, bar = {*model.items[-30:], *own, "no such item"}, model.items[-5:]
    for user, has in (("u, 5", own), ("stranger", set())):
        assert set(model.recommend(user, 99, allow=allow, bar=bar).item) == allow - has - {
            *bar,
            "no such item",
        }
    best = model.recommend("u, 5", 3).item.tolist()
    assert model.recommend("u, 5", 2, bar=best[0]).item.tolist() == best[1:]
    assert model.recommend("u, 5", allow=[]).empty


def test_a_stranger_gets_popular_items(model, tables):
    found, counts = (
        model.recommend(["u, 3", "stranger"], 5),
        tables["interactions"].b.value_counts(),
    )
    assert found.source.tolist() == ["model"] * 5 + ["popular"] * 5
    assert counts[found.item[5:]].tolist() == counts[:5].tolist()


def test_a_new_user_is_served_like_an_old_one_with_those_items(model, tables, saved, tmp_path):
    shared = []
    for user in tables["interactions"].a.value_counts().index[10:20]:
        items = tables["interactions"].query("a == @user").b.tolist()
        found = model.recommend_for(items)
        assert (
            len(found) == 20 and not set(found.item) & set(items) and set(found.source) == {"model"}
        )
        shared.append(len(set(found.item) & set(model.recommend(user).item)))
    assert np.mean(shared) > 10 and "new" not in model.users
    assert command("recommend", saved, "--items", *items, "--out", tmp_path / "new.parquet") == 0
    assert parquet.read_table(tmp_path / "new.parquet").to_pandas().equals(found)
    assert set(model.recommend_for(["no such item"]).source) == {"popular"}


@pytest.mark.parametrize("given", ["item_links", "item_features"])
def test_a_new_item_scores_highest_for_the_readers_of_its_likes(model, tables, given, tmp_path):
    likes = [f"0{n}" for n in range(8)]
    new = {
        "item_links": {"citing": ["fresh"] * len(likes), "cited": likes},
        "item_features": tables["item_features"].loc[likes].mean().to_frame("fresh").T,
    }
    extended = model.extended(**{given: new[given]})
    readers = set(tables["interactions"].query("b in @likes").a)
    scores = extended.score(model.users, ["fresh"] * len(model.users))
    assert roc_auc_score([user in readers for user in model.users], scores) > 0.7
    assert extended.recommend(min(readers), allow=["fresh"]).item.tolist() == ["fresh"]
    extended.save(tmp_path)
    assert rapidsrec.load(tmp_path).items == [*model.items, "fresh"]


def test_explanations_add_up_and_cite_real_edges(model, saved, tables, capsys):
    reads, links, friends = (
        pairs_of(tables[k]) for k in ("interactions", "item_links", "user_links")
    )
    seen, lists = set(), model.recommend(model.users[:8], len(model.items))
    # Beside the tops of the lists, whatever they are, a pair with a link in each direction.
    rows = list(lists.itertuples(index=False))
    linked = [
        next(r for r in rows if any(b == r.item and (r.user, a) in reads for a, b in each))
        for each in (links, {(b, a) for a, b in links})
    ]
    befriended = next(
        r for r in rows if any(a == r.user and (b, r.item) in reads for a, b in friends)
    )
    for user, item, _, listed, _ in [*(r for r in rows if r.rank == 1), *linked, befriended]:
        found = model.explain(user, item)
        assert (found["score"], found["list_score"]) == (model.score(user, item)[0], listed)
        for kind in ("", "list_"):
            assert sum(found[f"{kind}contributions"].values()) == pytest.approx(
                logit(found[f"{kind}score"]), abs=2e-3
            )
        expected = {
            "items_that_link_to_it": {a for a, b in links if b == item and (user, a) in reads},
            "items_that_it_links_to": {b for a, b in links if a == item and (user, b) in reads},
            "linked_users_who_have_it": {
                u for u, i in reads if i == item and {(u, user), (user, u)} & friends
            },
        }
        for name, ids in expected.items():
            entry = found["evidence"].get(name, {"count": 0, "ids": []})
            assert entry["count"] == len(ids) and set(entry["ids"]) <= ids
        seen |= set(found["evidence"])
    assert len(seen) == 6
    assert command("explain", saved, user, item, "--json") == 0
    assert json.loads(capsys.readouterr().out) == found
    assert command("explain", saved, *min(reads)) == 0 and "already has" in capsys.readouterr().out
    assert (
        command("explain", saved, "nobody", item) == 1 and "no such id" in capsys.readouterr().err
    )


def test_no_formula_reaches_a_csv_file_unasked(model, saved, tmp_path, capsys):
    (tmp_path / "users").write_text("@ann\n-7\n=1+1\n")
    words = [
        "recommend",
        saved,
        "--users",
        tmp_path / "users",
        "-k",
        1,
        "--out",
        tmp_path / "out.csv",
    ]
    assert command(*words) == 1 and "'=1+1' as a formula" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["users"]
    assert command(*words, "--verbatim") == 0
    assert [row[0] for row in csv.reader((tmp_path / "out.csv").read_text().splitlines())] == [
        "user",
        "@ann",
        "-7",
        "=1+1",
    ]


def test_refusals(model, saved, generated, tmp_path, capsys):
    (tmp_path / "pairs.csv").write_text("a,b\n")
    for words, message in (
        (
            ["fit", generated, "--model", tmp_path, "--recipe", "classic"],
            "serves `run` and `ablate` only",
        ),
        (["fit", "--model", tmp_path], "either a course folder, --interactions or"),
        (
            ["fit", "--interactions", tmp_path / "pairs.csv", "--model", tmp_path],
            "pairs.csv: too few edges",
        ),
        (
            ["score", saved, tmp_path / "pairs.csv", "--out", tmp_path / "pairs.csv"],
            "would replace the input",
        ),
        (["recommend", saved, "-k", 0, "--out", tmp_path / "out.csv"], "k must be"),
        (
            ["evaluate", "--interactions", tmp_path / "pairs.csv", "--split", "time"],
            "needs --time-column",
        ),
    ):
        assert command(*words) == 1 and message in capsys.readouterr().err
    assert [path.name for path in tmp_path.rglob("*.*")] == ["pairs.csv"]
