"""Progress bars, and the seconds, throughput and peak memory of each stage."""

import logging
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import psutil
from tqdm import tqdm

from rapidsrec.engines.credits import crediting
from rapidsrec.ops.arrays import Advance
from rapidsrec.ops.backend import Backend
from rapidsrec.ops.memory import GIB
from rapidsrec.runtime import trace
from rapidsrec.runtime.messages import LOGGER, log

SAMPLE_SECONDS = 0.05


@dataclass
class StageRecord:
    """The totals of every run of one stage. Memory is sampled, so a brief peak can be missed."""

    name: str
    unit: str
    work: int = 0
    seconds: float = 0.0
    peak_host_bytes: int = 0
    peak_gpu_bytes: int = 0
    engine: str = ""  # the libraries that did the work

    def add(self, other: "StageRecord") -> None:
        self.work += other.work
        self.seconds += other.seconds
        self.peak_host_bytes = max(self.peak_host_bytes, other.peak_host_bytes)
        self.peak_gpu_bytes = max(self.peak_gpu_bytes, other.peak_gpu_bytes)
        self.engine = " + ".join(
            sorted({*self.engine.split(" + "), *other.engine.split(" + ")} - {""})
        )


class Progress:
    """Times stages, and shows bars and messages unless `quiet`. Stages do not nest.

    Unless `metered`, a stage is only a span of the trace, and costs next to nothing.
    """

    def __init__(self, backend: Backend, *, quiet: bool = False, metered: bool = True) -> None:
        self.backend, self.quiet, self.metered = backend, quiet, metered
        self.records: dict[str, StageRecord] = {}
        self.subjects: tuple[str, ...] = ()
        self._started = time.perf_counter()
        self._process = psutil.Process()
        self._gpu_bytes_before = backend.device_bytes_used()

    def log(self, message: str) -> None:
        log(message, quiet=self.quiet)

    @contextmanager
    def about(self, *subjects: str, instead: bool = False) -> Iterator[None]:
        """Say what the stages inside work on."""
        before = self.subjects
        self.subjects = subjects if instead else before + subjects
        try:
            yield
        finally:
            self.subjects = before

    def merge(self, records: Iterable[StageRecord]) -> None:
        for record in records:
            self.records.setdefault(record.name, StageRecord(record.name, record.unit)).add(record)
            if record.seconds >= 0.5:
                self.log(f"{self._label(record.name)}: {record.seconds:.1f} s")

    def _label(self, name: str) -> str:
        return f"{name} ({', '.join(self.subjects)})" if self.subjects else name

    @contextmanager
    def stage(
        self, name: str, work: int, unit: str, *, ends_early: bool = False
    ) -> Iterator[Advance]:
        """Time a stage of `work` units. Call what it yields with the units done since last."""
        if not self.metered:
            with trace.span(name):
                yield lambda units: None
            return
        record, label = StageRecord(name, unit), self._label(name)
        on_terminal = sys.stderr.isatty()
        bar = tqdm(
            desc=label,
            total=work,
            unit=f" {unit}",
            unit_scale=True,
            leave=False,
            disable=self.quiet or not LOGGER.isEnabledFor(logging.INFO),
            mininterval=0.2 if on_terminal else 10,
            delay=0 if on_terminal else 10,
        )
        started, done = time.perf_counter(), 0

        def advance(units: int) -> None:
            nonlocal done
            done += units
            bar.update(units)

        span = trace.span(name, about=", ".join(self.subjects))
        with bar, span, self._watch_memory(record), crediting() as libraries:
            yield advance
            self.backend.synchronize()
        self.backend.release_memory()
        record.work, record.seconds = done if ends_early else work, time.perf_counter() - started
        record.engine = " + ".join(libraries) or "rapidsrec"
        self.merge([record])

    @contextmanager
    def _watch_memory(self, record: StageRecord) -> Iterator[None]:
        finished = threading.Event()

        def sample() -> None:
            gpu_bytes = self.backend.device_bytes_used() - self._gpu_bytes_before
            record.peak_gpu_bytes = max(record.peak_gpu_bytes, gpu_bytes)
            host_bytes = self._process.memory_info().rss
            record.peak_host_bytes = max(record.peak_host_bytes, host_bytes)
            trace.count("memory", host_gib=host_bytes / GIB, gpu_gib=gpu_bytes / GIB)

        def watch() -> None:
            while not finished.wait(SAMPLE_SECONDS):
                sample()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
            sample()
        finally:
            finished.set()

    def total(self) -> StageRecord:
        records = self.records.values()
        return StageRecord(
            "total",
            "",
            seconds=time.perf_counter() - self._started,
            peak_host_bytes=max(record.peak_host_bytes for record in records),
            peak_gpu_bytes=max(record.peak_gpu_bytes for record in records),
        )

    def summary(self) -> list[dict[str, Any]]:
        return [asdict(record) for record in [*self.records.values(), self.total()]]

    def table(self) -> str:
        gpu = self.backend.on_gpu
        heads = f"{'stage':<22}{'seconds':>9}{'throughput':>22}{'host GiB':>10}{'  GPU GiB' * gpu}"
        lines = [f"{heads}  engine"]
        for record in [*self.records.values(), self.total()]:
            rate = f"{tqdm.format_sizeof(record.work / record.seconds)} {record.unit}/s"
            line = f"{record.name:<22}{record.seconds:>9.2f}{rate if record.unit else '':>22}"
            line += f"{record.peak_host_bytes / GIB:>10.2f}"
            line += f"{record.peak_gpu_bytes / GIB:>9.2f}" * gpu
            lines.append(f"{line}  {record.engine}".rstrip())
        return "\n".join(lines)
