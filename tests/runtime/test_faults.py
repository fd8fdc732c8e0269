"""Kills, interrupts, a full disk, two runs at once, too little memory, and traces."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from pyarrow import parquet

import rapidsrec
from rapidsrec.cli import main
from rapidsrec.competition import decision
from rapidsrec.io import course
from rapidsrec.ops import memory
from rapidsrec.runtime import trace
from rapidsrec.runtime.files import owning
from rapidsrec.training import budget

OUTPUTS = ("submission.csv", "scores.parquet", "held_out.npz", "metrics.json", "report.html")
OPTIONS = {
    "recipe": "fast",
    "settings": {"validation.positives": 1},
    "device": "cpu",
    "quiet": True,
}

# Runs a job in each folder after the first argument, and signals itself in the stage of that name.
DIES_IN_STAGE = """
import contextlib, os, signal, sys
from pathlib import Path
import rapidsrec.api.run, rapidsrec.embeddings.lightgcn, sklearn.decomposition
from rapidsrec import cli
from rapidsrec.runtime import trace
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits none
sent, count, *words = sys.argv[1:]
for out in words[: int(count)]:
    if child := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        continue
    @contextlib.contextmanager
    def span(name, **details):
        yield
        if name == Path(out).name:
            os.kill(os.getpid(), int(sent))
    trace.span = span
    os._exit(cli.main([*words[int(count) :], "--out", out]))
"""


def words(folder):
    settings = [
        "validation.positives=1",
        "features.bpr.dim=4",
        "features.bpr.steps=2",
        "stacker.trees=20",
    ]
    return [
        "run",
        str(folder),
        "--recipe",
        "fast",
        "--device",
        "cpu",
        *(f"--set={each}" for each in settings),
    ]


def scores(out):
    return parquet.read_table(out / "scores.parquet")["score"].to_numpy()


def in_python(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM], ids=str)
def test_a_job_stopped_in_any_stage_leaves_no_output_and_resumes(generated, tmp_path, sent):
    with trace.recording() as events:
        assert main([*words(generated), "--out", str(tmp_path / "whole")]) == 0
    stages = list(dict.fromkeys(event["name"] for event in events if event["ph"] == "X"))
    assert len(stages) > 15
    outs = [tmp_path / name for name in (stages if sent == signal.SIGKILL else ["write"])]
    result = in_python(DIES_IN_STAGE, int(sent), len(outs), *outs, *words(generated))
    assert result.stdout.split() == ["-9" if sent == signal.SIGKILL else "130"] * len(outs), (
        result.stderr
    )
    for out in outs:
        assert not any((out / name).exists() for name in OUTPUTS)
        assert sent == signal.SIGKILL or not list(out.rglob("*draft"))
        assert main([*words(generated), "--out", str(out)]) == 0
        np.testing.assert_array_equal(scores(out), scores(tmp_path / "whole"))
        assert not list(out.rglob("*draft"))
    assert '"stacker fit"' not in (tmp_path / "write" / "metrics.json").read_text()


UNDER_LIMIT = """
import resource, sys, psutil, rapidsrec.api.run
from rapidsrec.cli import main
kind, room = sys.argv[1], int(sys.argv[2])
room += psutil.Process().memory_info().data * (kind == "RLIMIT_DATA")
resource.setrlimit(getattr(resource, kind), (room, room))
sys.exit(main(sys.argv[3:]))
"""


@pytest.mark.parametrize("cache", ["--no-cache", "--quiet"])
def test_a_disk_that_fills_keeps_the_earlier_outputs(generated, tmp_path, cache):
    rapidsrec.run(generated, tmp_path, cache=False, **OPTIONS)
    before = {name: (tmp_path / name).read_bytes() for name in OUTPUTS}
    job = ["run", generated, "--out", tmp_path, "--recipe", "fast", "--device", "cpu", cache]
    result = in_python(UNDER_LIMIT, "RLIMIT_FSIZE", 12_000, *job)
    assert result.returncode == 1 and "make room and run again" in result.stderr
    assert {name: (tmp_path / name).read_bytes() for name in OUTPUTS} == before
    assert not list(tmp_path.rglob("*draft"))


def test_under_a_memory_cap_a_job_runs_or_is_refused_at_the_start(generated, tmp_path):
    job = [
        "RLIMIT_DATA",
        1 << 30,
        "run",
        generated,
        "--out",
        tmp_path,
        "--recipe",
        "fast",
        "--device",
        "cpu",
    ]
    refused = in_python(
        UNDER_LIMIT,
        *job,
        "--set=features.contexts.dim=2048",
        "--set=features.contexts.walks=10000",
        "--set=features.contexts.length=1000",
    )
    assert refused.returncode == 1 and not list(tmp_path.iterdir())
    assert (
        "GiB is free" in refused.stderr and "features.contexts: make it smaller" in refused.stderr
    )
    assert in_python(UNDER_LIMIT, *job).returncode == 0


def test_a_containers_limit_counts(cpu, tmp_path, monkeypatch):
    for name, text in (
        ("max", "9000000"),
        ("current", "3000000"),
        ("stat", "anon 5\nfile 2000000"),
    ):
        (tmp_path / f"memory.{name}").write_text(text)
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    assert memory.block_bytes(cpu, 1 << 30) == 8_000_000 // memory.BLOCK_SHARE


@pytest.mark.parametrize(
    "rule", [{"rule": "auto"}, {"share": 0.4}, {"rule": "degree"}, {"rule": "quota"}], ids=str
)
def test_candidates_in_partitions_give_the_same_files(folder, tmp_path, monkeypatch, rule):
    path = folder / course.CANDIDATES
    path.write_text(path.read_text() * 2 + (folder / course.TRAIN).read_text())
    whole = rapidsrec.run(folder, tmp_path / "whole", **OPTIONS, **rule)
    monkeypatch.setattr(budget, "PARTITION_BYTES", 600 * budget.PER_PARTITION_ROW)
    with trace.recording() as events:
        parts = rapidsrec.run(folder, tmp_path / "parts", **OPTIONS, **rule)
    assert sum(event["name"] == "distinct pairs" for event in events) > 6
    assert parts["decision"] == whole["decision"]
    assert parts["estimates"]["all_pairs"] == pytest.approx(whole["estimates"]["all_pairs"])
    assert (
        len({(tmp_path / name / "submission.csv").read_bytes() for name in ("whole", "parts")}) == 1
    )
    assert parquet.read_table(tmp_path / "parts" / "scores.parquet") == parquet.read_table(
        tmp_path / "whole" / "scores.parquet"
    )
    monkeypatch.setattr(decision, "SAMPLED_ROWS", 1500)
    sampled = rapidsrec.run(folder, tmp_path / "parts", **OPTIONS, **rule)["decision"]
    assert sampled["predicted_positives"] == pytest.approx(
        whole["decision"]["predicted_positives"], rel=0.05
    )


def test_a_second_run_on_one_folder_is_refused(generated, tmp_path):
    with owning(tmp_path):
        second = in_python("import rapidsrec.__main__", *words(generated), "--out", tmp_path)
    assert second.returncode == 1 and "another command is writing" in second.stderr
    assert not list(tmp_path.iterdir())


def test_running_out_of_memory_in_pytorch_is_a_plain_error(
    generated, tmp_path, monkeypatch, capsys
):
    import torch

    monkeypatch.setattr(torch, "stack", lambda losses: torch.empty(1 << 60, dtype=torch.uint8))
    assert main([*words(generated), "--out", str(tmp_path)]) == 1
    assert "error: out of memory" in capsys.readouterr().err


def test_a_trace_and_nvtx_ranges_cover_every_stage(generated, tmp_path, monkeypatch):
    nvtx, ranges = pytest.importorskip("nvtx"), []
    annotate = nvtx.annotate
    monkeypatch.setattr(
        nvtx, "annotate", lambda name, **k: ranges.append(name) or annotate(name, **k)
    )
    assert (
        main([*words(generated), "--out", str(tmp_path), "--profile", str(tmp_path / "t.json")])
        == 0
    )
    *events, whole = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    stages = {
        stage["name"] for stage in json.loads((tmp_path / "metrics.json").read_text())["stages"]
    }
    assert {span["name"] for span in spans} == stages - {"total"} == set(ranges) - {"run"}
    assert all(
        whole["ts"] <= span["ts"] <= whole["ts"] + whole["dur"] - span["dur"] for span in spans
    )
    assert any(event["ph"] == "C" and event["args"]["host_gib"] > 0 for event in events)


def test_embed_is_refused_if_its_walks_cannot_fit(generated, monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda backend: 1 << 30)
    with pytest.raises(rapidsrec.RapidsrecError, match="for the walks: lower --walks"):
        rapidsrec.embed(generated / course.CITATIONS, walks=10_000, length=10_000, dim=1, epochs=1)
