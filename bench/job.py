"""The whole `classic` job through the command line, with an empty stage cache."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import rapidsrec
from bench.harness import Bench, Row
from rapidsrec.data.generate import generate_course
from rapidsrec.pipeline import METRICS
from rapidsrec.progress import GIB

F1_TARGETS = {"course": 0.9743, "citeulike-t": 0.9250}


def _run(bench: Bench, folder: Path) -> tuple[float, float, Path]:
    """Seconds from start to exit, the process's peak resident GiB, and its output folder."""
    out = Path(tempfile.mkdtemp(dir=bench.scratch))
    # A process inherits its parent's peak, so a small one in between starts the job and reports.
    starter = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    job = [
        "-m",
        "rapidsrec",
        "run",
        folder,
        "--out",
        out,
        "--device",
        bench.backend.name,
        "--quiet",
    ]
    command = list(map(str, [sys.executable, "-c", starter, sys.executable, *job]))
    seconds, kibibytes = bench.timed(lambda: int(subprocess.check_output(command)))
    return seconds, kibibytes * 1024 / GIB, out


def job(bench: Bench) -> Iterator[Row]:
    small = bench.scratch / "small"
    generate_course(small, users=50, items=200, reads=1000)
    _run(bench, small)  # compiles the kernels
    yield Row("job, 50 users and 200 items: seconds", _run(bench, small)[0])
    for name in dict.fromkeys([bench.subject.name, *F1_TARGETS]):
        folder, is_course = bench.data / name, name == "course"
        if not folder.is_dir():
            yield Row(f"job, {name}", None)
            continue
        if bench.backend.on_gpu:
            _run(bench, folder)  # Triton compiles for each width of content
        seconds, host, out = _run(bench, folder)
        stages = json.loads((out / METRICS).read_text())["stages"]
        yield Row(f"job, {name}: seconds", seconds, at_most=bench.on_gpu(30) if is_course else None)
        yield Row(
            f"job, {name}: peak host GiB", host, at_most=bench.on_cpu(8) if is_course else None
        )
        if bench.backend.on_gpu:
            yield Row(f"job, {name}: peak GPU GiB", stages[-1]["peak_gpu_bytes"] / GIB, at_most=16)
        for stage in stages[:-1]:
            yield Row(f"job, {name}:   {stage['name']}, seconds", stage["seconds"])
        if (labels := bench.data / f"{name}.labels.txt").is_file():
            judged = rapidsrec.evaluate(out, labels)
            yield Row(f"job, {name}: F1 at the top 50%", judged["f1"], F1_TARGETS.get(name))
            yield Row(f"job, {name}: AUC on new pairs", judged["auc_new"])
