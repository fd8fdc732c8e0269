"""The estimate of memory that refuses a job, beside the peak that the job then reaches."""

import json
import subprocess
import sys
from typing import Any

from bench.harness import Bench
from bench.results import Results, Row
from rapidsrec.io.course import CITATIONS, TRAIN
from rapidsrec.ops.memory import GIB

MOST_OFF = 1.5
SHAPES: dict[str, dict[str, Any]] = {
    "small": {"users": 1000, "items": 2000, "reads": 20_000},
    "many users": {"users": 30_000, "items": 1000, "reads": 200_000},
    "many items": {"users": 2000, "items": 40_000, "reads": 100_000},
    "long histories": {"users": 3000, "items": 4000, "reads": 900_000},
    "square": {"users": 12_000, "items": 12_000, "reads": 150_000},
}
# Less training, in the same memory.
BRIEF = ["--set=stacker.trees=20", "--set=ranking.trees=20"]
BRIEF_DEFAULT = [
    *("--set=features.lightgcn.variants.steps=2", "--set=features.lightgcn.variants.min_epochs=0"),
    *("--set=features.contexts.window=1", "--set=stacker.network_steps=50"),
]

# Runs a command, and prints its estimate and how far its memory then grew.
_MEASURE = """
import json, re, sys, psutil
from rapidsrec.ops import memory
seen, require = [], memory.require
def watched(needs, free, place):
    seen[:] = needs, psutil.Process().memory_info().rss
    require(needs, free, place)
memory.require = watched
from rapidsrec.cli import main
assert main(sys.argv[1:]) == 0
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
print(json.dumps([seen[0], peak - seen[1]]))
"""


def measure(*words: object) -> tuple[dict[str, int], int]:
    command = [sys.executable, "-c", _MEASURE, *map(str, words), "--quiet", "--device=cpu"]
    return json.loads(subprocess.check_output(command))


def _fit(bench: Bench) -> list[object]:
    return ["fit", "--model", bench.scratch / "model", "--no-cache", *BRIEF]


def jobs(bench: Bench, name: str) -> dict[str, list[object]]:
    folder = bench.generated(name, **SHAPES[name])
    fit, edges = _fit(bench), folder / CITATIONS
    return {
        "fit fast, no side files": [*fit, "--interactions", folder / TRAIN, "--recipe=fast"],
        "fit default": [*fit, folder, *BRIEF_DEFAULT],
        "embed": ["embed", edges, "--out", bench.scratch / "v.npz", "--epochs=1", "--window=1"],
    }


def memory(bench: Bench) -> Results:
    """On the host."""
    every = {f"{name}, {job}": w for name in SHAPES for job, w in jobs(bench, name).items()}
    if (real := bench.data / "citeulike-t").is_dir():  # which has wide content
        every["citeulike-t, fit fast"] = [*_fit(bench), real, "--recipe=fast"]
    for title, words in every.items():
        needs, grown = measure(*words)
        ratio = sum(needs.values()) / grown
        yield Row(f"{title}: GiB more at the peak", grown / GIB)
        yield Row(f"{title}: estimate over that", ratio, 1 / MOST_OFF, MOST_OFF)
