"""Ratings, event types and repeats."""

import numpy as np
import pandas
import pytest
from sklearn.metrics import roc_auc_score

import rapidsrec

BRIEF = {"validation.positives": 900, "ranking.trees": 60, "stacker.trees": 60}
OPTIONS = {"recipe": "fast", "settings": BRIEF, "device": "cpu"}


def films(users):
    """Everyone sees films of every genre, and gives one star to all but those of their own."""
    rng = np.random.default_rng(0)
    user, item = np.divmod(rng.choice(users * 120, users * 24, replace=False), 120)
    rating = np.where(user % 3 == item % 3, rng.integers(4, 6, len(user)), 1)
    return pandas.DataFrame({"user": user, "item": item, "rating": rating})


@pytest.fixture(scope="module")
def rated():
    return (log := films(300)), rapidsrec.fit(log, **OPTIONS)


def own_genre(lists):
    return (lists.user % 3 == lists.item % 3).mean()


def test_one_star_is_no_liking_unless_ratings_are_turned_off(rated):
    log, model = rated
    lists = model.recommend(k=5)
    assert own_genre(lists) > 0.95 and lists.merge(log).empty
    assert own_genre(rapidsrec.fit(log, rating_column=False, **OPTIONS).recommend(k=5)) < 0.5
    assert own_genre(rapidsrec.fit(log, weight_column="rating", **OPTIONS).recommend(k=5)) > 0.95
    np.testing.assert_array_equal(model.score(log), log.rating > 1)


def test_a_dislike_is_ruled_out_everywhere_also_after_saving(rated, tmp_path):
    log, model = rated
    model.save(tmp_path)
    user, item, _ = map(int, log[log.rating == 1].iloc[0])
    assert rapidsrec.score(tmp_path, [(user, item)], tmp_path / "out.csv") == {"ruled out": 1}
    assert model.explain(user, item)["score"] == 0
    grumpy = rapidsrec.load(tmp_path).extended(
        {"user": [900] * 2, "item": [5, 6], "rating": [1, 2]}
    )
    assert set(grumpy.recommend(900, k=500).item) == set(range(120)) - {5, 6}
    won_over = model.extended({"user": [user], "item": [item], "rating": [5]})
    assert won_over.score(user, item) == 1


def test_held_out_dislikes_are_no_hits(rated):
    log = rated[0]
    train, test = log[::2], log[1::2]
    found = rapidsrec.evaluate(interactions=train, test=test, **OPTIONS)
    assert found["held_out"] == (test.rating > 1).sum()


def test_what_a_user_dislikes_is_evidence():
    """Likes say nothing of the camp, but each camp dislikes some items, and likes rarer others."""
    rng, rows = np.random.default_rng(0), []
    for user in range(600):
        rows += [(user, item, 5) for item in rng.choice(20, 3, replace=False)]
        rows += [(user, 20 + 10 * (user % 2) + n, 1) for n in rng.choice(10, 3, replace=False)]
        rows += [(user, 40 + 10 * (user % 2) + rng.integers(10), 5)] * (user < 500)
    model = rapidsrec.fit(pandas.DataFrame(rows, columns=["user", "item", "stars"]), **OPTIONS)
    lists = model.recommend(list(range(500, 600)), k=3, allow=list(range(40, 60)))
    assert (lists.user % 2 == (lists.item >= 50)).mean() > 0.9


def test_a_purchase_says_more_than_a_view():
    """Users view items of two shelves, and buy from one, to which they then come back."""
    rng, rows = np.random.default_rng(0), []
    for user in range(900):
        own, other = 10 * rng.choice(12, 2, replace=False)
        bought, viewed = own + rng.permutation(10), other + rng.permutation(10)
        first = [(item, "Buy") for item in bought[:3]] + [(item, "view") for item in viewed[:3]]
        rows += [(user, *first[at]) for at in rng.permutation(6)]
        rows += [(user, bought[3], "view")] * (user < 800)
    log = pandas.DataFrame(rows, columns=["user", "item", "event_type"]).assign(ts=range(len(rows)))
    shelves, found = log[log.event_type == "Buy"].groupby("user").item.first() // 10, []
    for off in ({}, {"event_column": False}):
        lists = rapidsrec.fit(log, predict="next", **off, **OPTIONS).recommend(range(800, 900), 1)
        found.append((lists.item // 10 == lists.user.map(shelves)).mean())
    assert found[0] > 0.9 and found[1] < 0.7


def groceries(users):
    """Each user buys a staple in most weeks, and something else, of its own aisle, once."""
    rng = np.random.default_rng(0)
    rows = [(u, u % 20, week) for u in range(users) for week in range(10) if rng.random() < 0.8]
    for user in range(users):
        items = 20 + 30 * (user % 4) + rng.choice(30, 10, replace=False)
        rows += [(user, item, week) for week, item in enumerate(items)]
    return pandas.DataFrame(rows, columns=["user", "item", "timestamp"])


@pytest.mark.parametrize("how", [{}, {"predict": "next"}, {"time_column": False}])
def test_a_list_holds_what_will_come_again_only_if_asked(how, tmp_path):
    log = groceries(200).sample(frac=1, random_state=0)
    rapidsrec.fit(log, model=tmp_path, **how, **OPTIONS)
    model = rapidsrec.load(tmp_path)
    assert model.recommend(k=3).merge(log).empty
    lists = model.recommend(k=3, repeats=True)
    first, rest = lists[lists["rank"] == 1], lists[lists["rank"] > 1]
    least = 0.5 if "predict" in how else 0.95  # a staple seldom comes twice in a row
    assert (first.item == first.user % 20).mean() > least and (rest.source == "model").mean() > 0.7
    assert 3 not in model.recommend(3, repeats=True, bar=[3]).item.tolist()
    assert (
        model.recommend_for(
            [n for new in range(110, 118) for n in (3, new)], 1, repeats=True
        ).source[0]
        == "repeat"
    )


def test_evaluate_counts_repeats_and_has_a_baseline_for_them():
    found = rapidsrec.evaluate(interactions=groceries(200), split="time", repeats=True, **OPTIONS)
    assert found["already_known"] == 0
    assert found["model"]["recall"] > found["own_history"]["recall"] > 0.25


def test_repeats_cannot_be_learnt_from_a_log_with_none(rated, caplog):
    assert rated[1].recommend(1, repeats=True).equals(rated[1].recommend(1))
    assert "hold no repeats" in caplog.text


def test_noise_with_ratings_and_types_validates_as_noise():
    rng = np.random.default_rng(0)
    log = {name: rng.integers(n, size=9000) for name, n in (("user", 900), ("item", 400))}
    log |= {"rating": rng.integers(1, 6, 9000), "action": rng.choice(["view", "buy"], 9000)}
    for times in ({}, {"ts": rng.random(9000)}):
        assert rapidsrec.fit(log | times, **OPTIONS).metrics["validation"]["auc"] < 0.6


def test_the_gpu_learns_from_ratings_and_repeats_as_the_cpu_does(cuda):
    log = pandas.concat([once := films(30), once[once.item < 30]])
    log = log.assign(ts=np.random.default_rng(0).random(len(log)), action=log.item % 2)
    options = OPTIONS | {"settings": {"validation.positives": 1, "ranking.candidates": 8}}
    users, items = np.divmod(np.arange(600), 120)
    for device in ("cpu", "cuda"):
        model = rapidsrec.fit(log, **options | {"device": device}, engine="builtin")
        assert roc_auc_score(users % 3 == items % 3, model.score(users, items)) > 0.7
        assert "repeat" in set(model.recommend(range(5), 120, repeats=True).source)
