"""Whole jobs: each recipe, start-up and compilation, and the cost of a cluster."""

import os
from functools import partial
from pathlib import Path

import numpy as np
from pyarrow import parquet

import rapidsrec
from bench.harness import Bench, Job
from bench.results import SPEED_UP, Results, Row
from rapidsrec.memory import GIB
from rapidsrec.metrics import best_threshold, classification
from rapidsrec.pipeline import SCORES
from rapidsrec.pipeline.submission import read_flags
from rapidsrec.recipes import load_recipe
from rapidsrec.stack.calibration import estimate_share, probabilities

F1_TARGETS = {
    "course": {"classic": 0.9743, "fast": 0.9758, "default": 0.9772},
    "citeulike-t": {"classic": 0.9250, "fast": 0.9280, "default": 0.9340},
}
# On `course`: seconds on an H100; GiB, and the speed-up over `classic`, on a CPU.
COST_TARGETS = {"classic": (30, 8, None), "fast": (5, 6, 15), "default": (15, 6, 3)}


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
        bench.course.graph,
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
            bench.run(folder, recipe)  # Triton compiles for each width of content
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
            judged, floor = rapidsrec.evaluate(done.out, labels), F1_TARGETS.get(folder.name, {})
            yield Row(f"{title}: F1 at the top 50%", judged["f1"], floor.get(recipe))
            yield Row(f"{title}: AUC on new pairs", judged["auc_new"])
            if recipe != "classic":
                truth = read_flags(labels, "label", bench.stages.engine)
                yield from _automatic_cut(title, done.out, truth, 0.0005 if is_course else 0.01)


def _tiny(bench: Bench) -> Path:
    return bench.generated("tiny", users=50, items=200, reads=1000)


def job(bench: Bench) -> Results:
    for recipe in COST_TARGETS:
        bench.run(_tiny(bench), recipe)  # compiles the kernels
    for folder in bench.sets():
        yield from _one_set(bench, folder) if folder.is_dir() else [Row(folder.name, None)]


def startup(bench: Bench) -> Results:
    """On 50 users and 200 items. The first run has empty kernel caches."""
    yield Row("--help: seconds", bench.command("-m", "rapidsrec", "--help")[0], at_most=0.3)
    for recipe in ("fast", "default"):
        caches = {
            f"{k}_CACHE_DIR": str(bench.scratch / recipe / k) for k in ("NUMBA", "TRITON", "CUPY")
        }
        first, second = (bench.run(_tiny(bench), recipe, env=os.environ | caches) for _ in range(2))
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
