"""For each GPU kernel: the threads of a launch, its longest lane, and its work, from its arguments.

A step is one turn of a thread's innermost loop, and work is the array cells that a launch reads.
Where a count depends on the values (a quickselect, a heap), it is that of values in random order.
The tests hold these formulas to what the emulator counts.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rapidsrec.ops.arrays import owners, segment_places
from rapidsrec.ops.pushes import ROOM
from rapidsrec_kernels import Array
from rapidsrec_kernels import gpu_sizes as sizes
from rapidsrec_kernels.portable.pushes import PULLED
from rapidsrec_kernels.portable.sampling import TARGETS, WINDOW_START, WINDOW_STOP

GROUPS = sizes.TEAM_SIZE // sizes.LANES


class Launch(NamedTuple):
    threads: int
    longest_lane: float
    work: float


def _turns(count: Any, at_once: int) -> Any:
    return -(-count // at_once)


def _lengths(indptr: Array, rows: Any = slice(None)) -> Array:
    return np.diff(indptr.astype(np.int64))[rows]


def _ragged(starts: Array, lengths: Array) -> tuple[Array, Array, Array]:
    """For every entry of some runs: its run, its place in that run, and its index."""
    run, place = segment_places(lengths)
    return run, place, starts.astype(np.int64)[run] + place


# Dense rows. Each takes the arguments of the function of its name in `cpu` and `cuda`.


def spmm(indptr: Array, indices: Array, *rest: Any) -> Launch:
    rows, width = rest[-1].shape
    threads = rows * (width // sizes.tile_columns(width)) * sizes.WARP
    longest = _turns(_lengths(indptr).max(), sizes.EDGES_PER_STEP)
    return Launch(threads, longest + 1, len(indices) * width)


def pair_dots(table: Array, left: Array, *_: Any) -> Launch:
    width, columns = table.shape[1], sizes.tile_columns(table.shape[1])
    blocks = _turns(len(left), sizes.PAIR_CELLS // columns)
    return Launch(blocks * sizes.PAIR_WARPS * sizes.WARP, width // columns, 2 * len(left) * width)


def skipgram_pass(walks: Array, plan: Array, inputs: Array, *_: Any) -> Launch:
    (nodes, dim), tokens = inputs.shape, plan[: walks.size]
    steps = (tokens[:, WINDOW_STOP] - tokens[:, WINDOW_START]).reshape(walks.shape).sum(axis=1)
    at_once = min(len(walks), sizes.concurrent_walks(nodes))
    longest = np.bincount(np.arange(len(walks)) % at_once, steps).max()
    threads = at_once * sizes.skipgram_warps(dim) * sizes.WARP
    return Launch(threads, longest, float(steps.sum()) * TARGETS * dim)


# Teams. Each takes the number of items, and the arguments of the body of its name.


def _group_steps(teams: int, team: Array, place: Array, lengths: Array) -> Array:
    """(teams, groups): the steps of each group's first lane, as the groups take rows in turn."""
    steps = 1 + _turns(lengths, sizes.LANES)
    return np.bincount(team * GROUPS + place % GROUPS, steps, teams * GROUPS).reshape(teams, -1)


def _scatter(teams: int, team_of: Array, rows: Array, *matrices: Array) -> tuple[Array, float]:
    a_indptr, a_indices, _, b_indptr = matrices[:4]
    run, place, edge = _ragged(a_indptr[rows], _lengths(a_indptr, rows))
    lengths = _lengths(b_indptr, a_indices[edge])
    return _group_steps(teams, team_of[run], place, lengths), float(lengths.sum())


def _gather(teams: int, team_of: Array, offsets: Array, lengths: Array) -> tuple[Array, float]:
    """`lengths` has an entry for every pair."""
    bounds = offsets[: len(team_of) + 1]
    run, place, pair = _ragged(bounds[:-1], np.diff(bounds))
    return _group_steps(teams, team_of[run], place, lengths[pair]), float(lengths[pair].sum())


def dense_product(teams: int, *arguments: Any) -> Launch:
    steps, paths = _scatter(teams, np.arange(teams), arguments[6], *arguments)
    return Launch(teams * sizes.TEAM_SIZE, steps.max(), paths)


def path_statistics(teams: int, *arguments: Any) -> Launch:
    c_indptr, (anchors, offsets, partners) = arguments[6], arguments[9:12]
    team_of = owners(np.arange(teams + 1) * len(anchors) // teams)
    scatter, paths = _scatter(teams, team_of, anchors, *arguments)
    gather, entries = _gather(teams, team_of, offsets, _lengths(c_indptr, partners))
    steps = 2 * scatter + gather + np.bincount(team_of, minlength=teams)[:, None]
    return Launch(teams * sizes.TEAM_SIZE, steps.max(), 2 * paths + entries)


def push(teams: int, *arguments: Any) -> Launch:
    """A user who passes the budget is counted as if filling all of the vector's room."""
    indptr, pull_indptr, budgets = arguments[0], arguments[4], arguments[8]
    (offsets, held, nodes), (pair_offsets, columns) = arguments[10:13], arguments[17:19]
    users = len(budgets)
    user, _, entry = _ragged(offsets[:users], held[:users])
    edges = np.minimum(np.bincount(user, _lengths(indptr, nodes[entry]), users), ROOM * budgets)
    team_of = np.arange(users) % teams
    rounds = 3 * _turns(held[:users], sizes.TEAM_SIZE) + 2 * _turns(edges, sizes.TEAM_SIZE) + 1
    pulled = np.minimum(_lengths(pull_indptr, columns), PULLED)
    gather, entries = _gather(teams, team_of, pair_offsets, pulled)
    steps = gather + np.bincount(team_of, rounds, teams)[:, None]
    return Launch(teams * sizes.TEAM_SIZE, steps.max(), len(entry) + edges.sum() + entries)


def keep_best(teams: int, offsets: Array, held: Array, *arguments: Any) -> Launch:
    count, held = arguments[-1].shape[1], held[:teams]
    insertions = np.minimum(held, count * (1 + np.log(np.maximum(held / count, 1))))
    steps = _turns(held, sizes.TEAM_SIZE) + insertions * (1 + np.log2(count))
    return Launch(teams * sizes.TEAM_SIZE, steps.max(), float(held.sum()))


def _row_dots(*arguments: Any) -> Array:
    left, right = _lengths(arguments[0], arguments[6]), _lengths(arguments[3], arguments[7])
    return np.minimum(left, right) * (1 + np.log2(np.maximum(left, right) + 1))


# A thread per item. Each gives the steps of every item, or of any one, from the body's arguments.
_STEPS: dict[str, Callable[..., Any]] = {
    "row_dots": _row_dots,
    "product_cells": lambda indptr, _, __, ___, rows, *rest: _lengths(indptr, rows),
    "expand_rows": lambda *arguments: np.diff(arguments[4]),
    "summarise": lambda offsets, *_: 8 * np.diff(offsets),
    "mean_ranks": lambda order, *_: 4 * np.log2(len(order) + 1),
    "fill_uniform": lambda dim, *_: dim,
    "ranking_batch": lambda indptr, *rest: rest[-1].shape[1] * np.log2(_lengths(indptr).max() + 1),
    "plan_windows": lambda *_: TARGETS * (TARGETS + 1) // 2,
    "fill_aliases": lambda indptr, *_: 4 * _lengths(indptr),
    "fill_filters": lambda indptr, *_: _lengths(indptr),
    "walk": lambda *arguments: arguments[-1].shape[1] * (1 + 3 * (arguments[5:7] != (1, 1))),
}
_TEAMS = {each.__name__: each for each in (dense_product, path_statistics, push, keep_best)}
DENSE: dict[str, Callable[..., Launch]] = {
    "spmm": spmm,
    "pair_dots": pair_dots,
    "pair_distances": pair_dots,
    "skipgram_pass": skipgram_pass,
}
KERNELS = {*_STEPS, *_TEAMS, *DENSE}


def of_body(name: str, count: int, *arguments: Any) -> Launch:
    if name in _TEAMS:
        return _TEAMS[name](count, *arguments)
    steps = np.broadcast_to(_STEPS[name](*arguments), count) + 1.0
    return Launch(
        _turns(count, sizes.BLOCK_THREADS) * sizes.BLOCK_THREADS, steps.max(), steps.sum()
    )
