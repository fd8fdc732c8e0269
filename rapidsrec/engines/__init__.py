"""Engines: the libraries that read and write tables, sample the graph and fit small estimators."""

from rapidsrec.backend import Backend
from rapidsrec.engines.builtin import Engine
from rapidsrec.engines.rapids import RapidsEngine, why_no_rapids
from rapidsrec.errors import DeviceError
from rapidsrec.settings import check_known


def choose_engine(name: str, backend: Backend) -> tuple[Engine, str]:
    """The engine for "auto", "builtin" or "rapids", and a line that says what was chosen."""
    check_known("engine", [name], ("auto", "builtin", "rapids"))
    if name == "builtin" or (name == "auto" and not backend.on_gpu):
        return Engine(backend), "builtin"
    obstacle = why_no_rapids() if backend.on_gpu else "it needs a GPU, and the device is cpu"
    if obstacle is None:
        return RapidsEngine(backend), "rapids"
    if name == "rapids":
        raise DeviceError(f"cannot use the rapids engine: {obstacle}")
    return Engine(backend), f"builtin, because {obstacle}"
