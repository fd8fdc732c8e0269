"""`default` and `fast`: independent scores, probabilities, the automatic cut and honest metrics."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from pyarrow import parquet
from scipy.special import expit

import rapidsrec
from rapidsrec.backend import to_host
from rapidsrec.cli import main
from rapidsrec.data import course
from rapidsrec.data.course import find_files, read_course
from rapidsrec.data.generate import generate_course
from rapidsrec.metrics import auc, best_threshold, classification, with_intervals
from rapidsrec.models.topics import ContentSettings, as_topics, learn_topics
from rapidsrec.ops import neighbours
from rapidsrec.progress import Stages
from rapidsrec.stack import stacker
from rapidsrec.stack.calibration import estimate_share, probabilities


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


@pytest.mark.parametrize("share", [0.02, 0.3, 0.9])
def test_shares_and_probabilities_of_calibrated_scores(backend, share):
    rng = np.random.default_rng(0)
    labels = rng.random(100_000) < share
    scores = expit(2 * rng.normal(np.where(labels, 1, -1))).astype(np.float32)
    estimate = estimate_share(backend.xp.asarray(scores))
    assert estimate == pytest.approx(share, abs=0.005)
    chances = to_host(probabilities(backend.xp.asarray(scores), estimate))
    for low, high in itertools.pairwise([0, 0.2, 0.6, 1]):
        inside = (chances >= low) & (chances < high)
        assert labels[inside].mean() == pytest.approx(chances[inside].mean(), abs=0.05)


def test_intervals_cover_the_truth_at_their_rate(cpu):
    rng = np.random.default_rng(0)

    def sample(size):
        labels = rng.random(size) < 0.5
        scores = rng.normal(np.where(labels, 1, -1))
        return with_intervals(labels, scores, 0.0, auc(labels, scores))

    truth, samples = sample(1_000_000), [sample(400)["intervals"] for _ in range(400)]
    for name in ("f1", "precision", "recall", "auc"):
        covered = np.mean([low <= truth[name] <= high for low, high in (s[name] for s in samples)])
        assert 0.91 < covered < 0.99, name


def test_content_is_kept_only_if_it_bears_on_reading(backend, generated):
    graph = read_course(find_files(generated), Stages(backend)).graph
    noise = np.random.default_rng(0).normal(1, size=graph.content.shape).astype(np.float32)
    settings = ContentSettings(topics=8)
    assert (
        learn_topics(replace(graph, content=backend.xp.asarray(noise)), settings, Stages(backend))
        == {}
    )

    rows = to_host(graph.content)[:-1].astype(float)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    left, singular, _ = np.linalg.svd(rows - rows.mean(0), full_matrices=False)
    expected = left[:, :8] * singular[:8] ** 0.5
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    topics = to_host(as_topics(graph.content, learn_topics(graph, settings, Stages(backend))))
    np.testing.assert_allclose(topics[:-1] @ topics[:-1].T, expected @ expected.T, atol=1e-3)
    assert not topics[-1].any()
