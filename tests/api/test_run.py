"""`run` and `evaluate`, through the command line."""

import json
import pickle
import subprocess
import sys
import time

import numpy as np
import pytest
from pyarrow import parquet
from sklearn.metrics import f1_score, roc_auc_score

from rapidsrec.cli import main
from rapidsrec.io import course
from tests.conftest import HAS_GPU, QUICK_RECIPE


def arguments(folder, out, *options):
    words = ["run", folder, "--out", out, "--recipe", QUICK_RECIPE, "--device", "cpu", *options]
    return list(map(str, words))


def run(folder, out, *options):
    assert main(arguments(folder, out, *options)) == 0
    return json.loads((out / "metrics.json").read_text())


def stage_names(metrics):
    return {stage["name"] for stage in metrics["stages"]}


def scores(out):
    return parquet.read_table(out / "scores.parquet")["score"].to_numpy()


def submission(out):
    return np.loadtxt(out / "submission.csv", int, delimiter=",", skiprows=1, ndmin=2)[:, 1]


def append(path, text):
    path.write_text(path.read_text() + text)


def test_outputs_and_their_evaluation(generated, tmp_path, capsys):
    metrics = run(generated, tmp_path)
    assert "tokens/s" in capsys.readouterr().err
    candidates = np.loadtxt(generated / course.CANDIDATES, int)
    lines = (tmp_path / "submission.csv").read_text().splitlines()
    predicted = submission(tmp_path)
    assert lines == ["Index,Predicted"] + [f"{row},{flag}" for row, flag in enumerate(predicted)]
    assert predicted.sum() == len(candidates) // 2 == metrics["decision"]["predicted_positives"]
    table = parquet.read_table(tmp_path / "scores.parquet")
    assert table.column_names == ["Index", "user", "item", "score"]
    np.testing.assert_array_equal(np.column_stack([table["user"], table["item"]]), candidates)
    assert scores(tmp_path)[predicted == 1].min() >= scores(tmp_path)[predicted == 0].max()

    labels_path = generated.with_name("course.labels.txt")
    assert main(["evaluate", str(tmp_path), "--labels", str(labels_path)]) == 0
    measured, labels = json.loads(capsys.readouterr().out), np.loadtxt(labels_path)
    assert measured["f1"] == pytest.approx(f1_score(labels, predicted))
    assert measured["auc"] == pytest.approx(roc_auc_score(labels, scores(tmp_path)))
    assert measured["f1"] > 0.7


@pytest.mark.parametrize(
    "rule", [["--share", "0"], ["--threshold", "1"], ["--rule", "validation"], ["--rule", "degree"]]
)
def test_known_positives_and_new_nodes_without_optional_files(folder, tmp_path, rule):
    for name in (course.COAUTHORS, course.CITATIONS, course.CONTENT):
        (folder / name).unlink()
    known = (folder / course.TRAIN).read_text().splitlines()[0]
    append(folder / course.CANDIDATES, f"5000 1\n1 7000\n5000 7000\n{known}\n")
    run(folder, tmp_path / "out", "--no-cache", *rule)
    found = scores(tmp_path / "out")
    assert found[-1] == submission(tmp_path / "out")[-1] == 1
    assert ((found[:-1] > 0) & (found[:-1] < 1)).all()
    assert not (tmp_path / "out" / "cache").exists()


def test_every_candidate_may_be_known(folder, tmp_path):
    (folder / course.CANDIDATES).write_text((folder / course.TRAIN).read_text().splitlines()[0])
    run(folder, tmp_path / "out")
    assert submission(tmp_path / "out").tolist() == [1]


def test_order_and_repeats_of_candidates_change_no_score(folder, tmp_path):
    run(folder, tmp_path / "a", "--cache", tmp_path / "cache")
    lines = np.array((folder / course.CANDIDATES).read_text().splitlines(keepends=True))
    rows = np.random.default_rng(0).permutation(np.r_[: len(lines), : len(lines) // 3])
    (folder / course.CANDIDATES).write_text("".join(lines[rows]))
    names = stage_names(run(folder, tmp_path / "b", "--cache", tmp_path / "cache"))
    assert "scoring" in names and "skip-gram" not in names
    np.testing.assert_array_equal(scores(tmp_path / "b"), scores(tmp_path / "a")[rows])


@pytest.mark.parametrize("change", [None, "seed", "setting", *course.FILES])
def test_the_cache_answers_only_what_is_unchanged(folder, tmp_path, change):
    out, options = tmp_path / "out", ["--share", "0.3"]
    run(folder, out)
    before = scores(out)
    if change == "seed":
        options += ["--seed", "203"]
    elif change == "setting":
        (tmp_path / "r.toml").write_text(QUICK_RECIPE.read_text().replace("dim = 16", "dim = 17"))
        options += ["--recipe", tmp_path / "r.toml"]
    elif change == course.CONTENT:
        (folder / change).write_bytes(pickle.dumps(np.ones((400, 3))))
    elif change:
        append(folder / change, "3 7\n")
    names = stage_names(run(folder, out, *options))
    assert ("scoring" in names) == (change is not None)
    assert ("stacker fit" in names) == (change not in (None, course.CANDIDATES))
    assert ("skip-gram" in names) == (change not in (None, course.CANDIDATES))
    assert ("LightGCN" in names) == (change not in (None, course.CANDIDATES, "setting"))
    assert np.array_equal(scores(out), before) == (change is None)


def test_a_damaged_entry_is_computed_again(generated, tmp_path):
    run(generated, tmp_path)
    before = scores(tmp_path)
    for pattern in ("scores-*", "stacker-*", "columns-*", "bpr-*"):
        entry = max((tmp_path / "cache").glob(pattern), key=lambda path: path.stat().st_size)
        stored = bytearray(entry.read_bytes())
        stored[len(stored) // 2] ^= 1
        entry.write_bytes(stored[: -1 if pattern == "bpr-*" else None])
    assert {"stacker fit", "BPR-MF", "scoring"} <= stage_names(run(generated, tmp_path))
    np.testing.assert_array_equal(scores(tmp_path), before)


def test_a_killed_run_resumes(generated, tmp_path):
    slow = tmp_path / "slow.toml"
    slow.write_text(QUICK_RECIPE.read_text().replace("trees = 15", "trees = 100000"))
    command = [sys.executable, "-m", "rapidsrec", *arguments(generated, tmp_path, "--recipe", slow)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and len(list(tmp_path.glob("cache/walks-*"))) < 2:
            time.sleep(0.05)
        process.kill()
    assert not (tmp_path / "submission.csv").exists()
    (draft := tmp_path / "cache" / f".{process.pid}.00.rapidsrec-draft").write_text("half")
    assert not stage_names(run(generated, tmp_path)) & {"LightGCN", "BPR-MF", "skip-gram"}
    assert not draft.exists()


def test_a_failed_write_keeps_the_earlier_outputs(generated, tmp_path, monkeypatch, capsys):
    run(generated, tmp_path, "--no-cache")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(parquet.ParquetWriter, "write_table", disk_full)
    assert main(arguments(generated, tmp_path, "--no-cache", "--share", "0.1")) == 1
    assert "No space left" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


COMPLETE = "".join(f"{user} {item}\n" for user in range(10) for item in range(10))


@pytest.mark.parametrize(
    ("train", "options", "message"),
    [
        (None, [], f"{course.TRAIN}: no such file"),
        ("0 1\n1 x\n", [], f"{course.TRAIN}, line 2: item id 'x'"),
        ("0 1\n", [], f"{course.TRAIN}: too few edges to validate"),
        ("0 1\n", ["--recipe", "fast"], f"{course.TRAIN}: too few edges to validate"),
        (COMPLETE, ["--recipe", "default"], f"{course.TRAIN}: too few non-edges"),
        (COMPLETE, ["--rule", "auto"], "needs calibrated scores"),
        ("0 1\n5 6\n7 8\n" * 99, [], f"{course.TRAIN}: too few edges to validate"),
        (COMPLETE, [], f"{course.TRAIN}: too few non-edges"),
        (COMPLETE, ["--share", "50"], "share must be from 0 to 1"),
        (COMPLETE, ["--threshold", "nan"], "threshold must be from 0 to 1"),
        (COMPLETE, ["--seed", "-1"], "seed must be from 0"),
        (COMPLETE, ["--recipe", "clasic"], "did you mean 'classic'"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_bad_input_stops_before_training(tmp_path, capsys, train, options, message):
    if train is not None:
        (tmp_path / course.TRAIN).write_text(train)
    (tmp_path / course.CANDIDATES).write_text("0 1\n")
    (tmp_path / "submission.csv").write_text("earlier")
    assert main(arguments(tmp_path, tmp_path, *options)) == 1
    printed = capsys.readouterr().err
    assert message in printed and not list(tmp_path.glob("cache/*"))
    assert (tmp_path / "submission.csv").read_text() == "earlier"


@pytest.mark.skipif(HAS_GPU, reason="needs a machine with no GPU")
def test_with_no_gpu_cuda_fails_and_auto_explains(generated, tmp_path, capsys):
    assert main(arguments(generated, tmp_path, "--device", "cuda")) == 1
    assert "cannot run on cuda" in capsys.readouterr().err
    assert run(generated, tmp_path, "--device", "auto")["device"] == "cpu"
    assert "threads), because" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("labels", "outcome"),
    [
        ("1\n0\n1\n", '"recall": 0.5'),
        ("Index,Label\n2,0\n1,0\n0,1\n", '"recall": 1.0'),
        ("1\n0\n", "there are 2 labels"),
        ("1\n2\n0\n", "line 2: label '2'"),
        ("0,1\n0,1\n2,0\n", "index '0' is given twice"),
    ],
)
def test_evaluate_a_submission_file(tmp_path, capsys, labels, outcome):
    (tmp_path / "s.csv").write_text("Index,Predicted\n0,1\n1,1\n2,0\n")
    (tmp_path / "labels").write_text(labels)
    status = main(["evaluate", str(tmp_path / "s.csv"), "--labels", str(tmp_path / "labels")])
    assert outcome in capsys.readouterr()[status]
