"""`evaluate` on held-out interactions."""

import numpy as np
import pandas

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
    blind = rapidsrec.evaluate(interactions=reads[~late], test=reads[late], **options)
    assert (
        timed["held_out"] == blind["held_out"] == late.sum()
        and timed["popularity"] == blind["popularity"]
    )
    assert timed["model"]["recall"] > 1.3 * blind["model"]["recall"]


def test_a_random_split_keeps_no_repeat_of_a_held_out_pair():
    reads = drifting(60)
    found = rapidsrec.evaluate(interactions=pandas.concat([reads] * 3), recipe="fast", **OPTIONS)
    assert found["held_out"] == len(reads) // 5
