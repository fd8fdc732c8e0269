"""The automatic cut on candidates whose false pairs are not uniform."""

import json

import numpy as np
import pytest
from pyarrow import parquet
from scipy.special import expit

import rapidsrec
from bench.candidates import is_among, shortlist, with_false_pairs
from rapidsrec.cli import main
from rapidsrec.competition.generate import generate_course
from rapidsrec.competition.shuffling import HarderPairs
from rapidsrec.io import course
from rapidsrec.ops.backend import to_host
from rapidsrec.ops.metrics import best_threshold, classification
from rapidsrec.ranking.mixture import Rows, fit_mixture, mixture_probabilities
from rapidsrec.training import budget

OPTIONS = {"recipe": "fast", "settings": {"validation.positives": 16_000}, "device": "cpu"}


class World:
    def __init__(self, folder):
        labels = np.loadtxt(generate_course(folder, users=1500, items=6000, reads=45_000)) > 0
        self.folder, self.train = folder, np.loadtxt(folder / course.TRAIN, int)
        self.true = np.loadtxt(folder / course.CANDIDATES, int)[labels]

    def write(self, candidates):
        np.savetxt(self.folder / course.CANDIDATES, candidates, "%d")
        return is_among(candidates, self.true)


def column(out, name):
    return parquet.read_table(out / "scores.parquet")[name].to_numpy()


def submitted(path):
    return np.loadtxt(path, int, delimiter=",", skiprows=1)[:, 1] > 0


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return World(tmp_path_factory.mktemp("world") / "course")


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize("varying", ["stratum", "band"])
def test_the_share_of_a_known_mixture_is_found_in_each_group(backend, varying):
    rng, count = np.random.default_rng(0), 20_000
    groups, is_edge = np.arange(2 * count) % 2, np.arange(2 * count) < count
    is_true = is_edge | (rng.random(2 * count) < np.where(groups, 0.7, 0.1))
    values = rng.normal(np.where(is_true, 1.0, -3.0))
    strata, bands = (groups, 0 * groups + 1) if varying == "stratum" else (0 * groups, groups + 1)
    if varying == "band":  # trees would see that the second band has far fewer edges per pair
        values = np.where(is_true, np.where(groups, 0.4, 2.3), -6) + rng.normal(0, 0.1, 2 * count)
    rows = Rows(*map(backend.xp.asarray, (values, is_edge, np.ones(2 * count), strata, bands)))
    mixture = fit_mixture(rows, count)
    shares = mixture["shares"][rows.strata[:2], rows.bands[:2]]
    assert shares.tolist() == pytest.approx([0.1, 0.7], abs=0.04)
    chances = mixture_probabilities(mixture, rows.log_odds, rows.strata, rows.bands).tolist()
    assert np.abs(chances - is_true * 1.0)[count:].mean() < 0.08


def candidates_of(world, true_kind, false_kind):
    degrees = np.bincount(world.train[:, 1], minlength=6000)[world.true[:, 1]]
    rows = {
        "all": slice(None),
        "one for each user": np.unique(world.true[:, 0], return_index=True)[1],
        "of seen items": degrees > 0,
        "mostly of rare items": (degrees < 8) | (np.arange(len(degrees)) % 10 == 0),
    }
    return with_false_pairs(false_kind, world.train, world.true[rows[true_kind]])


@pytest.mark.parametrize(
    ("true_kind", "false_kind"),
    [
        ("all", "popular"),
        ("all", "near"),
        ("all", "mixed"),
        ("one for each user", "popular"),
        ("of seen items", "near"),
    ],
)
def test_the_cut_follows_the_candidates(world, cache, tmp_path, true_kind, false_kind):
    """On so small a graph, one run's estimates vary by 0.03 with the seed or XGBoost's threads."""
    labels, runs = world.write(candidates_of(world, true_kind, false_kind)), []
    for seed in (202, 1, 2):
        found = rapidsrec.run(world.folder, tmp_path, cache=cache, seed=seed, **OPTIONS)[
            "estimates"
        ]
        marked, scores = submitted(tmp_path / "submission.csv"), column(tmp_path, "score")
        cuts = marked, scores >= best_threshold(labels, scores)
        f1, best = (classification(labels, cut)["f1"] for cut in cuts)
        assert found["method"] == "adapted"
        runs.append((f1 - best, found["new_pairs"]["share"] - 0.5, found["all_pairs"]["f1"] - f1))
    gain, share_error, f1_error = np.mean(runs, axis=0)
    assert gain > -0.01 and abs(share_error) < 0.08
    # These two are off by 0.04 and 0.05 on average, and three seeds leave 0.02 to chance.
    assert abs(f1_error) < (0.05 if true_kind == "all" else 0.075)
    assert rapidsrec.decide(tmp_path, tmp_path / "again.csv")[0]["changed"] == 0


def test_true_pairs_of_rare_items_are_found_among_popular_ones(world, cache, tmp_path):
    labels = world.write(candidates_of(world, "mostly of rare items", "popular"))
    rapidsrec.run(world.folder, tmp_path, cache=cache, **OPTIONS)
    marked, chances = submitted(tmp_path / "submission.csv"), column(tmp_path, "probability")
    best = classification(labels, chances >= best_threshold(labels, chances))["f1"]
    assert classification(labels, marked)["f1"] > max(best - 0.03, 0.85)


def test_true_pairs_that_are_harder_than_edges_are_still_marked(world, cache, tmp_path, caplog):
    world.write(world.true)
    rapidsrec.run(world.folder, tmp_path, cache=cache, share=0.5, **OPTIONS)
    scores = column(tmp_path, "score")
    luck = np.random.default_rng(0).random(len(scores))
    harder = world.true[(scores < np.median(scores)) | (luck < 0.1)]
    labels = world.write(with_false_pairs("popular", world.train, harder))
    rapidsrec.run(world.folder, tmp_path, cache=cache, **OPTIONS)
    marked, scores = submitted(tmp_path / "submission.csv"), column(tmp_path, "score")
    best = classification(labels, scores >= best_threshold(labels, scores))["f1"]
    assert classification(labels, marked)["f1"] > best - 0.05
    assert "harder to predict" in caplog.text


@pytest.mark.parametrize(("share", "lead"), [(0.5, 1.5), (0.2, 2.0), (0.7, 3.0)])
def test_the_share_of_harder_pairs_is_found(backend, share, lead):
    rng, count = np.random.default_rng(0), 40_000
    is_true = rng.random(count) < share
    candidates, shuffled = (
        backend.xp.asarray(expit(rng.normal(mean, 1, count)), np.float32)
        for mean in (lead * is_true, 0)
    )
    chances = to_host(HarderPairs(candidates, shuffled).probabilities(candidates))
    assert chances.mean() == pytest.approx(share, abs=0.05)
    assert is_true[chances > 0.6].mean() == pytest.approx(chances[chances > 0.6].mean(), abs=0.05)


def test_probabilities_depend_on_no_order_or_partition_and_scores_on_no_other_pair(
    world, cache, tmp_path, monkeypatch
):
    world.write(
        candidates := np.r_[with_false_pairs("popular", world.train, world.true), world.train[:9]]
    )
    rapidsrec.run(world.folder, tmp_path, cache=cache, **OPTIONS)
    chances, scores = column(tmp_path, "probability"), column(tmp_path, "score")
    assert (chances[-9:] == 1).all() and (chances[:-9] < 1).all()
    monkeypatch.setattr(budget, "PARTITION_BYTES", 4096 * budget.PER_PARTITION_ROW)
    world.write(candidates[::-1])
    rapidsrec.run(world.folder, tmp_path, cache=cache, **OPTIONS)
    np.testing.assert_array_equal(column(tmp_path, "probability"), chances[::-1])
    world.write(candidates[:50])
    rapidsrec.run(world.folder, tmp_path, cache=cache, **OPTIONS)
    np.testing.assert_array_equal(column(tmp_path, "score"), scores[:50])


def test_a_shortlist_gets_scores_but_no_submission_until_a_share_is_given(
    world, cache, tmp_path, capsys
):
    labels = world.write(shortlist(world.train))
    (tmp_path / "submission.csv").write_text("Index,Predicted\n0,1\n")
    words = ["run", world.folder, "--out", tmp_path, "--recipe", "fast", "--cache", cache]
    words = [*map(str, words), "--set", "validation.positives=16000", "--device", "cpu"]
    assert main(words) == 1 and "--share" in capsys.readouterr().err
    assert not (tmp_path / "submission.csv").exists() and len(column(tmp_path, "score")) == len(
        labels
    )
    assert "estimates" not in json.loads((tmp_path / "metrics.json").read_text())
    with pytest.raises(rapidsrec.RapidsrecError, match="pass --share"):
        rapidsrec.decide(tmp_path, tmp_path / "cut.csv")
    rapidsrec.decide(tmp_path, tmp_path / "cut.csv", share=0.1)
    marked = submitted(tmp_path / "cut.csv")
    assert labels[marked].mean() > 1.5 * labels.mean()
    assert main([*words, "--share", "0.1"]) == 0
    np.testing.assert_array_equal(submitted(tmp_path / "submission.csv"), marked)


def test_the_gpu_adapts_as_the_cpu_does(cuda, tmp_path, monkeypatch):
    monkeypatch.setattr("rapidsrec.competition.adaptation.has_uniform_degrees", lambda *_: False)
    monkeypatch.setattr("rapidsrec.competition.adaptation.DIFFERENT", 1)
    generate_course(folder := tmp_path / "course", users=80, items=200, reads=3000)
    options, found = OPTIONS | {"settings": {"validation.positives": 900}, "engine": "builtin"}, []
    for device in ("cpu", "cuda"):
        metrics = rapidsrec.run(folder, tmp_path / device, **options | {"device": device})
        assert metrics["estimates"]["method"] == "adapted"
        found.append(column(tmp_path / device, "probability"))
    assert np.abs(found[0] - found[1]).mean() < 0.1 < found[0].std()
