"""Skip-gram under a GPU's schedule, replayed on a CPU: what do thousands of warps cost in AUC?

Warps advance in lock step. In each tick a warp finishes the work on the row that it last loaded,
and loads the next, so every other warp moves between a warp's load and its update.
"""

from typing import NamedTuple

import numba
import numpy as np

from bench.harness import Bench
from bench.results import Results, Row
from rapidsrec.data.dataset import build_dataset
from rapidsrec.embeddings.skipgram import FINAL_RATE, noise_table, row_use
from rapidsrec.io.course import CANDIDATES, CONTENT, find_files, read_course
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.metrics import auc
from rapidsrec.ops.walks import random_walks, walk_starts
from rapidsrec.recipes.recipe import load_recipe
from rapidsrec.runtime.context import open_context
from rapidsrec.training.folds import Fold, split_by_pair
from rapidsrec_kernels.cpu.launch import JIT_OPTIONS
from rapidsrec_kernels.gpu_sizes import concurrent_walks, damping
from rapidsrec_kernels.portable.sampling import (
    PLAN_SLOTS,
    TARGETS,
    WINDOW_START,
    WINDOW_STOP,
    fill_uniform,
    plan_windows,
)

# As in the default recipe, but for fewer walks.
DIM, LENGTH, WINDOW, RATE, WALKS_PER_NODE = 128, 24, 5, 0.03, 6
# An H100 holds 32 blocks on each of its 132 multiprocessors.
RESIDENT_WARPS = 4224
NONE = -1

_compiled = numba.njit(fastmath=True, forceinline=True, **JIT_OPTIONS)


@_compiled
def _meet_context(row: Array, held: Array, targets: Array, rate: float, change: Array) -> None:
    change[:] = 0
    for slot in range(TARGETS):
        if targets[slot] >= 0:
            score = np.float32(0)
            for column in range(len(row)):
                score += held[slot, column] * row[column]
            step = np.float32(((slot == 0) - 1 / (1 + np.exp(-score))) * rate)
            for column in range(len(row)):
                change[column] += step * held[slot, column]
                held[slot, column] += step * row[column]


@_compiled
def _add(row: Array, vector: Array, factor: float) -> None:
    for column in range(len(row)):
        row[column] += factor * vector[column]


@_compiled
def _copy(row: Array, vector: Array) -> None:
    for column in range(len(row)):
        row[column] = vector[column]


class _Warps(NamedTuple):
    """What each warp holds in its registers."""

    tokens: Array
    contexts: Array  # the next position in the window, or NONE before the targets are loaded
    pending: Array  # the node in `rows`
    rows: Array
    held: Array
    loaded: Array  # `held`, as it was before this token
    change: Array


@_compiled
def _tick(
    walks: Array, plan: Array, tables: Array, factors: Array, rate: float, decay: float, at: _Warps
) -> None:
    tokens, contexts, pending, rows, held, loaded, change = at
    inputs, outputs, length, warps = tables[0], tables[1], walks.shape[1], len(tokens)
    for warp in range(warps):
        if tokens[warp] >= walks.size:
            continue
        (walk, position), targets = divmod(tokens[warp], length), plan[tokens[warp]]
        if contexts[warp] == NONE:  # load a new token's targets
            for slot in range(TARGETS):
                _copy(held[warp, slot], outputs[targets[slot]])
                _copy(loaded[warp, slot], outputs[targets[slot]])
            contexts[warp] = targets[WINDOW_START]
            continue
        if pending[warp] != NONE:
            _meet_context(rows[warp], held[warp], targets, rate - decay * walk, change)
            _add(inputs[pending[warp]], change, factors[0, pending[warp]])
        contexts[warp] += contexts[warp] == position
        if contexts[warp] < targets[WINDOW_STOP]:  # load the next context
            pending[warp] = walks[walk, contexts[warp]]
            _copy(rows[warp], inputs[pending[warp]])
            contexts[warp] += 1
            continue
        for slot in range(TARGETS):
            if targets[slot] >= 0:
                _add(held[warp, slot], loaded[warp, slot], np.float32(-1))
                _add(outputs[targets[slot]], held[warp, slot], factors[1, targets[slot]])
        contexts[warp] = pending[warp] = NONE
        tokens[warp] += 1 + (warps - 1) * length * (position == length - 1)


@numba.njit(nogil=True)
def replay_pass(
    walks: Array, plan: Array, tables: Array, factors: Array, rate: float, decay: float, warps: int
) -> None:
    """What `cuda.tiled.skipgram` does, with `warps` at once and these damping `factors`."""
    dim = tables.shape[2]
    state = _Warps(
        np.arange(warps) * walks.shape[1],
        np.full(warps, NONE),
        np.full(warps, NONE),
        np.zeros((warps, dim), np.float32),
        np.zeros((warps, TARGETS, dim), np.float32),
        np.zeros((warps, TARGETS, dim), np.float32),
        np.zeros(dim, np.float32),
    )
    while state.tokens.min() < walks.size:
        _tick(walks, plan, tables, factors, rate, decay, state)


def replayed_tables(graph: Csr, warps: int, seed: int) -> Array:
    """The input and the output vectors after one epoch."""
    backend, nodes = graph.backend, graph.shape[0]
    walks = random_walks(graph, walk_starts(backend, nodes, WALKS_PER_NODE, seed), LENGTH, seed)
    counts = np.bincount(walks[walks >= 0], minlength=nodes)
    plan, tables = np.empty((walks.size, PLAN_SLOTS), np.int32), backend.table(2, nodes, DIM)
    backend.launch(plan_windows, walks.size, walks, noise_table(counts), WINDOW, seed + 1, plan)
    backend.launch(fill_uniform, nodes, DIM, 1 / DIM, seed + 2, tables[:1])
    factors, decay = damping(row_use(counts), warps, RATE), (RATE - FINAL_RATE) / len(walks)
    replay_pass(walks, plan, tables, factors, RATE, decay, warps)
    return tables


def held_out_areas(fold: Fold, warps: int, seed: int) -> list[float]:
    """The AUC of input times output vectors, and of centred cosines, as the recipe scores pairs."""
    (inputs, outputs), users = replayed_tables(fold.graph.union(), warps, seed), fold.pairs.users
    items, centred = fold.pairs.items + fold.graph.user_count, inputs - inputs.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True)
    both = inputs[users] * outputs[items] + outputs[users] * inputs[items]
    scores = both.sum(axis=1), (centred[users] * centred[items]).sum(axis=1)
    return [auc(fold.labels, each) or 0.0 for each in scores]


def replay(bench: Bench) -> Results:
    context = open_context("cpu", quiet=True)
    hub = bench.like_course("small-hub", scale=0.25, hub=True)
    small = bench.generated("small", users=300, items=1500, reads=12_000)
    graphs = {bench.subject.name: (bench.subject, 1), "small": (small, 5), "hub": (hub, 1)}
    for name, (folder, seeds) in graphs.items():
        paths = {
            k: path for k, path in find_files(folder).items() if k not in (CANDIDATES, CONTENT)
        }
        graph = build_dataset(read_course(paths, context), context.backend).graph
        fold = split_by_pair(graph, load_recipe("default").validation, context.engine.sampler)[0]
        warps = min(concurrent_walks(graph.node_count), RESIDENT_WARPS)
        serial, at_once = (
            np.mean([held_out_areas(fold, count, seed) for seed in range(seeds)], axis=0)
            for count in (1, warps)
        )
        for score, alone, together in zip(("products", "cosines"), serial, at_once, strict=True):
            title = f"replay, {name}, {graph.node_count:,} nodes: AUC of {score}"
            yield Row(f"{title}, serial", alone)
            yield Row(f"{title}, {warps:,} warps", together)
            yield Row(f"{title}, lost", alone - together, at_most=0.001)
