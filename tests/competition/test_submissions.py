"""`decide`, `blend`, and the form of a submission."""

import json
import shutil

import numpy as np
import pytest
from pyarrow import parquet
from scipy.stats import rankdata

import rapidsrec
from rapidsrec.cli import main
from rapidsrec.competition.submission import write_submission
from rapidsrec.engines.tables import ArrowTables
from rapidsrec.io import course

QUIET = {"device": "cpu", "quiet": True}


def flags(path):
    return np.loadtxt(path, int, delimiter=",", skiprows=1)[:, 1]


def scores(out):
    return parquet.read_table(out / "scores.parquet")["score"].to_numpy()


@pytest.fixture(scope="module")
def runs(generated, tmp_path_factory):
    top = tmp_path_factory.mktemp("runs")
    folder = shutil.copytree(generated, top / "course")
    with (folder / course.CANDIDATES).open("a") as file:
        file.write((folder / course.TRAIN).read_text()[:200].rpartition("\n")[0] + "\n9000 1\n")
    for seed in (1, 2):
        rapidsrec.run(folder, top / str(seed), recipe="fast", seed=seed, **QUIET)
    return folder, top / "1", top / "2"


@pytest.mark.parametrize(
    "rule",
    [
        {},
        {"share": 0.3},
        {"threshold": 0.9},
        {"rule": "validation"},
        {"rule": "degree"},
        {"rule": "quota", "share": 0.4},
    ],
    ids=str,
)
def test_decide_gives_what_run_would(runs, tmp_path, rule):
    folder, first, _ = runs
    rapidsrec.run(folder, tmp_path, recipe="fast", seed=1, cache=first / "cache", **rule, **QUIET)
    (row,) = rapidsrec.decide(first, tmp_path / "new.csv", **rule)
    assert (tmp_path / "new.csv").read_bytes() == (tmp_path / "submission.csv").read_bytes()
    assert row["changed"] == (flags(tmp_path / "new.csv") != flags(first / "submission.csv")).sum()


def test_a_sweep_of_shares_also_on_a_folder_of_release_0_1(runs, tmp_path, capsys):
    old = shutil.copytree(runs[1], tmp_path / "old", ignore=shutil.ignore_patterns("held_out.npz"))
    assert (
        main(["decide", str(old), "--out", str(tmp_path / "sweep"), "--share", "0.25", "0.5"]) == 0
    )
    for row, share in zip(json.loads(capsys.readouterr().out), (0.25, 0.5), strict=True):
        assert (
            flags(tmp_path / "sweep" / f"share-{share}.csv").sum()
            == row["marked"]
            == int(share * len(scores(old)) + 0.5)
        )
    for out, options, message in (
        (tmp_path / "a.csv", {"rule": "degree"}, "needs held_out.npz"),
        (tmp_path / "a.csv", {"share": [0.1, 0.2]}, "must be a folder"),
        (tmp_path / "a", {"share": [0.1, 2]}, "share must be from"),
        (old / "submission.csv", {}, "would replace"),
    ):
        with pytest.raises(rapidsrec.RapidsrecError, match=message):
            rapidsrec.decide(old, out, **options)
    assert not list(tmp_path.glob("a*"))


def test_blend(runs, generated, tmp_path):
    _, anchor, other = runs
    rows, before = (
        rapidsrec.blend(anchor, other, tmp_path, weight=[0, 0.5]),
        flags(anchor / "submission.csv"),
    )
    blended, mixed = (
        flags(tmp_path / "blend-0.5.csv"),
        rankdata(scores(anchor)) + rankdata(scores(other)),
    )
    assert [row["changed"] for row in rows] == [0, (blended != before).sum()] and rows[1]["changed"]
    assert blended.sum() == before.sum() and mixed[blended == 1].min() >= mixed[blended == 0].max()
    rapidsrec.run(
        generated, tmp_path / "else", recipe="fast", seed=1, cache=anchor / "cache", **QUIET
    )
    with pytest.raises(rapidsrec.RapidsrecError, match="candidates are not those of"):
        rapidsrec.blend(anchor, tmp_path / "else", tmp_path / "b.csv")


@pytest.mark.parametrize(
    ("marked", "given", "rows", "message"),
    [
        ([1, 2], [0.1, 0.2], 2, "one 0 or 1"),
        ([True, False], [0.1, np.nan], 2, "outside 0 to 1"),
        ([True, False], [0.1, 1.0], 2, "known positive"),
        ([True, False], [0.1, 0.2], 3, "2 rows, not 3"),
    ],
)
def test_a_malformed_submission_is_refused(cpu, tmp_path, marked, given, rows, message):
    with pytest.raises(rapidsrec.RapidsrecError, match=message):
        write_submission(
            tmp_path / "draft", [(np.array(marked), np.array(given))], rows, ArrowTables(cpu)
        )
