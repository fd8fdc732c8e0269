"""What each family of `default` adds, and the alternatives that a recipe can choose."""

from typing import Any

import rapidsrec
from bench.harness import Bench
from bench.results import Results, Row

_BASE = """
validation = { positives = 1 }
content = { topics = 256 }
stacker = { learning_rate = 0.1 }
features = { degrees = {} }
"""
_LIGHTGCN = {
    "dim": 64,
    "layers": 3,
    "steps": 60,
    "learning_rate": 0.08,
    "degree_features": False,
    "content_weight": 4.0,
}
_ENCODER = {"steps": 60, "min_epochs": 0, "batch": 32_768}


def _lightgcn(**changes: object) -> dict[str, Any]:
    return {"features.lightgcn.variants": [_LIGHTGCN | changes]}


def _encoder(**changes: object) -> dict[str, Any]:
    return {f"features.encoder.{key}": value for key, value in (_ENCODER | changes).items()}


# Each replaces the first stage of `_BASE`, or changes `fast`.
FIRST_STAGES = {
    "degrees alone": {},
    "LightGCN, BPR loss": _lightgcn(),
    "LightGCN, BCE loss": _lightgcn(loss="bce"),
    "LightGCN, hinge loss": _lightgcn(loss="hinge"),
    "LightGCN, normalised": _lightgcn(normalise=True, learning_rate=0.02),
    "GraphSAGE, full graph": _encoder(),
    "GraphSAGE, 5 uniform neighbours": _encoder(fanout=5),
    "GraphSAGE, 5 biased neighbours": _encoder(fanout=5, biased=True),
    "HGT, full graph": _encoder(kind="hgt", layers=1),
    "HGT, 5 uniform neighbours": _encoder(kind="hgt", layers=1, fanout=5),
}
STACKERS: dict[str, dict[str, Any]] = {
    "fast": {},
    "fast, LightGBM": {"stacker.library": "lightgbm"},
    "fast, ranking objective": {"stacker.objective": "ranking"},
    "fast, quota per user": {"decision.rule": "quota"},
}


def families(bench: Bench) -> Results:
    """On validation pairs of one split. It reuses the stage cache of the part `job`."""
    for folder in filter(lambda folder: folder.is_dir(), bench.sets()):
        out = bench.out(folder, "default")
        for row in rapidsrec.ablate(
            folder, out, studies=["ladder"], seed=202, quiet=True, **bench.where
        )[1:]:
            yield Row(f"{folder.name}, {row['variant']}: validation F1", row["f1"])


def alternatives(bench: Bench) -> Results:
    folder = bench.data / "citeulike-t" if (bench.data / "citeulike-t").is_dir() else bench.subject
    (base := bench.scratch / "base.toml").write_text(_BASE)
    for name, changes in (FIRST_STAGES | STACKERS).items():
        recipe, out = "fast" if name in STACKERS else base, bench.out(folder, "alternative")
        settings = {"decision.rule": "share"} | changes
        metrics = rapidsrec.run(
            folder, out, recipe=recipe, settings=settings, quiet=True, **bench.where
        )
        measured = (
            rapidsrec.evaluate(out, bench.labels(folder)) if bench.labels(folder).is_file() else {}
        )
        yield Row(f"{folder.name}, {name}: F1 at the top 50%", measured.get("f1"))
        yield Row(f"{folder.name}, {name}: AUC", measured.get("auc_new"))
        yield Row(
            f"{folder.name}, {name}: seconds, less what was cached",
            metrics["stages"][-1]["seconds"],
        )
