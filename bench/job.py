"""The whole job for each recipe, through the command line, with an empty stage cache."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pyarrow import parquet

import rapidsrec
from bench.harness import Bench, Row
from rapidsrec.data.generate import generate_course
from rapidsrec.metrics import best_threshold, classification
from rapidsrec.pipeline import METRICS, SCORES
from rapidsrec.pipeline.evaluate import read_flags
from rapidsrec.progress import GIB
from rapidsrec.stack.calibration import estimate_share, probabilities

F1_TARGETS = {
    "course": {"classic": 0.9743, "fast": 0.9758, "default": 0.9772},
    "citeulike-t": {"classic": 0.9250, "fast": 0.9280, "default": 0.9340},
}
# On `course`: seconds on an H100; GiB, and the speed-up over `classic`, on a CPU.
COST_TARGETS = {"classic": (30, 8, None), "fast": (5, 6, 15), "default": (15, 6, 3)}

# A process inherits its parent's peak memory, so a small one in between starts the job.
_STARTER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def _run(bench: Bench, folder: Path, recipe: str) -> tuple[float, float]:
    """Seconds from start to exit, and the process's peak resident GiB."""
    out = bench.out(folder, recipe)
    shutil.rmtree(out, ignore_errors=True)
    job = ["-m", "rapidsrec", "run", folder, "--out", out, "--recipe", recipe, "--share", 0.5]
    job += ["--device", bench.backend.name, "--quiet"]
    command = list(map(str, [sys.executable, "-c", _STARTER, sys.executable, *job]))
    seconds, kibibytes = bench.timed(lambda: int(subprocess.check_output(command)))
    return seconds, kibibytes * 1024 / GIB


def _automatic_cut(title: str, out: Path, labels_path: Path, limit: float) -> Iterator[Row]:
    """Scores do not depend on the other candidates, so a thinned file's are a subset of these."""
    labels = read_flags(labels_path, "label")
    scores = parquet.read_table(out / SCORES)["score"].to_numpy()
    draws = np.random.default_rng(0).random(len(labels))
    for name, kept, most in (
        ("all rows", draws < 1, limit),
        ("10% of true rows", ~labels | (draws < 0.1), 0.01),
        ("25% of false rows", labels | (draws < 0.25), 0.01),
    ):
        truth, found = labels[kept], scores[kept]
        chances = probabilities(found, estimate_share(found[found < 1]))
        best, automatic = (
            classification(truth, found >= best_threshold(guide, found))["f1"]
            for guide in (truth, chances)
        )
        yield Row(f"{title}: F1 lost by the automatic cut, {name}", best - automatic, at_most=most)


def _one_set(bench: Bench, folder: Path) -> Iterator[Row]:
    is_course, on_gpu, seconds = folder.name == "course", bench.backend.on_gpu, {}
    for recipe, targets in COST_TARGETS.items():
        gpu_seconds, host_limit, speed_up = targets if is_course else (None, None, None)
        if on_gpu:
            _run(bench, folder, recipe)  # Triton compiles for each width of content
        seconds[recipe], host = _run(bench, folder, recipe)
        title, out = f"{folder.name}, {recipe}", bench.out(folder, recipe)
        *stages, total = json.loads((out / METRICS).read_text())["stages"]
        yield Row(f"{title}: seconds", seconds[recipe], at_most=bench.on_gpu(gpu_seconds))
        for stage in stages:
            yield Row(f"{title}:   {stage['name']}, seconds", stage["seconds"])
        if recipe != "classic":
            ratio = seconds["classic"] / seconds[recipe]
            yield Row(f"{title}: speed-up over classic", ratio, bench.on_cpu(speed_up))
        yield Row(f"{title}: peak host GiB", host, at_most=bench.on_cpu(host_limit))
        if on_gpu:
            yield Row(f"{title}: peak GPU GiB", total["peak_gpu_bytes"] / GIB, at_most=16)
        if (labels := bench.labels(folder)).is_file():
            judged, floor = rapidsrec.evaluate(out, labels), F1_TARGETS.get(folder.name, {})
            yield Row(f"{title}: F1 at the top 50%", judged["f1"], floor.get(recipe))
            yield Row(f"{title}: AUC on new pairs", judged["auc_new"])
            if recipe != "classic":
                yield from _automatic_cut(title, out, labels, 0.0005 if is_course else 0.01)


def job(bench: Bench) -> Iterator[Row]:
    small = bench.scratch / "small"
    generate_course(small, users=50, items=200, reads=1000)
    for recipe in COST_TARGETS:
        _run(bench, small, recipe)  # compiles the kernels
        yield Row(f"50 users and 200 items, {recipe}: seconds", _run(bench, small, recipe)[0])
    for folder in bench.sets():
        yield from _one_set(bench, folder) if folder.is_dir() else [Row(folder.name, None)]
