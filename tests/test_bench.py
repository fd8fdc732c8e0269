"""The benchmark's own logic. Nothing here judges a time."""

import json
import subprocess
import sys
from pathlib import Path

from bench.results import Row, Timing, compare, write_results

ROOT = Path(__file__).parent.parent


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
    assert "wrote" in result.stdout, result.stderr
    stored = json.loads((tmp_path / "results.json").read_text())
    assert {"read", "split", "pair features", "ranks", "scoring", "write"} < {
        s["name"] for s in stored["stages"]
    }
    differences = [row for row in stored["rows"] if "difference" in row["name"]]
    assert len(differences) == 3 and all(row["value"] <= row["at_most"] for row in differences)
    assert "LightGCN" in (tmp_path / "results.svg").read_text()


def test_two_files_are_compared(tmp_path):
    for name, seconds, peer in (("old", 2.0, None), ("new", 1.0, 5.0)):
        timing = Timing(
            "walks", seconds, 0.9 * seconds, 1.1 * seconds, 3, 100, "steps", 0, 0, "bandwidth", 0.1
        )
        write_results(tmp_path / f"{name}.json", {}, [timing, Row("peer", peer)])
    _, walks, peer = compare(tmp_path / "old.json", tmp_path / "new.json")
    assert walks.split()[-3:] == ["50", "100", "2.00"] and "only in" in peer
    assert "missing" in str(Row("peer", None, 1)) and Row("ours", 0.5, 1).missed
