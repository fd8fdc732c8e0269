"""The context of a job: its device, engine, seed, progress, stage cache and workers."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

from rapidsrec.engines import Engine, choose_engine
from rapidsrec.ops.arrays import Advance
from rapidsrec.ops.backend import Backend, choose_backend
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.cache import StageCache
from rapidsrec.runtime.progress import Progress
from rapidsrec.runtime.self_check import check_once
from rapidsrec.runtime.trace import is_recording

Pending = Callable[[], Bundle]  # waits for a task, and returns its result
_UNWATCHED: AbstractContextManager[Advance] = nullcontext(lambda units: None)


class Workers(Protocol):
    size: int

    def start(
        self, context: "Context", name: str, function: Callable[..., Bundle], *arguments: Any
    ) -> Pending: ...


@dataclass(frozen=True)
class Context:
    engine: Engine
    progress: Progress
    seed: int = 0
    cache: StageCache | None = None
    workers: Workers | None = None

    @property
    def backend(self) -> Backend:
        return self.engine.backend

    @property
    def worker_count(self) -> int:
        return self.workers.size if self.workers else 1

    def log(self, message: str) -> None:
        self.progress.log(message)

    def stage(
        self, name: str, work: int = 0, unit: str = "", *, ends_early: bool = False
    ) -> AbstractContextManager[Advance]:
        if not (self.progress.metered or self.backend.on_gpu or is_recording()):
            return _UNWATCHED
        return self.progress.stage(name, work, unit, ends_early=ends_early)


def open_context(device: str = "auto", engine: str = "auto", quiet: bool = False) -> Context:
    backend, on_device = choose_backend(device)
    chosen, on_engine = choose_engine(engine, backend)
    context = Context(chosen, Progress(backend, quiet=quiet))
    context.log(f"device: {on_device}\nengine: {on_engine}")
    check_once(chosen, context.log)
    return context


def silent_context(engine: Engine) -> Context:
    """For quick queries: it shows nothing, and does not watch time or memory."""
    return Context(engine, Progress(engine.backend, quiet=True, metered=False))
