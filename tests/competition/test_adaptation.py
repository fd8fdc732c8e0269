"""The automatic cut on candidates whose false pairs are not uniform."""

import json

import numpy as np
import pytest
from pyarrow import parquet

import rapidsrec
from bench.candidates import is_among, shortlist, with_false_pairs
from rapidsrec.cli import main
from rapidsrec.competition.generate import generate_course
from rapidsrec.io import course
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


def test_the_share_of_a_known_mixture_is_found_in_each_stratum(backend):
    rng, count = np.random.default_rng(0), 20_000
    strata, is_edge = np.arange(2 * count) % 2, np.arange(2 * count) < count
    is_true = is_edge | (rng.random(2 * count) < np.where(strata, 0.6, 0.2))
    values = rng.normal(np.where(is_true, 1.0, -3.0))
    rows = Rows(*map(backend.xp.asarray, (values, is_edge, np.ones(2 * count), strata)))
    mixture = fit_mixture(rows, count)
    assert mixture["shares"][:2].tolist() == pytest.approx([0.2, 0.6], abs=0.03)
    chances = mixture_probabilities(mixture, rows.log_odds[count:], rows.strata[count:]).tolist()
    assert np.abs(chances - is_true[count:] * 1.0).mean() < 0.08


@pytest.mark.parametrize(
    ("kind", "one_each"), [("popular", False), ("near", False), ("popular", True)]
)
def test_the_cut_follows_the_candidates(world, cache, tmp_path, kind, one_each):
    true = world.true[np.unique(world.true[:, 0], return_index=True)[1]] if one_each else world.true
    labels = world.write(with_false_pairs(kind, world.train, true))
    estimates = rapidsrec.run(world.folder, tmp_path, cache=cache, **OPTIONS)["estimates"]
    marked, scores = submitted(tmp_path / "submission.csv"), column(tmp_path, "score")
    f1 = classification(labels, marked)["f1"]
    assert estimates["method"] == "adapted"
    assert f1 > classification(labels, scores >= best_threshold(labels, scores))["f1"] - 0.01
    # On so small a graph, rounding alone moves the estimates by 0.02, and near ones run high.
    assert estimates["new_pairs"]["share"] == pytest.approx(0.5, abs=0.1)
    assert estimates["all_pairs"]["f1"] == pytest.approx(f1, abs=0.1 if kind == "near" else 0.07)
    assert rapidsrec.decide(tmp_path, tmp_path / "again.csv")[0]["changed"] == 0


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
    monkeypatch.setattr("rapidsrec.competition.adaptation.looks_uniform", lambda *_: False)
    monkeypatch.setattr("rapidsrec.competition.adaptation.TOO_WEAK", 1)
    generate_course(folder := tmp_path / "course", users=80, items=200, reads=3000)
    options, found = OPTIONS | {"settings": {"validation.positives": 900}, "engine": "builtin"}, []
    for device in ("cpu", "cuda"):
        metrics = rapidsrec.run(folder, tmp_path / device, **options | {"device": device})
        assert metrics["estimates"]["method"] == "adapted"
        found.append(column(tmp_path / device, "probability"))
    assert np.abs(found[0] - found[1]).mean() < 0.1 < found[0].std()
