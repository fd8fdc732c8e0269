"""Where a command's work happens: the device, the engine, the stage cache and the workers."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rapidsrec.backend import choose_backend
from rapidsrec.bundle import Bundle
from rapidsrec.cache import StageCache
from rapidsrec.diagnostics.self_check import check_once
from rapidsrec.engines import choose_engine
from rapidsrec.errors import needs_extra
from rapidsrec.progress import Stages
from rapidsrec.settings import SettingError, check_range

if TYPE_CHECKING:
    from rapidsrec.workers import Cluster

MAX_WORKERS = 256

Pending = Callable[[], Bundle]


def open_stages(device: str, engine: str, quiet: bool) -> Stages:
    backend, on_device = choose_backend(device)
    chosen, on_engine = choose_engine(engine, backend)
    stages = Stages(backend, chosen, quiet=quiet)
    stages.say(f"device: {on_device}\nengine: {on_engine}")
    check_once(chosen, stages.say)
    return stages


@dataclass(frozen=True)
class Runtime:
    stages: Stages
    cache: StageCache
    cluster: "Cluster | None" = None

    @property
    def worker_count(self) -> int:
        return self.cluster.size if self.cluster else 1

    def start(
        self, name: str, depends_on: object, function: Callable[..., Bundle], *arguments: Any
    ) -> Pending:
        """Begin `function(*arguments, stages)`: at once on a cluster, or else when first asked.

        The result is cached under `depends_on`, unless that is None.
        """
        if depends_on is not None and (stored := self.cache.load(name, depends_on)) is not None:
            return lambda: stored
        finish = self.cluster.start(name, function, *arguments) if self.cluster else None
        subjects = self.stages.subjects

        @cache
        def result() -> Bundle:
            with self.stages.about(*subjects, instead=True):
                bundle = finish() if finish else function(*arguments, self.stages)
                if depends_on is not None:
                    self.cache.store(name, depends_on, bundle)
            return bundle

        return result


@contextmanager
def open_runtime(
    stages: Stages,
    cache_folder: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Runtime]:
    """With neither `workers` nor `scheduler`, no cluster starts and Dask is not imported."""
    stored = StageCache(None if cache_folder is None else Path(cache_folder), stages)
    if workers is not None:
        check_range("workers", workers, 1, MAX_WORKERS)
        if scheduler is not None:
            raise SettingError("give only one of workers and scheduler")
    with ExitStack() as stack:
        stack.callback(stored.finish)
        cluster = None
        if workers is not None or scheduler is not None:
            with needs_extra("a cluster", "rapids" if stages.backend.on_gpu else "dask"):
                from rapidsrec.workers import open_cluster

                cluster = stack.enter_context(open_cluster(stages, workers, scheduler))
        yield Runtime(stages, stored, cluster)
