"""Link prediction and recommendation on user-item graphs with side information.

Start with `fit`, which gives a `Model`. Every command of the command line is also a function here.
"""

import importlib
from typing import TYPE_CHECKING

from rapidsrec._version import __version__
from rapidsrec.errors import RapidsrecError

if TYPE_CHECKING:  # for editors and type checkers; at run time, each is imported on first use
    from rapidsrec.api.ablate import ablate
    from rapidsrec.api.answers import explain, recommend, score, similar
    from rapidsrec.api.doctor import doctor
    from rapidsrec.api.embed import embed
    from rapidsrec.api.evaluate import evaluate
    from rapidsrec.api.fit import fit
    from rapidsrec.api.model import Model, load
    from rapidsrec.api.profile import profile
    from rapidsrec.api.run import run
    from rapidsrec.api.serve import serve
    from rapidsrec.api.submissions import blend, decide
    from rapidsrec.api.update import update
    from rapidsrec.api.warm_up import warm_up

__all__ = [
    "Model",
    "RapidsrecError",
    "__version__",
    "ablate",
    "blend",
    "decide",
    "doctor",
    "embed",
    "evaluate",
    "explain",
    "fit",
    "load",
    "profile",
    "recommend",
    "run",
    "score",
    "serve",
    "similar",
    "update",
    "warm_up",
]

# The module of `rapidsrec.api` that holds a name, where that is not the name itself.
_MODULES = {
    **dict.fromkeys(("Model", "load"), "model"),
    **dict.fromkeys(("explain", "recommend", "score", "similar"), "answers"),
    **dict.fromkeys(("blend", "decide"), "submissions"),
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'rapidsrec' has no attribute {name!r}")
        return getattr(importlib.import_module(f"rapidsrec.api.{_MODULES.get(name, name)}"), name)
