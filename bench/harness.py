"""What the benchmarks share: their inputs, timing, and the rows that they report."""

import statistics
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import scipy.sparse

from rapidsrec.backend import Backend, to_host
from rapidsrec.data.course import Course, find_files, read_course
from rapidsrec.data.split import Validation, ValidationSettings, split_by_row
from rapidsrec.ops.csr import Csr
from rapidsrec_kernels.cpu.launch import THREADS

Result = TypeVar("Result")


@dataclass(frozen=True)
class Row:
    """One measured figure. `value` is None when a peer or a data set is missing."""

    name: str
    value: float | None
    at_least: float | None = None
    at_most: float | None = None

    @property
    def missed(self) -> bool:
        return self.value is not None and not (
            (self.at_least is None or self.value >= self.at_least)
            and (self.at_most is None or self.value <= self.at_most)
        )

    def __str__(self) -> str:
        if self.value is None:
            return f"{self.name:<72}   missing"
        bounds = ((">=", self.at_least), ("<=", self.at_most))
        target = "".join(f"  {sign} {bound:g}" for sign, bound in bounds if bound is not None)
        verdict = "  MISSED" if self.missed else "  met" if target else ""
        return f"{self.name:<72}{self.value:>10.5g}{target}{verdict}"


@dataclass(frozen=True)
class Bench:
    backend: Backend
    data: Path  # the folder of all sets
    subject: Path  # the course folder on which single stages are timed
    scratch: Path

    @cached_property
    def course(self) -> Course:
        return read_course(find_files(self.subject), self.backend, print)

    @cached_property
    def validation(self) -> Validation:
        return split_by_row(self.course.graph, self.course.train_keys, ValidationSettings())

    def sets(self) -> list[Path]:
        """The course folders for whole jobs, present or not."""
        return list(dict.fromkeys([self.subject, self.data / "course", self.data / "citeulike-t"]))

    def labels(self, folder: Path) -> Path:
        return folder.with_name(f"{folder.name}.labels.txt")

    def out(self, folder: Path, recipe: str) -> Path:
        return self.scratch / f"{folder.name}-{recipe}"

    def on_cpu(self, target: float | None) -> float | None:
        return None if self.backend.on_gpu else target

    def on_gpu(self, target: float | None) -> float | None:
        return target if self.backend.on_gpu else None

    def timed(self, work: Callable[[], Result]) -> tuple[float, Result]:
        self.backend.synchronize()
        started = time.perf_counter()
        result = work()
        self.backend.synchronize()
        return time.perf_counter() - started, result

    def median_seconds(self, work: Callable[[], object], repeats: int = 5) -> float:
        """After one call that is not timed, so that nothing is still to compile."""
        work()
        return statistics.median(self.timed(work)[0] for _ in range(repeats))


def installed(module: str) -> bool:
    return find_spec(module) is not None


def on_every_core(work: Callable[[Any], object], parts: Iterable[Any]) -> None:
    """Give a single-threaded peer as many threads as our kernels have."""
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, parts))


def to_scipy(matrix: Csr) -> scipy.sparse.csr_array:
    parts = (matrix.data, matrix.indices, matrix.indptr)
    return scipy.sparse.csr_array(tuple(map(to_host, parts)), shape=matrix.shape)
