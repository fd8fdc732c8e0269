"""Tasks on a Dask cluster. Inputs and results travel over the network, never through a disk."""

import dataclasses
import logging
import os
import pickle
import uuid
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import dask
import distributed

from rapidsrec.errors import DeviceError, RapidsrecError
from rapidsrec.ops.backend import Backend, Rebuildable
from rapidsrec.runtime import trace
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.cache import code_digest
from rapidsrec.runtime.context import Context, Pending, open_context
from rapidsrec.runtime.tls import Security
from rapidsrec_kernels.cpu.launch import THREADS

WAIT_SECONDS = 120


@dataclass(frozen=True, eq=False)
class _Parcel(Rebuildable):
    """Unpacked once on each worker, onto that worker's own device."""

    packed: bytes

    @cached_property
    def contents(self) -> Any:
        return pickle.loads(self.packed)


def _pack(value: object) -> bytes:
    return pickle.dumps(value, protocol=4)  # a later protocol keeps arrays read-only


def _pooling(backend: Backend) -> AbstractContextManager[object]:
    """A dask-cuda worker imports cuDF, which moves CuPy onto RMM with no pool. Undo that for us."""
    if not backend.on_gpu:
        return nullcontext()
    return backend.xp.cuda.using_allocator(backend.xp.get_default_memory_pool().malloc)


def _work(
    setup: tuple[str, str, str, int], function: Callable[..., Bundle], *parcels: _Parcel
) -> bytes:
    code, device, engine, seed = setup
    if code != code_digest():
        raise RapidsrecError("a worker has another version of rapidsrec; install this one there")
    context = replace(open_context(device, engine, quiet=True), seed=seed)
    with trace.recording() as events, _pooling(context.backend):
        result = function(*(parcel.contents for parcel in parcels), context)
    return _pack((result, list(context.progress.records.values()), events))


class Cluster:
    """Inputs are tasks too, so the scheduler can replay whatever a lost worker held."""

    def __init__(self, client: distributed.Client) -> None:
        self.client, self.size = client, len(client.nthreads())
        self._shared: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()

    def _submit(self, name: str, *call: Any) -> distributed.Future:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(*call, key=f"{name}-{uuid.uuid4().hex}")

    def _parcel(self, value: Any) -> Any:
        """A graph or a model is sent once, however many tasks use it."""
        if not dataclasses.is_dataclass(value):
            return _Parcel(_pack(value))
        if value not in self._shared:
            self._shared[value] = self._submit("input", _Parcel, _pack(value))
        return self._shared[value]

    def start(
        self, context: Context, name: str, function: Callable[..., Bundle], *arguments: Any
    ) -> Pending:
        setup = code_digest(), context.backend.name, context.engine.name, context.seed
        futures = [self._submit(name, _work, setup, function, *map(self._parcel, arguments))]

        def finish() -> Bundle:
            try:
                result, records, events = pickle.loads(futures.pop().result())
            except distributed.KilledWorker:
                cause = "they may be out of memory. Use fewer workers"
                raise RapidsrecError(f"several workers died on the task {name}: {cause}") from None
            except distributed.client.FutureCancelledError as error:
                raise RapidsrecError(f"the cluster dropped the task {name}: {error}") from None
            context.progress.merge(records)
            trace.add_events(*events)
            return result

        return finish


def _local_cluster(backend: Backend, workers: int) -> Any:
    """On loopback, behind throwaway TLS keys, so that no other user of the machine can join."""
    threads = str(max(THREADS // workers, 1))
    limits = dict.fromkeys(
        ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), threads
    )
    options: dict[str, Any] = {
        "n_workers": workers,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "security": Security.temporary(),
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        "memory_limit": 0,
        "silence_logs": logging.ERROR,
    }
    with dask.config.set({"distributed.nanny.pre-spawn-environ": limits}):
        if not backend.on_gpu:
            return distributed.LocalCluster(**options)
        if workers > (gpus := backend.xp.cuda.runtime.getDeviceCount()):
            raise DeviceError(f"{workers} workers need a GPU each, and there are {gpus}")
        from dask_cuda import LocalCUDACluster

        return LocalCUDACluster(device_memory_limit=None, **options)


@contextmanager
def _keeping_environment() -> Iterator[None]:
    """Whenever Dask starts a worker, it puts that worker's settings into our own environment."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before:
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def open_cluster(context: Context, workers: int | None, scheduler: str | None) -> Iterator[Cluster]:
    """Start `workers` here, or join `scheduler` with the TLS settings of Dask's configuration."""
    with _keeping_environment(), ExitStack() as stack:
        with context.stage("cluster start", 0, ""), _keeping_environment():
            local = workers and stack.enter_context(_local_cluster(context.backend, workers))
            try:
                client = distributed.Client(local or scheduler, set_as_default=False)
                stack.enter_context(client).wait_for_workers(workers or 1, WAIT_SECONDS)
            except (OSError, RuntimeError, TypeError, ValueError) as error:
                cause = f"{error} ({error.__cause__})" if error.__cause__ else error
                which = f"the cluster at {scheduler}" if scheduler else "the local workers"
                raise RapidsrecError(f"cannot use {which}: {cause}") from None
        cluster = Cluster(client)
        context.log(f"cluster: {cluster.size} workers at {client.scheduler.address}")
        yield cluster
