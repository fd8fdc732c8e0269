"""Ten times the course's size, awkward shapes, and what sampled paths cost in accuracy."""

import shutil
from typing import Any

import rapidsrec
from bench.harness import Bench
from bench.results import Results, Row

# Shorter stages than this at the course's size are mostly noise.
CHECKED_SECONDS = 0.25
SHAPES: dict[str, dict[str, Any]] = {
    "one hub linked to half the graph": {"hub": True},
    "200,000 users and 500 items": {"users": 200_000, "items": 500},
}


def scale(bench: Bench) -> Results:
    folders = [bench.like_course(f"times-{times}", scale=times) for times in (1, 10)]
    for recipe in ("fast", "default"):
        bench.run(
            bench.generated("tiny", users=50, items=200, reads=1000),
            recipe,
            "--set=features.diffusion.method=sampled",
        )
        small, large = (bench.run(folder, recipe, "--no-cache") for folder in folders)
        yield Row(f"{recipe}: seconds at the course's size", small.seconds)
        yield Row(f"{recipe}: seconds at ten times", large.seconds)
        yield Row(f"{recipe}: ratio", large.seconds / small.seconds, at_most=15)
        yield Row(f"{recipe}: peak host GiB at ten times", large.peak_gib, at_most=20)
        for name, stage in small.stages.items():
            if stage["seconds"] >= CHECKED_SECONDS and name in large.stages.keys() - {"total"}:
                yield Row(
                    f"{recipe}:   {name}, ratio to {stage['seconds']:.2f} s",
                    large.stages[name]["seconds"] / stage["seconds"],
                    at_most=15 if recipe == "default" else None,
                )
    shutil.rmtree(folders[1])


def shapes(bench: Bench) -> Results:
    for number, (name, shape) in enumerate(SHAPES.items()):
        done = bench.run(bench.like_course(f"shape-{number}", **shape), "fast", "--no-cache")
        yield Row(f"fast, {name}: seconds", done.seconds)
        yield Row(f"fast, {name}: peak host GiB", done.peak_gib)
    for folder in filter(lambda folder: bench.labels(folder).is_file(), bench.sets()):
        done = bench.run(folder, "fast", "--no-cache", "--set=features.diffusion.method=sampled")
        yield Row(
            f"{folder.name}, fast with sampled paths: F1",
            rapidsrec.evaluate(done.out, bench.labels(folder))["f1"],
        )
