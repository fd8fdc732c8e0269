"""Finding each item's neighbours: a mix of several kinds, chosen on held-out events."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from rapidsrec.data.events import Events
from rapidsrec.data.graph import Graph
from rapidsrec.engines.estimators import Estimators
from rapidsrec.features.common.nearest import NearestItems
from rapidsrec.features.common.steps import SOON, damped, either_way
from rapidsrec.ops.arrays import distinct, is_member
from rapidsrec.ops.backend import Array, Rebuildable
from rapidsrec.ops.csr import Csr, pair_keys
from rapidsrec.ops.paths import Chain
from rapidsrec.ops.pushes import SampledProducts
from rapidsrec.ops.tables import pair_dots, unit_rows
from rapidsrec.recipes.tables import ValidationSettings
from rapidsrec.retrieval.histories import Views
from rapidsrec.retrieval.neighbours import Mix, Neighbours
from rapidsrec.runtime.context import Context
from rapidsrec.training.folds import held_out_events
from rapidsrec.training.regression import coefficients

NEIGHBOURS, BUDGET = 100, 20_000  # of an item, and the edges that are followed to find them
# Neighbours by content are fewer, and are among this many of the most popular items.
ALIKE, SEARCHED_ITEMS = 30, 30_000
TUNING_USERS, LIST_LENGTH = 2500, 20
WEIGHTS = (0.0, 0.3, 1.0, 3.0)
POWERS = (-0.15, 0.0, 0.15, 0.3, 0.5, 0.7)
HALF_LIVES = (None, 1.0, 3.0, 10.0, 30.0)


def _best_ends(chain: Chain, items: Array, factors: Array, budget: int = BUDGET) -> Csr:
    """Of the paths from each of these items to others: a row for each, in no order."""
    backend, size = chain[0].backend, chain[-1].shape[1]
    paths = SampledProducts([chain], backend.xp.full(size, budget, dtype=np.int64))
    best = paths.best(items, factors, Csr.identity(backend, size), min(NEIGHBOURS, size))
    return Csr.from_slots(*best, size)


def _by_content(graph: Graph, items: Array, estimators: Estimators) -> dict[str, Csr]:
    """No held-out event changes these."""
    if graph.content is None or not graph.content.any():
        return {}
    xp, unit, order = graph.backend.xp, unit_rows(graph.content), graph.by_popularity
    search = NearestItems(unit, order[unit.any(axis=1)[order]][:SEARCHED_ITEMS], estimators)
    nearest = search(unit[items], ALIKE + 1)
    cosines = pair_dots(unit[None], items.repeat(nearest.shape[1]), nearest.ravel())
    cosines = cosines.reshape(nearest.shape)
    nearest = xp.where((nearest != items[:, None]) & (cosines > 1e-6), nearest, -1)
    return {"content": Csr.from_slots(nearest, cosines**3, graph.item_count)}


def _by_edges(graph: Graph, items: Array) -> dict[str, Csr]:
    edges, ones = graph.interactions, graph.backend.xp.ones(graph.item_count, dtype=np.float32)
    chains: dict[str, Chain] = {"users": (edges.T.normalised(0.5, 0), edges.normalised(0.5, 0.4))}
    if graph.item_links.nnz:
        chains["links"] = (graph.item_links.with_self_loops().symmetrically_normalised(),) * 2
    if graph.has_times:
        sequences = graph.sequences
        chains["transitions"] = (either_way(damped(sequences.transitions(SOON), sequences)),)
    return {name: _best_ends(chain, items, ones) for name, chain in chains.items()}


def _every_item(graph: Graph) -> Array:
    return graph.backend.xp.arange(graph.item_count, dtype=np.int32)


def _row_length(kind: Csr) -> float:
    """Of a typical row."""
    return (float((kind.data**2).sum()) / max(int((kind.degrees > 0).sum()), 1)) ** 0.5 or 1.0


def _side_by_side(matrix: Csr, weights: list[float]) -> Csr:
    """To multiply the kinds by, when they are stacked."""
    (height, width), scaled = matrix.shape, lambda w: replace(matrix, data=matrix.data * w)
    blocks = [(scaled(np.float32(w)), 0, n * width) for n, w in enumerate(weights) if w]
    return Csr.from_blocks(blocks, (height, len(weights) * width))


def _factors(graph: Graph, power: float) -> Array:
    return (graph.interactions.T.degrees + 1).astype(np.float32) ** np.float32(power)


def _recall_of_mixes(
    earlier: Graph, later: Events, kinds: dict[str, Csr]
) -> Callable[[Mix], float]:
    later = later[earlier.interactions.degrees[later.users] > 0]
    xp, size, users = earlier.backend.xp, earlier.item_count, distinct(later.users)
    users = users[:: len(users) // TUNING_USERS + 1]
    if not len(users):
        return lambda mix: 0.0
    due = distinct(pair_keys(later.users, later.items, size))
    shares = 1 / xp.bincount(due // size, minlength=earlier.user_count)[users]
    stacked, seen = Neighbours(Csr.stacked([*kinds.values()]), Mix({})), earlier.barred.take(users)
    histories = cache(lambda half_life: Views.of_graph(earlier, half_life)["mixed"].take(users))

    def recall(mix: Mix) -> float:
        weighted = _side_by_side(histories(mix.half_life), list(mix.weights.values()))
        best = stacked.best(weighted, seen, LIST_LENGTH, _factors(earlier, mix.power))
        is_hit = is_member(pair_keys(users[best.rows], best.indices, size), due)
        return float((shares[best.rows] * is_hit).sum()) / len(users)

    return recall


def _tuned(units: dict[str, float], has_times: bool, recall: Callable[[Mix], float]) -> Mix:
    """One setting at a time. `units` are the weights at which the kinds count alike."""
    best = Mix(units, half_life=HALF_LIVES[2] if has_times else None)
    highest = recall(best)
    for setting in [*["half_life"] * has_times, *list(units)[1:], "power"]:
        changes: list[dict[str, Any]]
        if setting in units:
            changes = [{"weights": best.weights | {setting: w * units[setting]}} for w in WEIGHTS]
        else:
            changes = [{setting: each} for each in (POWERS if setting == "power" else HALF_LIVES)]
        for mix in [mix for change in changes if (mix := replace(best, **change)) != best]:
            if (found := recall(mix)) > highest:
                best, highest = mix, found
    return best


def _mixed(graph: Graph, items: Array, kinds: dict[str, Csr], mix: Mix) -> Csr:
    """A row for each of `items`, as the kinds have, with the strongest first."""
    weights, xp = [mix.weights.get(name, 0) for name in kinds], graph.backend.xp
    each = _side_by_side(Csr.identity(graph.backend, len(items)), weights)
    budgets = xp.full(len(items), len(kinds) * NEIGHBOURS + 1, dtype=np.int64)
    paths = SampledProducts([(each, Csr.stacked([*kinds.values()]))], budgets)
    rows, nothing = xp.arange(len(items), dtype=np.int32), Csr.empty(graph.backend, each.shape)
    count = min(NEIGHBOURS, graph.item_count)
    ends, values = paths.best(rows, _factors(graph, mix.power), nothing, count)
    order = xp.argsort(-values, axis=1)
    ends, values = (xp.take_along_axis(slots, order, axis=1) for slots in (ends, values))
    return Csr.from_slots(ends, values, graph.item_count)


@dataclass(frozen=True, eq=False)
class NeighbourFinder(Rebuildable):
    """For a data set's graph, or any that has fewer of its events."""

    mix: Mix
    by_content: dict[str, Csr]

    @classmethod
    def tuned(cls, graph: Graph, cut: ValidationSettings, context: Context) -> "NeighbourFinder":
        with context.stage("neighbours", graph.item_count, "items"):
            (earlier, later), items = held_out_events(graph, cut), _every_item(graph)
            by_content = _by_content(graph, items, context.engine.estimators)
            kinds = _by_edges(earlier, items) | by_content
            units = {name: 1 / _row_length(kind) for name, kind in kinds.items()}
            recall = _recall_of_mixes(earlier, later, kinds)
            return cls(_tuned(units, graph.has_times, recall), by_content)

    def __call__(self, graph: Graph, context: Context) -> Neighbours:
        with context.stage("neighbours", graph.item_count, "items"):
            kinds = _by_edges(graph, items := _every_item(graph)) | self.by_content
            matrix = _mixed(graph, items, kinds, self.mix)
            if graph.has_times:
                return Neighbours(matrix, self.mix)
            return Neighbours(matrix, self.mix, coefficients(graph.interactions, items, matrix))


def refreshed(old: Neighbours, graph: Graph, items: Array, context: Context) -> Neighbours:
    """With the rows of these sorted items found again, in a graph that has grown."""
    matrix, xp = old.widened(graph.item_count).matrix, graph.backend.xp
    with context.stage("neighbours", len(items), "items"):
        kinds = _by_edges(graph, items)
        if old.mix.weights.get("content"):
            kinds |= _by_content(graph, items, context.engine.estimators)
        rows = _every_item(graph)
        rows[items] = graph.item_count + xp.arange(len(items), dtype=np.int32)
        both = Csr.stacked([matrix, fresh := _mixed(graph, items, kinds, old.mix)])
        if old.coefficients is None:
            return Neighbours(both.take(rows), old.mix)
        values = xp.concatenate([old.coefficients, coefficients(graph.interactions, items, fresh)])
        return Neighbours(both.take(rows), old.mix, values[both.entries(rows)[1]])
