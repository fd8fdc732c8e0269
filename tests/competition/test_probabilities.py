"""`default` and `fast`: independent scores, probabilities, the automatic cut and honest metrics."""

import json

import numpy as np
import pytest
from pyarrow import parquet

import rapidsrec
from rapidsrec.cli import main
from rapidsrec.competition.generate import generate_course
from rapidsrec.io import course
from rapidsrec.ops import neighbours
from rapidsrec.ops.metrics import best_threshold, classification
from rapidsrec.ranking import stacker


def column(out, name):
    return parquet.read_table(out / "scores.parquet")[name].to_numpy()


@pytest.mark.parametrize("recipe", ["fast", "default"])
def test_a_score_depends_on_no_other_candidate_order_or_batch(
    folder, tmp_path, monkeypatch, recipe
):
    path, out = folder / course.CANDIDATES, tmp_path / "out"
    lines = np.array([*path.read_text().splitlines(keepends=True), "9000 3\n"])
    path.write_text("".join(lines))
    # `default` shares its embeddings through the cache, since lock-free training is not exact.
    options = {"recipe": recipe, "device": "cpu", "cache": recipe == "default"}
    rapidsrec.run(folder, out, **options)
    everything = column(out, "score")
    monkeypatch.setitem(stacker.ROWS_PER_BATCH, "cpu", 7)
    monkeypatch.setitem(neighbours.SIMILARITIES_PER_SPAN, "cpu", 500)
    for rows in (np.random.default_rng(0).integers(len(lines), size=99), np.array([-1])):
        path.write_text("".join(lines[rows]) + "777 5\n")
        rapidsrec.run(folder, out, **options)
        np.testing.assert_array_equal(column(out, "score")[:-1], everything[rows])
    assert len(set(everything)) > 100


def test_a_bare_run_finds_the_share_and_the_cut(tmp_path, capsys):
    folder, out = tmp_path / "course", tmp_path / "out"
    labels = np.loadtxt(generate_course(folder, users=300, items=1200, reads=16_000)) > 0
    lines = np.array((folder / course.CANDIDATES).read_text().splitlines(keepends=True))
    kept = ~labels | (np.arange(len(labels)) % 4 == 0)
    known = (folder / course.TRAIN).read_text().splitlines(keepends=True)[:900]
    (folder / course.CANDIDATES).write_text("".join([*known, *lines[kept]]))
    labels = labels[kept]
    assert main(["run", str(folder), "--out", str(out)]) == 0

    metrics = json.loads((out / "metrics.json").read_text())
    estimates, threshold = metrics["estimates"], metrics["decision"]["threshold"]
    printed = capsys.readouterr().err
    assert f"{estimates['new_pairs']['share']:.4f}" in printed and f"{threshold:.4f}" in printed
    assert metrics["recipe"]["name"] == "default" and estimates["known_pairs"]["rows"] == 900
    assert estimates["new_pairs"]["share"] == pytest.approx(labels.mean(), abs=0.03)
    assert (column(out, "probability")[:900] == 1).all()
    assert column(out, "probability")[900:].mean() == pytest.approx(labels.mean(), abs=0.03)
    scores, truth = column(out, "score"), np.r_[np.ones(900, bool), labels]
    f1 = classification(truth, scores >= threshold)["f1"]
    assert f1 > classification(truth, scores >= best_threshold(truth, scores))["f1"] - 0.01
    assert estimates["all_pairs"]["f1"] == pytest.approx(f1, abs=0.03)
    validation = metrics["validation"]
    assert validation["popularity_matched"]["auc"] < validation["auc"]
    assert 0 < validation["items_with_1_to_3_readers"]["pairs"] < validation["pairs"]
