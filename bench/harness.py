"""What the benchmarks share: their inputs, the machine's limits, and timing."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from bench.results import SPEED_UP, Results, Row, Timing
from rapidsrec.competition import METRICS
from rapidsrec.competition.generate import generate_course, generate_like_course
from rapidsrec.data.dataset import Dataset
from rapidsrec.data.graph import Pairs
from rapidsrec.io.course import CANDIDATES, as_ids, find_files, read_candidates
from rapidsrec.io.layout import Layout
from rapidsrec.io.sources import Inputs, read_dataset
from rapidsrec.ops.arrays import distinct
from rapidsrec.ops.autograd import to_tensor
from rapidsrec.ops.backend import Backend, to_host
from rapidsrec.ops.csr import Csr, pair_keys
from rapidsrec.ops.memory import GIB
from rapidsrec.recipes.tables import ValidationSettings
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.progress import Progress
from rapidsrec.training.folds import Fold, split_by_row
from rapidsrec_kernels.cpu.launch import THREADS

# For measuring the limits of the device.
SUMMED_CELLS = 1 << 26
SQUARE_SIDE = {"cpu": 2048, "cuda": 8192}

# A process inherits its parent's peak memory, so a small one in between starts the job.
_STARTER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


@dataclass(frozen=True)
class Job:
    """One `rapidsrec run`, from start to exit."""

    seconds: float
    peak_gib: float
    out: Path
    stages: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Bench:
    context: Context
    data: Path  # the folder of all sets
    subject: Path  # the course folder on which single stages are timed
    scratch: Path
    full: bool
    peer_rates: dict[str, float] = field(default_factory=dict)  # the fastest peer's, by stage

    @property
    def backend(self) -> Backend:
        return self.context.backend

    @property
    def where(self) -> dict[str, Any]:
        return {"device": self.backend.name, "engine": self.context.engine.name}

    @property
    def where_options(self) -> list[str]:
        return [f"--{name}={value}" for name, value in self.where.items()]

    @cached_property
    def paths(self) -> dict[str, Path]:
        return find_files(self.subject)

    def read(self, folder: Path) -> Dataset:
        return read_dataset(Inputs(folder), self.context, Layout())[0]

    @cached_property
    def dataset(self) -> Dataset:
        return self.read(self.subject)

    @cached_property
    def candidates(self) -> Pairs:
        return candidate_pairs(self.paths[CANDIDATES], self.dataset, self.context)

    def split(self, dataset: Dataset) -> Fold:
        return split_by_row(dataset.graph, ValidationSettings(), self.context.engine.sampler)

    @cached_property
    def validation(self) -> Fold:
        return self.split(self.dataset)

    def generated(self, name: str, **sizes: Any) -> Path:
        if not (self.scratch / name).exists():
            generate_course(self.scratch / name, **sizes)
        return self.scratch / name

    def like_course(self, name: str, **shape: Any) -> Path:
        if not (self.scratch / name).exists():
            generate_like_course(self.scratch / name, **shape)
        return self.scratch / name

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

    def timed[Result](self, work: Callable[[], Result]) -> tuple[float, Result]:
        self.backend.synchronize()
        started = time.perf_counter()
        result = work()
        self.backend.synchronize()
        return time.perf_counter() - started, result

    def seconds(self, work: Callable[[], object], repeats: int = 3) -> list[float]:
        """Of a first call, then of the repeats. The full mode makes two more."""
        return [self.timed(work)[0] for _ in range(1 + repeats + 2 * self.full)]

    def median_seconds(self, work: Callable[[], object], repeats: int = 3) -> float:
        return statistics.median(self.seconds(work, repeats)[1:])

    @cached_property
    def limits(self) -> dict[str, float]:
        """Bytes a second in a large sum of two arrays, and operations in a matrix product."""
        a, b = map(to_tensor, self.backend.xp.ones((2, SUMMED_CELLS), dtype=np.float32))
        size = SQUARE_SIDE[self.backend.name]
        square = a.new_ones((size, size))
        return {
            "bandwidth": 3 * a.nbytes / min(self.seconds(lambda: a.add_(b))),
            "arithmetic": 2 * size**3 / min(self.seconds(lambda: square @ square)),
        }

    def measure(
        self,
        name: str,
        work: Callable[[], object],
        amount: int,
        unit: str,
        moved: float,
        operations: float = 0,
        repeats: int = 3,
    ) -> Timing:
        """`moved` counts the bytes that the stage reads and writes, in a cache or not."""
        limits = self.limits
        self.backend.release_memory(all_of_it=True)  # or the pools would hide part of the peak
        meter = Progress(self.backend, quiet=True)
        with meter.stage(name, amount, unit):
            first, *times = self.seconds(work, repeats)
        median, record = statistics.median(times), meter.records[name]
        peaks = record.peak_host_bytes, record.peak_gpu_bytes
        return Timing(
            name,
            median,
            min(times),
            max(times),
            first,
            amount,
            unit,
            *peaks,
            moved / limits["bandwidth"] / median,
            operations / limits["arithmetic"] / median,
        )

    def against(
        self, ours: Timing, rates: dict[str, float | None], target: float | None
    ) -> Results:
        """Rows for the peers' rates, in our unit, and for our speed-up over the fastest."""
        for peer, rate in rates.items():
            yield Row(f"{ours.name}, {peer}: {ours.unit}/s", rate)
        if present := [rate for rate in rates.values() if rate]:
            self.peer_rates[ours.name] = max(present)
            yield Row(ours.name + SPEED_UP, ours.rate / max(present), target)

    def command(self, *words: object, env: dict[str, str] | None = None) -> tuple[float, float]:
        """Seconds and peak resident GiB of Python with these arguments."""
        command = list(map(str, [sys.executable, "-c", _STARTER, sys.executable, *words]))
        seconds, printed = self.timed(lambda: subprocess.check_output(command, env=env))
        return seconds, int(printed.split()[-1]) * 1024 / GIB

    def run(
        self, folder: Path, recipe: str, *options: object, env: dict[str, str] | None = None
    ) -> Job:
        """Through the command line, with an empty stage cache."""
        shutil.rmtree(out := self.out(folder, recipe), ignore_errors=True)
        words = [
            "-m",
            "rapidsrec",
            "run",
            folder,
            "--out",
            out,
            "--recipe",
            recipe,
            "--share",
            0.5,
            "--quiet",
        ]
        seconds, peak = self.command(*words, *self.where_options, *options, env=env)
        return Job(
            seconds,
            peak,
            out,
            {s["name"]: s for s in json.loads((out / METRICS).read_text())["stages"]},
        )


def candidate_pairs(path: Path, dataset: Dataset, context: Context) -> Pairs:
    nodes = dataset.nodes(*as_ids(read_candidates(path, context, 1 << 62).partitions[0]))
    items = dataset.graph.item_count
    return Pairs.from_keys(distinct(pair_keys(*nodes, items)), items)


def installed(module: str) -> bool:
    return find_spec(module) is not None


def on_every_core(work: Callable[[Any], object], parts: Iterable[Any]) -> None:
    """Give a single-threaded peer as many threads as our kernels have."""
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, parts))


def to_scipy(matrix: Csr) -> scipy.sparse.csr_array:
    parts = (matrix.data, matrix.indices, matrix.indptr)
    return scipy.sparse.csr_array(tuple(map(to_host, parts)), shape=matrix.shape)
