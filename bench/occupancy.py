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
from bench.harness import Bench, candidate_pairs
from bench.results import Results, Row
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.engines import builtin_engine
from rapidsrec.features.common.family import family
from rapidsrec.io.course import CANDIDATES, find_files
from rapidsrec.io.layout import Layout
from rapidsrec.io.sources import Inputs, read_dataset
from rapidsrec.model.scoring import batch_size
from rapidsrec.ops.backend import Backend
from rapidsrec.ops.memory import GIB
from rapidsrec.recipes.recipe import Recipe, load_recipe
from rapidsrec.retrieval.histories import Histories, Views
from rapidsrec.retrieval.retriever import Retriever
from rapidsrec.retrieval.sources import PathSource
from rapidsrec.runtime.context import Context, silent_context
from rapidsrec.training.content import reduce_content
from rapidsrec.training.folds import cut_folds
from rapidsrec_kernels import cpu, gpu_sizes
from rapidsrec_kernels.portable.team import scale_for

FREE_BYTES = 78 * GIB
ENOUGH_THREADS, LONGEST_LANE = 100_000, 50_000
# A kernel is checked if it is one of these, or if its launches together do this share of the work.
ALWAYS_CHECKED, CHECKED_SHARE = ("path_statistics", "dense_product", "push"), 0.01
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
def _counting() -> Iterator[Context]:
    kernels: Any = _CountingKernels()
    backend = _CountingBackend("cuda", np, kernels)
    with ExitStack() as stack, np.errstate(all="ignore"):
        for name, stand_in in (
            ("ops.backend.cpu_backend", lambda: backend),
            ("ops.memory.free_bytes", lambda _: FREE_BYTES),
            ("embeddings.trainer.sharing_stream", nullcontext),
            ("ops.autograd.sharing_stream", nullcontext),
        ):
            stack.enter_context(mock.patch(f"rapidsrec.{name}", stand_in))
        yield silent_context(builtin_engine(backend))


def _run_families(recipe: Recipe, graph: Graph, parts: list[Pairs], context: Context) -> int:
    """One family at a time, keeping no column. Returns the number of columns."""
    width = 0
    for name, config in recipe.features.items():
        trained = [m.train(graph, m.settings, context) for m in family(name).models(config)]
        prepared = family(name).prepare(config, trained, graph)
        for pairs in parts:
            count = sum(1 for _ in family(name).columns(prepared, graph, pairs, lambda done: None))
        width += count
    return width


def count_launches(folder: Path) -> Counts:
    """Of `run`, and of the retrieval that `fit` and `recommend` add."""
    recipe = load_recipe("default")
    with _counting() as context:
        dataset = reduce_content(
            read_dataset(Inputs(folder), context, Layout())[0], recipe.content, context
        )[0]
        graph = dataset.graph
        for fold in cut_folds(dataset, recipe, context.engine.sampler):
            width = _run_families(recipe, fold.graph, [fold.pairs], context)
        pairs = candidate_pairs(find_files(folder)[CANDIDATES], dataset, context)
        pairs = pairs[~graph.interactions.holds(pairs.users, pairs.items)]
        stacker: Any = SimpleNamespace(columns=range(width), backend=context.backend)
        size = batch_size(stacker, len(pairs))
        parts = [pairs[at : at + size] for at in range(0, len(pairs), size)]
        _run_families(recipe, graph, parts, context)
        users = np.arange(min(RETRIEVED_USERS, graph.user_count), dtype=np.int32)
        paths = PathSource(graph, recipe.ranking.budget)
        histories = Histories.of_users(graph, Views.of_graph(graph, None), users)
        Retriever(graph, [paths]).candidates(histories, recipe.ranking.candidates)
        return context.backend.kernels.counts


def _rows(title: str, counts: Counts) -> Results:
    total = sum(launch.work for launches in counts.values() for launch in launches)
    for name, launches in counts.items():
        threads, lanes_, work = np.array(sorted(launches), dtype=float).T
        checked = name in ALWAYS_CHECKED or work.sum() > CHECKED_SHARE * total
        # A last, partial block may be small, so the smallest 5% of the kernel's work is left out,
        # but never a launch that does the checked share by itself.
        usual = threads[np.searchsorted(work.cumsum(), 0.05 * work.sum())]
        usual = threads[work > CHECKED_SHARE * total].min(initial=usual)
        about = f"{title}, {name}, {len(launches):,} launches"
        yield Row(f"{about}: share of the work", work.sum() / total)
        yield Row(f"{about}: threads", usual, ENOUGH_THREADS if checked else None)
        yield Row(f"{about}: longest lane", lanes_.max(), at_most=LONGEST_LANE if checked else None)


def occupancy(bench: Bench) -> Results:
    yield from _rows(bench.subject.name, count_launches(bench.subject))
    yield from _rows("ten times", count_launches(bench.like_course("times-10", scale=10)))
