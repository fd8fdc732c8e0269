"""The benchmark's own logic. Nothing here judges a time."""

import json
import subprocess
import sys
from pathlib import Path

from bench import engines, harness
from bench.job import launch_microseconds
from bench.occupancy import count_launches
from bench.results import Row, Timing, compare, verdict, write_results
from tests.graphs import context_on

ROOT = Path(__file__).parents[2]


def test_parts_run_on_a_small_folder_and_write_results(generated, tmp_path):
    words = [
        "-m",
        "bench",
        "propagation",
        "lightgcn",
        "stacking",
        "--data",
        generated,
        "--out",
        tmp_path,
    ]
    result = subprocess.run(
        [sys.executable, *map(str, words)], cwd=ROOT, capture_output=True, text=True
    )
    assert result.returncode == 0 and "0 results wrong" in result.stdout, result.stderr
    stored = json.loads((tmp_path / "results.json").read_text())
    assert {"read", "split", "pair features", "ranks", "scoring", "write"} < {
        s["name"] for s in stored["stages"]
    }
    differences = [row for row in stored["rows"] if "difference" in row["name"]]
    assert len(differences) == 3 and all(row["value"] <= row["at_most"] for row in differences)
    assert "LightGCN" in (tmp_path / "results.svg").read_text()


def test_only_a_wrong_result_fails_unless_targets_are_checked():
    met, unmet = Row("fast", 3, at_least=2), Row("slow", 1, at_least=2)
    right, wrong = (Row.difference("sums", 1.0, theirs, 0.1) for theirs in (1.0, float("nan")))
    summary, status = verdict([met, unmet, right, Row("missing", None, 2)], check=False)
    assert status == 0 and "1 of 2 targets met" in summary and summary.endswith("NOT MET")
    assert [verdict([row], check=True)[1] for row in (met, unmet, right, wrong)] == [0, 1, 0, 1]
    assert verdict([met, wrong], check=False)[1] == 1


def test_launches_are_counted_without_a_gpu(generated):
    counts = count_launches(generated)
    assert {"path_statistics", "push", "spmm", "skipgram_pass"} <= set(counts)
    assert max(launch.threads for launch in counts["push"]) == 121 * 256


def test_both_engines_are_timed_and_compared_on_the_cuda_path(
    cuda, stand_ins, generated, tmp_path, monkeypatch
):
    monkeypatch.setattr(harness, "SUMMED_CELLS", 1000)
    monkeypatch.setitem(harness.SQUARE_SIDE, "cuda", 32)
    monkeypatch.setattr(engines, "why_no_rapids", lambda: None)
    monkeypatch.setattr(engines, "NEGATIVES", 1000)
    bench = harness.Bench(context_on(cuda), tmp_path, generated, tmp_path, full=False)
    results = list(engines.engines(bench))
    timed = {result.name for result in results if isinstance(result, Timing)}
    assert {"Node2Vec walks, builtin", "negatives, rapids", "exact propagation, rapids"} < timed
    assert sum(getattr(result, "is_result", False) for result in results) == 2
    assert verdict(results, check=False)[1] == 0 and launch_microseconds(cuda) > 0


def test_two_files_are_compared(tmp_path):
    for name, seconds, peer in (("old", 2.0, None), ("new", 1.0, 5.0)):
        timing = Timing(
            "walks", seconds, 0.9 * seconds, 1.1 * seconds, 3, 100, "steps", 0, 0, 0.1, 0
        )
        write_results(tmp_path / f"{name}.json", {}, [timing, Row("peer", peer)])
    _, walks, peer = compare(tmp_path / "old.json", tmp_path / "new.json")
    assert walks.split()[-3:] == ["50", "100", "2.00"] and "only in" in peer
    assert "missing" in str(Row("peer", None, 1)) and Row("ours", 0.5, 1).missed
