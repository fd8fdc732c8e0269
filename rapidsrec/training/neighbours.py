"""Each item's neighbours for quick lists: a mix of several kinds, chosen on held-out events."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from rapidsrec.data.graph import Graph
from rapidsrec.features.common.steps import SOON, damped, either_way
from rapidsrec.ops.arrays import distinct, is_member
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr, pair_keys
from rapidsrec.ops.paths import Chain
from rapidsrec.ops.pushes import SampledProducts
from rapidsrec.ops.tables import pair_dots, unit_rows
from rapidsrec.recipes.tables import ValidationSettings
from rapidsrec.retrieval.neighbours import Neighbours, histories_of
from rapidsrec.runtime.context import Context
from rapidsrec.training.folds import held_out_events

NEIGHBOURS, BUDGET = 100, 20_000  # of an item, and the edges that are followed to find them
# Neighbours by content are fewer, and are among this many of the most popular items.
ALIKE, SEARCHED_ITEMS = 30, 30_000
TUNING_USERS, LIST_LENGTH = 2500, 20
WEIGHTS = (0.0, 0.3, 1.0, 3.0)
POWERS = (-0.15, 0.0, 0.15, 0.3, 0.5, 0.7)
HALF_LIVES = (None, 1.0, 3.0, 10.0, 30.0)


@dataclass(frozen=True)
class Mix:
    weights: dict[str, float]  # of each kind of neighbour
    power: float = 0.15  # of the neighbour's degree
    half_life: float | None = None


def _best_ends(chain: Chain, factors: Array, budget: int = BUDGET) -> Csr:
    """Of the paths from each item to others."""
    xp, size = chain[0].backend.xp, chain[0].shape[0]
    paths = SampledProducts([chain], xp.full(size, budget, dtype=np.int64))
    every, itself = xp.arange(size, dtype=np.int32), Csr.identity(chain[0].backend, size)
    items, values = paths.best(every, factors.astype(np.float32), itself, min(NEIGHBOURS, size))
    rows, slots = xp.nonzero(items >= 0)
    return Csr.grouped(rows.astype(np.int32), items[rows, slots], values[rows, slots], itself.shape)


def _by_content(graph: Graph, context: Context) -> Csr:
    xp, unit = graph.backend.xp, unit_rows(graph.content)
    has_content, order = unit.any(axis=1), graph.by_popularity
    items, searched = xp.flatnonzero(has_content), order[has_content[order]][:SEARCHED_ITEMS]
    count = min(ALIKE + 1, len(searched))
    nearest = context.engine.estimators.nearest(unit[searched])(unit[items], count)
    rows, columns = items.astype(np.int32).repeat(count), searched[nearest.ravel()]
    cosines = pair_dots(unit[None], rows, columns)
    kept = (rows != columns) & (cosines > 0)
    return Csr.grouped(rows[kept], columns[kept], cosines[kept] ** 3, (graph.item_count,) * 2)


def _by_side_information(graph: Graph, context: Context) -> dict[str, Csr]:
    """The kinds that no held-out event changes."""
    has_content = graph.content is not None and bool(graph.content.any())
    return {"content": _by_content(graph, context)} if has_content else {}


def _by_edges(graph: Graph) -> dict[str, Csr]:
    edges, ones = graph.interactions, graph.backend.xp.ones(graph.item_count)
    chains: dict[str, Chain] = {"users": (edges.T.normalised(0.5, 0), edges.normalised(0.5, 0.4))}
    if graph.item_links.nnz:
        chains["links"] = (graph.item_links.with_self_loops().symmetrically_normalised(),) * 2
    if graph.has_times:
        sequences = graph.sequences
        chains["transitions"] = (either_way(damped(sequences.transitions(SOON), sequences)),)
    return {name: _best_ends(chain, ones) for name, chain in chains.items()}


def _stacked(kinds: dict[str, Csr]) -> Csr:
    """One under another, each scaled so that its rows are of about unit length."""
    size, blocks = next(iter(kinds.values())).shape[0], []
    for number, each in enumerate(kinds.values()):
        scale = (float((each.data**2).sum()) / max(int((each.degrees > 0).sum()), 1)) ** 0.5
        blocks.append((replace(each, data=each.data / np.float32(scale or 1)), number * size, 0))
    return Csr.from_blocks(blocks, (len(kinds) * size, size))


def _side_by_side(matrix: Csr, weights: list[float]) -> Csr:
    """To multiply `_stacked` by."""
    (height, width), scaled = matrix.shape, lambda w: replace(matrix, data=matrix.data * w)
    blocks = [(scaled(np.float32(w)), 0, n * width) for n, w in enumerate(weights) if w]
    return Csr.from_blocks(blocks, (height, len(weights) * width))


def _factors(graph: Graph, power: float) -> Array:
    return (graph.interactions.T.degrees + 1).astype(np.float32) ** np.float32(power)


def _recall_of_mixes(
    graph: Graph, settings: ValidationSettings, side: dict[str, Csr]
) -> Callable[[Mix], float]:
    xp, (earlier, later) = graph.backend.xp, held_out_events(graph, settings)
    later = later[earlier.interactions.degrees[later.users] > 0]
    users = distinct(later.users)
    users = users[:: len(users) // TUNING_USERS + 1]
    if not len(users):
        return lambda mix: 0.0
    due = distinct(pair_keys(later.users, later.items, graph.item_count))
    shares = 1 / xp.bincount(due // graph.item_count, minlength=graph.user_count)[users]
    index, seen = Neighbours(_stacked(_by_edges(earlier) | side)), earlier.barred.take(users)
    histories = cache(lambda half_life: histories_of(earlier, half_life).take(users))

    def recall(mix: Mix) -> float:
        weighted = _side_by_side(histories(mix.half_life), list(mix.weights.values()))
        places, items, _ = index.best(weighted, seen, LIST_LENGTH, _factors(earlier, mix.power))
        is_hit = is_member(pair_keys(users[places], items, graph.item_count), due)
        return float((shares[places] * is_hit).sum()) / len(users)

    return recall


def _tuned(names: list[str], has_times: bool, recall: Callable[[Mix], float]) -> Mix:
    """One setting at a time."""
    best = Mix(dict.fromkeys(names, 1.0), half_life=HALF_LIVES[2] if has_times else None)
    highest = recall(best)
    for setting in [*["half_life"] * has_times, *names[1:], "power"]:
        changes: list[dict[str, Any]] = [{"weights": best.weights | {setting: w}} for w in WEIGHTS]
        if setting not in names:
            changes = [{setting: each} for each in (POWERS if setting == "power" else HALF_LIVES)]
        for mix in [mix for change in changes if (mix := replace(best, **change)) != best]:
            if (found := recall(mix)) > highest:
                best, highest = mix, found
    return best


def fit_neighbours(graph: Graph, settings: ValidationSettings, context: Context) -> Neighbours:
    with context.stage("neighbours", graph.item_count, "items"):
        side = _by_side_information(graph, context)
        kinds = _by_edges(graph) | side
        mix = _tuned(list(kinds), graph.has_times, _recall_of_mixes(graph, settings, side))
        each = _side_by_side(Csr.identity(graph.backend, graph.item_count), [*mix.weights.values()])
        budget = len(kinds) * NEIGHBOURS + 1
        matrix = _best_ends((each, _stacked(kinds)), _factors(graph, mix.power), budget)
    return Neighbours(matrix, mix.half_life)
