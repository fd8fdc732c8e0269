"""Whole jobs: each recipe, start-up and compilation, and the cost of a cluster."""

import os
import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from pyarrow import parquet

import rapidsrec
from bench.harness import Bench, Job
from bench.results import SPEED_UP, Results, Row
from rapidsrec.competition import SCORES
from rapidsrec.competition.submission import read_flags
from rapidsrec.ops.backend import Backend
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.memory import GIB
from rapidsrec.ops.metrics import best_threshold, classification
from rapidsrec.ops.pushes import SampledProducts
from rapidsrec.ranking.calibration import estimate_share, probabilities
from rapidsrec.recipes.recipe import load_recipe

F1_TARGETS = {
    "course": {"classic": 0.9743, "fast": 0.9758, "default": 0.9778},
    "citeulike-t": {"classic": 0.9250, "fast": 0.9280, "default": 0.9400},
}
# On `course`: seconds on an H100; GiB, and the speed-up over `classic`, on a CPU.
COST_TARGETS = {"classic": (20, 8, None), "fast": (4, 6, 15), "default": (10, 6, 3)}


def _automatic_cut(title: str, out: Path, labels: np.ndarray, limit: float) -> Results:
    """Scores do not depend on the other candidates, so a thinned file's are a subset of these."""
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


def _classic_by_peers(bench: Bench) -> float | None:
    """Seconds for its walks, skip-gram and LightGCN, scaled from the peers' rates in this run."""
    features, rates, graph = (
        load_recipe("classic").tables()["features"],
        bench.peer_rates,
        bench.dataset.graph,
    )
    try:
        seconds = (
            sum(
                v["steps"] * v["dim"] * v["layers"] / (512 * 2)
                for v in features["lightgcn"]["variants"]
            )
            / rates["LightGCN"]
        )
        for block in features["walks"]["blocks"]:
            tokens = graph.node_count * block["walks"] * block["length"]
            seconds += (
                tokens / rates["walks (weighted, p=2)" if block["weighted"] else "walks (uniform)"]
            )
            seconds += tokens * block["epochs"] / rates[f"skip-gram, {block['dim']} dimensions"]
    except KeyError:
        return None
    return seconds


def _one_set(bench: Bench, folder: Path) -> Results:
    is_course, on_gpu, jobs = folder.name == "course", bench.backend.on_gpu, dict[str, Job]()
    for recipe, targets in COST_TARGETS.items():
        gpu_seconds, host_limit, speed_up = targets if is_course else (None, None, None)
        if on_gpu:
            bench.run(folder, recipe)  # compiles what only this size of graph needs
        jobs[recipe] = done = bench.run(folder, recipe)
        title = f"{folder.name}, {recipe}"
        yield Row(f"{title}: seconds", done.seconds, at_most=bench.on_gpu(gpu_seconds))
        yield from (
            Row(f"{title}:   {name}, seconds", s["seconds"]) for name, s in done.stages.items()
        )
        if recipe != "classic":
            yield Row(
                f"{title}: times as fast as classic",
                jobs["classic"].seconds / done.seconds,
                bench.on_cpu(speed_up),
            )
        elif folder == bench.subject:
            yield Row(
                f"{title}, the peers' stages, scaled: seconds", theirs := _classic_by_peers(bench)
            )
            yield Row(title + SPEED_UP, theirs and theirs / done.seconds, bench.on_cpu(8))
        if recipe == "default":
            yield Row(
                f"{title}: share of the time in the report",
                done.stages["report"]["seconds"] / done.seconds,
                at_most=0.05,
            )
        yield Row(f"{title}: peak host GiB", done.peak_gib, at_most=bench.on_cpu(host_limit))
        if on_gpu:
            yield Row(
                f"{title}: peak GPU GiB", done.stages["total"]["peak_gpu_bytes"] / GIB, at_most=8
            )
        if (labels := bench.labels(folder)).is_file():
            measured, floor = rapidsrec.evaluate(done.out, labels), F1_TARGETS.get(folder.name, {})
            yield Row(f"{title}: F1 at the top 50%", measured["f1"], floor.get(recipe))
            yield Row(f"{title}: AUC on new pairs", measured["auc_new"])
            if recipe != "classic":
                truth = read_flags(labels, "label")
                yield from _automatic_cut(title, done.out, truth, 0.0005 if is_course else 0.01)


def _tiny(bench: Bench) -> Path:
    return bench.generated("tiny", users=50, items=200, reads=1000)


def job(bench: Bench) -> Results:
    for recipe in COST_TARGETS:
        bench.run(_tiny(bench), recipe)  # compiles the kernels
    for folder in bench.sets():
        yield from _one_set(bench, folder) if folder.is_dir() else [Row(folder.name, None)]


def _with_empty_caches(folder: Path) -> dict[str, str]:
    return os.environ | {f"{k}_CACHE_DIR": str(folder / k) for k in ("NUMBA", "TRITON", "CUPY")}


def launch_microseconds(backend: Backend) -> float:
    """The host's time to launch the body that has the most arguments, with nothing to do."""
    node = backend.xp.zeros(1, dtype=np.int32)
    loop = Csr.from_edges(node, node, (1, 1))
    products = SampledProducts([(loop, loop)], backend.xp.ones(1, dtype=np.int64))
    with mock.patch.object(backend.kernels, "launch", wraps=backend.kernels.launch) as launched:
        products.read(node, node)
    body, count, *arguments = launched.call_args.args
    arguments[7] = arguments[7][:0]  # no users
    return (
        1e6 * min(timeit.repeat(lambda: backend.launch(body, count, *arguments), number=100)) / 100
    )


def _gpu_startup(bench: Bench) -> Results:
    yield Row("a launch: the host's microseconds", launch_microseconds(bench.backend), at_most=50)
    env = _with_empty_caches(bench.scratch / "warm")
    words = "-m", "rapidsrec", "warm-up", "--quiet", *bench.where_options
    yield Row("warm-up: seconds", bench.command(*words, env=env)[0])
    first, second = (bench.run(bench.subject, "default", env=env).seconds for _ in range(2))
    yield Row("default, first run after warm-up: seconds more", first - second, at_most=10)


# The first step of each optimiser, in a process that has already imported PyTorch.
_FIRST_STEP = """
import sys, time, torch
model = torch.nn.Linear(8, 1)
model(torch.ones(8)).backward()
started = time.perf_counter()
if sys.argv[1] == "ours":
    from rapidsrec.embeddings.adam import Adam
    Adam(model, 0.1).step(0.01)
else:
    torch.optim.Adam(model.parameters(), 0.01, weight_decay=0.1, fused=True).step()
print(time.perf_counter() - started)
"""


def _optimisers() -> Results:
    for name in ("ours", "torch.optim.Adam"):
        command = [sys.executable, "-c", _FIRST_STEP, name]
        seconds = min(float(subprocess.check_output(command)) for _ in range(2))
        yield Row(f"fused Adam's first step, {name}: seconds", seconds)


def startup(bench: Bench) -> Results:
    """On a CPU, with 50 users and 200 items. The first run has empty kernel caches."""
    yield Row("--help: seconds", bench.command("-m", "rapidsrec", "--help")[0], at_most=0.3)
    yield from _optimisers()
    if bench.backend.on_gpu:
        yield from _gpu_startup(bench)
        return
    for recipe in ("fast", "default"):
        env = _with_empty_caches(bench.scratch / recipe)
        first, second = (bench.run(_tiny(bench), recipe, env=env) for _ in range(2))
        title = f"tiny graph, {recipe}"
        yield Row(f"{title}: first command, seconds", first.seconds)
        for name, stage in first.stages.items():
            if (
                name != "total"
                and (extra := stage["seconds"] - second.stages[name]["seconds"]) > 0.3
            ):
                yield Row(f"{title}:   compiling for {name}, seconds", extra)
        yield Row(f"{title}: second command, seconds", second.seconds)
        call = partial(
            rapidsrec.run,
            _tiny(bench),
            second.out,
            recipe=recipe,
            cache=False,
            quiet=True,
            **bench.where,
        )
        yield Row(f"{title}: second call of the API, seconds", bench.median_seconds(call, 1))


def cluster(bench: Bench) -> Results:
    """On a CPU the workers share the cores that one process has, so the difference is overhead."""
    workers = bench.backend.xp.cuda.runtime.getDeviceCount() if bench.backend.on_gpu else 2
    for recipe in ("fast", "default"):
        seconds = bench.run(bench.subject, recipe).seconds
        together = bench.run(bench.subject, recipe, "--workers", workers)
        yield Row(f"{recipe}, one process: seconds", seconds)
        yield Row(f"{recipe}, {workers} workers: seconds", together.seconds)
        yield Row(
            f"{recipe}, {workers} workers:   cluster start, seconds",
            together.stages["cluster start"]["seconds"],
        )
