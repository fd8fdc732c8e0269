"""Link prediction and recommendation on user-item graphs with side information."""

import importlib
from typing import TYPE_CHECKING, Any

from rapidsrec.errors import RapidsrecError

if TYPE_CHECKING:
    from rapidsrec.experiments.ablate import ablate as ablate
    from rapidsrec.experiments.submissions import blend as blend
    from rapidsrec.experiments.submissions import decide as decide
    from rapidsrec.pipeline.doctor import doctor as doctor
    from rapidsrec.pipeline.embed import embed as embed
    from rapidsrec.pipeline.evaluate import evaluate as evaluate
    from rapidsrec.pipeline.fit import fit as fit
    from rapidsrec.pipeline.run import run as run
    from rapidsrec.pipeline.serve import explain as explain
    from rapidsrec.pipeline.serve import load as load
    from rapidsrec.pipeline.serve import recommend as recommend
    from rapidsrec.pipeline.serve import score as score
    from rapidsrec.pipeline.warm_up import warm_up as warm_up
    from rapidsrec.serving.model import Model as Model
    from rapidsrec.trace import profile as profile

__version__ = "0.2.0"

_MODULES = {
    **{name: f"pipeline.{name}" for name in ("doctor", "embed", "evaluate", "fit", "run")},
    **dict.fromkeys(("explain", "load", "recommend", "score"), "pipeline.serve"),
    **dict.fromkeys(("blend", "decide"), "experiments.submissions"),
    "ablate": "experiments.ablate",
    "warm_up": "pipeline.warm_up",
    "Model": "serving.model",
    "profile": "trace",
}
__all__ = ["RapidsrecError"]
__all__ += _MODULES


def __getattr__(name: str) -> Any:
    """Import a command on first use, so that `--help` does not wait for PyTorch."""
    if name in _MODULES:
        return getattr(importlib.import_module(f"rapidsrec.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'rapidsrec' has no attribute {name!r}")
