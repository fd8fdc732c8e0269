"""Compile the kernels before any real job, by running each kind of job on a small graph."""

import tempfile
from pathlib import Path
from typing import Any

from rapidsrec.data.course import CANDIDATES, CITATIONS
from rapidsrec.data.generate import generate_course
from rapidsrec.pipeline.embed import embed
from rapidsrec.pipeline.fit import fit
from rapidsrec.pipeline.run import run
from rapidsrec.runtime import open_stages

# Less training, at the recipes' own widths. A kernel is compiled for a width, not for a length.
_TREES = {"stacker.trees": 3}
_FEW_STEPS = {"steps": 1, "min_epochs": 0, "batch": 256}
_FEW_WALKS: dict[str, Any] = {"walks": 1, "length": 3, "epochs": 1}


def _under(table: str, changes: dict[str, int]) -> dict[str, int]:
    return {f"features.{table}.{name}": value for name, value in changes.items()}


_LIGHTGCN = _under("lightgcn.variants", _FEW_STEPS)
# Few folds, but large enough to be calibrated.
_BY_PAIR = _TREES | {"validation.positives": 1, "validation.share": 0.3}
BRIEF: dict[str, dict[str, Any]] = {
    "default": _BY_PAIR | _LIGHTGCN | _under("contexts", _FEW_WALKS),
    "fast": _BY_PAIR | {"features.diffusion.method": "sampled"},  # as on a large graph
    "classic": _TREES | _LIGHTGCN | _under("bpr", _FEW_STEPS) | _under("walks.blocks", _FEW_WALKS),
}


def warm_up(*, device: str = "auto", engine: str = "auto", quiet: bool = False) -> None:
    """Compile what `run`, `fit`, `recommend` and `embed` need, and keep it on disk."""
    stages = open_stages(device, engine, quiet)
    where: dict[str, Any] = {"device": stages.backend.name, "engine": engine, "quiet": True}
    with tempfile.TemporaryDirectory() as scratch:
        generate_course(folder := Path(scratch, "course"), users=120, items=400, reads=4000)
        for recipe, settings in BRIEF.items():
            stages.say(f"compiling for the recipe {recipe}")
            run(folder, Path(scratch, recipe), recipe=recipe, settings=settings, **where)
        stages.say("compiling for fit, recommend and embed")
        model = fit(folder, settings=BRIEF["default"] | {"ranking.trees": 3}, **where)
        model.recommend([*model.users[:8], "a stranger"])
        model.score(folder / CANDIDATES)
        embed(folder / CITATIONS, p=2.0, q=0.5, **_FEW_WALKS, **where)
