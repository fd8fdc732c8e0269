"""Progress bars, and the seconds, throughput and peak memory of each stage."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import psutil
from tqdm import tqdm

from rapidsrec.backend import Backend

SAMPLE_SECONDS = 0.05
GIB = 1 << 30

Item = TypeVar("Item")


@dataclass
class StageRecord:
    """The totals of every run of one stage. Memory is sampled, so a brief peak can be missed."""

    name: str
    unit: str
    work: int = 0
    seconds: float = 0.0
    peak_host_bytes: int = 0
    peak_gpu_bytes: int = 0


class Stages:
    """Times stages, and reports to standard error unless `quiet`. Stages do not nest."""

    def __init__(self, backend: Backend, *, quiet: bool = False) -> None:
        self.backend, self.quiet = backend, quiet
        self.records: dict[str, StageRecord] = {}
        self._subjects: list[str] = []
        self._started = time.perf_counter()
        self._process = psutil.Process()
        self._gpu_bytes_before = backend.device_bytes_used()

    def say(self, message: str) -> None:
        if not self.quiet:
            tqdm.write(message, file=sys.stderr)

    @contextmanager
    def about(self, subject: str) -> Iterator[None]:
        """Say what the stages inside work on."""
        self._subjects.append(subject)
        try:
            yield
        finally:
            self._subjects.pop()

    def each(self, kind: str, items: Sequence[Item]) -> Iterator[Item]:
        """Iterate, labelling stages as in "block 2 of 7"."""
        for number, item in enumerate(items, 1):
            with self.about(f"{kind} {number} of {len(items)}"):
                yield item

    @contextmanager
    def stage(
        self, name: str, work: int, unit: str, *, ends_early: bool = False
    ) -> Iterator[Callable[[int], object]]:
        """Time a stage of `work` units. Call what it yields with the units done since last."""
        record = self.records.setdefault(name, StageRecord(name, unit))
        label = f"{name} ({', '.join(self._subjects)})" if self._subjects else name
        on_terminal = sys.stderr.isatty()
        bar = tqdm(
            desc=label,
            total=work,
            unit=f" {unit}",
            unit_scale=True,
            leave=False,
            disable=self.quiet,
            mininterval=0.2 if on_terminal else 10,
            delay=0 if on_terminal else 10,
        )
        started, done = time.perf_counter(), 0

        def advance(units: int) -> None:
            nonlocal done
            done += units
            bar.update(units)

        with bar, self._watch_memory(record):
            yield advance
            self.backend.synchronize()
        self.backend.release_memory()
        seconds = time.perf_counter() - started
        record.work += done if ends_early else work
        record.seconds += seconds
        if seconds >= 0.5:
            self.say(f"{label}: {seconds:.1f} s")

    @contextmanager
    def _watch_memory(self, record: StageRecord) -> Iterator[None]:
        finished = threading.Event()

        def sample() -> None:
            gpu_bytes = self.backend.device_bytes_used() - self._gpu_bytes_before
            record.peak_gpu_bytes = max(record.peak_gpu_bytes, gpu_bytes)
            record.peak_host_bytes = max(record.peak_host_bytes, self._process.memory_info().rss)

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

    def table(self) -> str:
        gpu = self.backend.on_gpu
        lines = [
            f"{'stage':<22}{'seconds':>9}{'throughput':>22}{'host GiB':>10}{'  GPU GiB' * gpu}"
        ]
        for record in [*self.records.values(), self.total()]:
            rate = f"{tqdm.format_sizeof(record.work / record.seconds)} {record.unit}/s"
            lines.append(
                f"{record.name:<22}{record.seconds:>9.2f}{rate if record.unit else '':>22}"
                f"{record.peak_host_bytes / GIB:>10.2f}"
                + f"{record.peak_gpu_bytes / GIB:>9.2f}"
                * gpu
            )
        return "\n".join(lines)
