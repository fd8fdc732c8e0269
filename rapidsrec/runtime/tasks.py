"""Work whose result may come from the stage cache, from this process, or from a worker."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from rapidsrec.errors import SettingError, check_range, needs_extra
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.cache import StageCache
from rapidsrec.runtime.context import Context, Pending

MAX_WORKERS = 256


def load_cached(context: Context, name: str, key: object) -> Bundle | None:
    """`key` holds all that the result depends on besides the data. None is never cached."""
    return context.cache.load(name, key) if context.cache and key is not None else None


def _stored(context: Context, name: str, key: object, result: Bundle) -> Bundle:
    if context.cache and key is not None:
        context.cache.store(name, key, result)
    return result


def cached(context: Context, name: str, key: object, compute: Callable[[], Bundle]) -> Bundle:
    """The cached result, or else that of `compute`, which runs in this process."""
    found = load_cached(context, name, key)
    return _stored(context, name, key, compute()) if found is None else found


def start_task(
    context: Context, name: str, key: object, function: Callable[..., Bundle], *arguments: Any
) -> Pending:
    """Begin `function(*arguments, context)`: at once on a worker, or else when first waited for."""
    if (found := load_cached(context, name, key)) is not None:
        return lambda: found
    remote = context.workers and context.workers.start(context, name, function, *arguments)
    subjects = context.progress.subjects

    @cache
    def result() -> Bundle:
        with context.progress.about(*subjects, instead=True):
            computed = remote() if remote else function(*arguments, context)
            return _stored(context, name, key, computed)

    return result


@contextmanager
def with_workers(context: Context, workers: int | None, scheduler: str | None) -> Iterator[Context]:
    """With neither `workers` nor `scheduler`, no cluster starts and Dask is not imported."""
    if workers is None and scheduler is None:
        yield context
        return
    if workers is not None:
        check_range("workers", workers, 1, MAX_WORKERS)
        if scheduler is not None:
            raise SettingError("give only one of workers and scheduler")
    with ExitStack() as stack:
        with needs_extra("a cluster", "rapids" if context.backend.on_gpu else "dask"):
            from rapidsrec.runtime.workers import open_cluster

            cluster = stack.enter_context(open_cluster(context, workers, scheduler))
        yield replace(context, workers=cluster)


@contextmanager
def with_cache(context: Context, folder: Path, data_digest: str) -> Iterator[Context]:
    stage_cache = StageCache(folder, data_digest, context.engine, context.progress)
    try:
        yield replace(context, cache=stage_cache)
    finally:
        stage_cache.finish()
