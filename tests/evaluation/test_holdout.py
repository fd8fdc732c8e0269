"""`evaluate` on held-out interactions."""

import numpy as np
import pandas
import pytest

import rapidsrec

BRIEF = {"validation.positives": 900, "ranking.trees": 60, "stacker.trees": 60}


OPTIONS = {"settings": BRIEF, "device": "cpu", "quiet": True}


def drifting(users=300):
    """Each user reads in one topic, and then in another."""
    rng = np.random.default_rng(0)
    rows = [
        (user, 25 * topic + item, 10 * phase + rng.uniform(0, 10))
        for user in range(users)
        for phase, topic in enumerate(rng.choice(8, 2, replace=False))
        for item in rng.choice(25, 10, replace=False)
    ]
    return pandas.DataFrame(rows, columns=["user", "item", "when"])


def test_times_help_on_a_split_by_time():
    reads, options = drifting(), OPTIONS | {"recipe": "fast", "k": 10}
    timed = rapidsrec.evaluate(interactions=reads, time_column="when", split="time", **options)
    late = reads.when > reads.when.quantile(0.8, "lower")
    blind = rapidsrec.evaluate(
        interactions=reads[~late], test=reads[late], time_column=False, **options
    )
    assert (
        timed["held_out"] == blind["held_out"] == late.sum()
        and timed["popularity"] == blind["popularity"]
    )
    assert timed["model"]["recall"] > 1.05 * blind["model"]["recall"]


def test_a_random_split_keeps_no_repeat_of_a_held_out_pair():
    reads = drifting(60)
    found = rapidsrec.evaluate(interactions=pandas.concat([reads] * 3), recipe="fast", **OPTIONS)
    assert found["held_out"] == len(reads) // 5


def test_the_split_and_the_model_are_for_the_same_task():
    reads, options = (
        drifting(100).rename(columns={"when": "timestamp"}),
        OPTIONS | {"recipe": "fast"},
    )

    def evaluate(**how):
        return rapidsrec.evaluate(interactions=reads, **how, **options)

    assert evaluate() == evaluate(split="time")
    assert evaluate(predict="next") == evaluate(split="last")
    assert evaluate(split="random") == evaluate(time_column=False)


def walking(users=200):
    """Each user takes eight items in a row, around a ring, two on each day."""
    starts = np.random.default_rng(0).integers(150, size=users)
    rows = [(u, (first + n) % 150, n // 2) for u, first in enumerate(starts) for n in range(8)]
    return pandas.DataFrame(rows, columns=["user", "item", "when"])


def test_the_last_events_are_measured_at_several_lengths_beside_baselines(tmp_path):
    log, options = walking(), OPTIONS | {"recipe": "fast", "time_column": "when"}
    page = tmp_path / "report.html"
    found = rapidsrec.evaluate(interactions=log, split="last", k=[1, 5], report=page, **options)
    assert found["k"] == [1, 5] and found["held_out"] == found["users"] == 200
    assert found["transitions"]["recall@1"] > 0.9 > 0.2 > found["popularity"]["recall@5"]
    model, lead = found["model"], found["lead"]
    assert model["recall@1"] <= model["recall@5"] and model["coverage@1"] < model["coverage@5"]
    assert all(low <= model[name] <= high for name, (low, high) in model["intervals"].items())
    assert lead["over"] == "transitions" and lead["interval"][0] < lead["recall"]
    assert lead["recall"] == pytest.approx(model["recall@1"] - found["transitions"]["recall@1"])
    assert found["by_history"]["5 to 19"]["users"] == 200
    hits = sum(group["held_out"] * group["model"] for group in found["by_popularity"].values())
    assert hits == pytest.approx(200 * model["recall@1"])
    assert "Held-out lists" in page.read_text() and "recent_popularity" in page.read_text()

    is_last = ~log.user.duplicated(keep="last")
    alone = rapidsrec.evaluate(interactions=log[~is_last], test=log[is_last], k=5, **options)
    assert alone["k"] == 5 and alone["model"]["recall"] == model["recall@5"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "last"}, "needs --time-column"),
        ({"split": "last", "time_column": "when", "held_out": 0.1}, "takes no share"),
        ({"split": "random", "time_column": "when", "predict": "next"}, "random split uses none"),
        ({"k": []}, "one or more whole numbers"),
        ({"k": [10, 2.5]}, "one or more whole numbers"),
        ({"k": [10, 0]}, "k must be"),
    ],
)
def test_a_split_or_length_that_cannot_be_meant_is_refused(options, message):
    with pytest.raises(rapidsrec.RapidsrecError, match=message):
        rapidsrec.evaluate(interactions=walking(20), **options, **OPTIONS)
