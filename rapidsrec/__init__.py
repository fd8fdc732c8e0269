"""Link prediction on user-item graphs with side information, on a GPU or a CPU."""

import importlib
from typing import TYPE_CHECKING, Any

from rapidsrec.errors import RapidsrecError

if TYPE_CHECKING:
    from rapidsrec.pipeline.embed import embed
    from rapidsrec.pipeline.evaluate import evaluate
    from rapidsrec.pipeline.run import run

__version__ = "0.1.0"
__all__ = ["RapidsrecError", "embed", "evaluate", "run"]


def __getattr__(name: str) -> Any:
    """Import a command on first use, so that `--help` does not wait for PyTorch."""
    if name in __all__:
        return getattr(importlib.import_module(f"rapidsrec.pipeline.{name}"), name)
    raise AttributeError(f"module 'rapidsrec' has no attribute {name!r}")
