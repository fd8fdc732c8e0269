"""The ranker's own columns. Each depends on a history and an item, and costs what is near them.

Saved rankers find them by name, so a column that changes its meaning needs a new name.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import degrees, recency
from rapidsrec.features.common.family import Columns, family
from rapidsrec.features.common.matrix import Features
from rapidsrec.ops.arrays import owners, ratio
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.tables import pair_dots, row_norms, sparse_product, unit_rows
from rapidsrec.ops.two_hop import statistics_of_runs
from rapidsrec.retrieval.bridges import bridges_of, views_of_users
from rapidsrec.retrieval.histories import Histories
from rapidsrec.retrieval.neighbours import Neighbours

PREFIX = "list_"  # of every name here, and of no family's
# Centred vectors may add up to this share of their lengths or less, and so only to rounding.
CANCELLED = 1e-3


class Space(NamedTuple):
    """The sum of a history's vectors is compared with the item's."""

    views: tuple[str, ...]
    summed: Array
    compared: Array
    norms: Array  # of `compared`
    usual: Array  # each item's cosine to the sum of all histories


def _space(graph: Graph, summed: Array, compared: Array) -> Space:
    xp, norms = graph.backend.xp, row_norms(compared)
    items = Csr.identity(graph.backend, graph.item_count).indices
    counts = graph.interactions.T.degrees.astype(np.float32)
    everyone = Csr(xp.asarray([0, len(items)], np.int32), items, counts, (1, len(items)))
    total = sparse_product(everyone, summed[None])[0]
    total *= row_norms(total)[0] > CANCELLED * (counts * row_norms(summed)).sum()
    total = unit_rows(total)[None]
    usual = ratio(pair_dots(total, xp.zeros_like(items), items, compared[None]), norms)
    views = ("mixed", "last") if graph.has_times else ("mixed", "rare", "near")
    return Space(views, summed, compared, norms, usual)


def _spaces(features: Features, content: Array | None) -> dict[str, Space]:
    tables = {} if content is None else {"content": (content, content)}
    for name in features.configs:
        if tables_of := family(name).item_vectors:
            found = tables_of(features.prepared(name), features.graph)
            tables |= {f"{name}_{label}": pair for label, pair in found.items()}
    return {name: _space(features.graph, *pair) for name, pair in tables.items()}


def _item_columns(graph: Graph, found: Neighbours) -> dict[str, Array]:
    xp, users, neighbours = graph.backend.xp, graph.interactions.T.degrees, found.matrix
    columns = graph.item_degrees() | degrees.prepare(degrees.Config(), [], graph).of_items
    columns |= recency.item_columns(graph) if graph.has_times else {}
    columns["weight_out"] = given = neighbours.row_sums(xp.ones(graph.item_count, np.float32))
    columns["neighbours_mean_degree"] = ratio(neighbours.row_sums(xp.log1p(users)), given)
    # What the item gets from a typical history, which its sum from this one is set against.
    columns["weight_in"] = taken = neighbours.column_sums(xp.ones(graph.item_count))
    columns["weight_from_users"] = neighbours.column_sums(users)
    columns["weight_in_two_steps"] = neighbours.column_sums(taken)
    if (regression := found.regression) is not None:
        columns["coefficients"] = regression.row_sums(xp.ones(graph.item_count, np.float32))
    return {name: values.astype(np.float32) for name, values in columns.items()}


class _Rows:
    """Pairs, once for each of several views, so that one launch takes them all."""

    def __init__(self, histories: Histories, pairs: Pairs) -> None:
        self._histories, self._items = histories, pairs.items
        self._xp = xp = histories.seen.backend.xp
        self._starts = xp.searchsorted(pairs.users, histories.users)
        self._runs: dict[int, tuple[Array, Array]] = {}

    def _shifted(self, values: Array, step: int, times: int) -> Array:
        return (values + self._xp.arange(times, dtype=values.dtype)[:, None] * step).ravel()

    @cached_property
    def places(self) -> Array:
        """Of each pair's user, among those of the histories."""
        return owners(self.runs(1)[1])

    def stacked(self, views: tuple[str, ...]) -> Csr:
        if (key := " ".join(views)) not in self._histories and len(views) > 1:
            self._histories[key] = Csr.stacked([self._histories[view] for view in views])
        return self._histories[key]

    def rows(self, times: int) -> Array:
        """Of `stacked`."""
        return self._shifted(self.places, len(self._starts), times)

    def runs(self, times: int) -> tuple[Array, Array]:
        """Of `rows`."""
        if times not in self._runs:
            xp, count = self._xp, len(self._items)
            offsets = xp.full(times * len(self._starts) + 1, times * count, dtype=np.int64)
            offsets[:-1] = self._shifted(self._starts, count, times)
            self._runs[times] = xp.arange(len(offsets) - 1, dtype=np.int32), offsets
        return self._runs[times]

    def items(self, times: int) -> Array:
        return self._items if times == 1 else self._xp.concatenate([self._items] * times)


class ListColumns:
    def __init__(self, features: Features, neighbours: Neighbours) -> None:
        graph = features.graph
        self._xp = xp = graph.backend.xp
        self._neighbours = neighbours
        self.content = None if graph.content is None else unit_rows(graph.content)
        self._bridges = bridges_of(graph, neighbours)
        self._spaces = _spaces(features, self.content)
        self._user_links = views_of_users(graph)
        self._of_items = _item_columns(graph, neighbours)
        self._rarities = xp.maximum(self._of_items["item_degree"], 1) ** -0.5
        # Summed over a history.
        logs = xp.log1p(self._of_items["item_degree"])
        self._totals = graph.backend.table(1, graph.item_count, 32)
        self._totals[0, :, :3] = xp.stack(
            [xp.ones_like(logs), logs, self._of_items["weight_out"]], axis=1
        )

    def add_views(self, histories: Histories) -> None:
        """Those that need more than a history's own items."""
        histories["near"] = self._neighbours.near(histories["mixed"], histories.seen)
        histories["rare"] = replace(own := histories["all"], data=self._rarities[own.indices])
        for name, links in self._user_links.items():
            histories[name] = links.take(histories.users)

    def _of_histories(self, histories: Histories) -> Columns:
        count, logs, weight = sparse_product(histories["mixed"], self._totals)[0, :, :3].T
        yield "user_degree", histories.seen.degrees
        yield "user_items_mean_degree", ratio(logs, count)
        yield "user_weight", weight
        for name in self._user_links:
            yield f"{name}_degree", histories[name].degrees

    def for_pruner(self, histories: Histories, pairs: Pairs) -> Columns:
        """The columns that tell most for their cost. `pairs` are of the users of `histories`."""
        rows = _Rows(histories, pairs)
        for name, values in self._of_histories(histories):
            yield f"list_degrees.{name}", values.astype(np.float32)[rows.places]
        for name, values in self._of_items.items():
            yield f"list_degrees.{name}", values[pairs.items]
        yield from self._across_bridges(rows, prunes=True)
        for name, (views, summed, compared, norms, usual) in self._spaces.items():
            sums, lengths = sparse_product(rows.stacked(views), summed[None]), norms[pairs.items]
            sums *= ratio(1.0, row_norms(sums))[:, None]
            dots = pair_dots(sums, rows.rows(len(views)), rows.items(len(views)), compared[None])
            yield f"list_vectors.{name}_usual", usual[pairs.items]
            yield f"list_vectors.{name}_norm", lengths
            cosines = dots.reshape(len(views), -1) / self._xp.maximum(lengths, 1e-20)
            for view, column in zip(views, cosines, strict=True):
                yield f"list_vectors.{name}_{view}", column

    def others(self, histories: Histories, pairs: Pairs) -> Columns:
        return self._across_bridges(_Rows(histories, pairs), prunes=False)

    def _across_bridges(self, rows: _Rows, prunes: bool) -> Columns:
        for name, (views, onward, back, statistics, own) in self._bridges.items():
            if own != prunes:
                continue
            anchors, items = rows.runs(len(views)), rows.items(len(views))
            found = statistics_of_runs(rows.stacked(views), onward, back, *anchors, items)
            for statistic in statistics:
                for view, column in zip(
                    views, found[statistic].reshape(len(views), -1), strict=True
                ):
                    yield f"{name}_{view}_{statistic}", column
