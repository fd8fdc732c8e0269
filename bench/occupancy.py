"""Would the default recipe's launches fill an H100? They are counted on the CPU, at its sizes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np

from bench import lanes
from bench.harness import Bench
from bench.results import Results, Row
from rapidsrec.backend import Backend
from rapidsrec.cache import StageCache
from rapidsrec.data.course import find_files, read_course
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import family
from rapidsrec.memory import GIB
from rapidsrec.ops.arrays import distinct
from rapidsrec.ops.csr import pair_keys
from rapidsrec.pipeline.predict import start_training
from rapidsrec.progress import Stages
from rapidsrec.recipes import Recipe, load_recipe
from rapidsrec.runtime import Runtime
from rapidsrec.stack.matrix import Features
from rapidsrec.stack.retrieval import Retriever
from rapidsrec.stack.scoring import batch_size
from rapidsrec_kernels import cpu, gpu_sizes
from rapidsrec_kernels.portable.team import scale_for

FREE_BYTES = 78 * GIB
ENOUGH_THREADS, LONGEST_LANE = 100_000, 50_000
# A kernel is judged if it is one of these, or if its launches together do this share of the work.
ALWAYS_JUDGED, JUDGED_SHARE = ("path_statistics", "dense_product", "push"), 0.01
RETRIEVED_USERS = 4000

Counts = dict[str, list[lanes.Launch]]


class _CountingKernels:
    """Counts each launch. It computes only what later launches' shapes depend on."""

    SUM_TYPE = np.int64
    TEAMS, TILE_WIDTH = gpu_sizes.TEAMS, gpu_sizes.TILE_WIDTH
    TOKENS_PER_PASS = gpu_sizes.TOKENS_PER_PASS

    def __init__(self) -> None:
        self.counts: Counts = defaultdict(list)

    def __getattr__(self, name: str) -> Callable[..., None]:
        return partial(self._dense, name)

    def _dense(self, name: str, *arguments: Any) -> None:
        self.counts[name].append(lanes.DENSE[name](*arguments))
        if name == "pair_dots" and len(arguments[1]) <= 2 * len(arguments[0]) + 200_000:
            cpu.pair_dots(*arguments)  # norms and the test of the content, but no features

    def launch(self, body: Callable[..., None], count: int, *arguments: Any, grain: int) -> None:
        name, (*given, last) = body.__name__, arguments
        if count:
            self.counts[name].append(lanes.of_body(name, count, *arguments))
        if name == "push":
            scratch = np.zeros((cpu.TEAMS, last.shape[1]), np.float32)
            cpu.launch(body, len(scratch), *given, scratch, grain=grain)
        elif name == "dense_product":
            cpu.launch(body, count, *given, sums := np.zeros(last.shape, np.float32), grain=grain)
            last[...] = sums * scale_for(given[-1])
        elif name not in ("path_statistics", "summarise", "product_cells"):
            cpu.launch(body, count, *arguments, grain=grain)


class _CountingBackend(Backend):
    """NumPy arrays, for which the product chooses a GPU's methods and sizes."""

    def table(self, *shape: int, zeroed: bool = True) -> Any:
        return np.zeros(shape, dtype=np.float32)

    def device_bytes_used(self) -> int:
        return 0

    def synchronize(self) -> None:
        """There is no queue."""


@contextmanager
def _counting() -> Iterator[Stages]:
    kernels: Any = _CountingKernels()
    backend = _CountingBackend("cuda", np, kernels)
    with ExitStack() as stack, np.errstate(all="ignore"):
        for name, stand_in in (
            ("backend._cpu", lambda: backend),
            ("memory.free_bytes", lambda _: FREE_BYTES),
            ("models.trainer.sharing_stream", nullcontext),
            ("ops.autograd.sharing_stream", nullcontext),
        ):
            stack.enter_context(mock.patch(f"rapidsrec.{name}", stand_in))
        yield Stages(backend, quiet=True, metered=False)


def _run_families(recipe: Recipe, graph: Graph, parts: list[Pairs], stages: Stages) -> int:
    """One family at a time, keeping no column. Returns the number of columns."""
    width = 0
    for name, config in recipe.features.items():
        lessons = family(name).lessons(config)
        learnt = [lesson.train(graph, lesson.settings, 0, stages) for lesson in lessons]
        prepared = family(name).prepare(config, learnt, graph)
        for pairs in parts:
            count = sum(1 for _ in family(name).columns(prepared, graph, pairs, lambda done: None))
        width += count
    return width


def count_launches(folder: Path) -> Counts:
    """Of `run`, and of the retrieval that `fit` and `recommend` add."""
    recipe = load_recipe("default")
    with _counting() as stages:
        course = read_course(find_files(folder), stages)
        training = start_training(course, recipe, Runtime(stages, StageCache(None, stages)))
        for number, split in enumerate(training.splits):
            width = _run_families(recipe, training.graph(number), [split.pairs], stages)
        training.forget_splits()
        graph = training.graph(None)
        keys = distinct(pair_keys(*course.nodes(course.candidates[0]), graph.item_count))
        pairs = Pairs.from_keys(keys, graph.item_count)
        pairs = pairs[~graph.reads.holds(pairs.users, pairs.items)]
        stacker: Any = SimpleNamespace(about={"columns": range(width)}, backend=stages.backend)
        size = batch_size(stacker, len(pairs))
        parts = [pairs[at : at + size] for at in range(0, len(pairs), size)]
        _run_families(recipe, graph, parts, stages)
        users = np.arange(min(RETRIEVED_USERS, graph.user_count), dtype=np.int32)
        Retriever(Features({}, {}, graph), recipe.ranking, stages.engine).candidates(users)
        return stages.backend.kernels.counts


def _rows(title: str, counts: Counts) -> Results:
    total = sum(launch.work for launches in counts.values() for launch in launches)
    for name, launches in counts.items():
        threads, lanes_, work = np.array(sorted(launches), dtype=float).T
        judged = name in ALWAYS_JUDGED or work.sum() > JUDGED_SHARE * total
        # A last, partial block may be small, so the smallest 5% of the kernel's work is left out,
        # but never a launch that does the judged share by itself.
        usual = threads[np.searchsorted(work.cumsum(), 0.05 * work.sum())]
        usual = threads[work > JUDGED_SHARE * total].min(initial=usual)
        about = f"{title}, {name}, {len(launches):,} launches"
        yield Row(f"{about}: share of the work", work.sum() / total)
        yield Row(f"{about}: threads", usual, ENOUGH_THREADS if judged else None)
        yield Row(f"{about}: longest lane", lanes_.max(), at_most=LONGEST_LANE if judged else None)


def occupancy(bench: Bench) -> Results:
    yield from _rows(bench.subject.name, count_launches(bench.subject))
    yield from _rows("ten times", count_launches(bench.like_course("times-10", scale=10)))
