"""Compile the kernels before any real job, by running each kind of job on a small graph."""

import tempfile
from pathlib import Path
from typing import Any

from rapidsrec.api.embed import embed
from rapidsrec.api.fit import fit
from rapidsrec.api.keywords import Device, EngineName, public
from rapidsrec.api.run import run
from rapidsrec.competition.generate import generate_course
from rapidsrec.io.course import CANDIDATES, CITATIONS
from rapidsrec.runtime.context import open_context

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


@public
def warm_up(*, device: Device = "auto", engine: EngineName = "auto", quiet: bool = False) -> None:
    """Compile the kernels now and keep them on disk, so that the first real job need not.

    Args:
        device: "cpu", "cuda", or "auto" for a GPU if one is usable.
        engine: "builtin", "rapids", or "auto" for RAPIDS if it is usable.
        quiet: Show no progress.

    Example:
        >>> rapidsrec.warm_up(quiet=True)
    """
    context = open_context(device, engine, quiet)
    where: dict[str, Any] = {"device": context.backend.name, "engine": engine, "quiet": True}
    with tempfile.TemporaryDirectory() as scratch:
        generate_course(folder := Path(scratch, "course"), users=120, items=400, reads=4000)
        for recipe, settings in BRIEF.items():
            context.log(f"compiling for the recipe {recipe}")
            run(folder, Path(scratch, recipe), recipe=recipe, settings=settings, **where)
        context.log("compiling for fit, recommend and embed")
        model = fit(folder, settings=BRIEF["default"] | {"ranking.trees": 3}, **where)
        model.recommend([*model.users[:8], "a stranger"])
        model.score(folder / CANDIDATES)
        model.save(Path(scratch, "model"))
        embed(folder / CITATIONS, p=2.0, q=0.5, **_FEW_WALKS, **where)
