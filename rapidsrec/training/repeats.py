"""The third stacker, for lists that may hold repeats: which of a user's items will come again."""

from functools import cached_property

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.matrix import FeatureMatrix
from rapidsrec.ops.arrays import distinct, distinct_with_inverse, is_member, ratio
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import pair_keys
from rapidsrec.ranking.stacker import Stacker, fit_weighted
from rapidsrec.ranking.trees import Labelled, TreeSettings
from rapidsrec.recipes.tables import ValidationSettings
from rapidsrec.runtime.context import Context
from rapidsrec.training.folds import held_out_events, is_cut_by_user

TREES = TreeSettings(trees=80, learning_rate=0.1, max_depth=4, colsample_bytree=1, reg_lambda=1)
MOST_ROWS = 200_000
HALF_LIVES = (3, 20)  # in events of the user


class RepeatColumns:
    """For each interaction of a graph. They keep their meanings, as a family's columns do."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @cached_property
    def _columns(self) -> dict[str, Array]:
        graph, xp, edges = self.graph, self.graph.backend.xp, self.graph.interactions
        events, edge_of = graph.events, distinct_with_inverse(graph.event_keys())[1]
        counts, users, items = xp.bincount(edge_of), edges.rows, edges.indices
        # Not the user's degree: where histories are capped, it tells what was held out.
        columns = {"events": counts, "item_degree": edges.T.degrees[items]}
        for name, nodes, side in (("user", users, edges), ("item", items, edges.T)):
            totals, others = xp.bincount(nodes, counts)[nodes], side.degrees[nodes] - 1
            columns[f"share_of_{name}"] = counts / totals
            columns[f"{name}_repeats"] = (totals - counts - others) / (others + 3)
        for code in range(graph.type_count):
            columns[f"type{code + 1}"] = xp.bincount(edge_of, 1.0 * (events.types == code))
        if graph.total_weights is not None:
            columns["weight"] = graph.total_weights
        if graph.has_times:
            last, sequences = graph.latest_places.astype(np.int64), graph.sequences
            columns["age"] = graph.sequences.ages[last]
            columns["mean_age"] = ratio(xp.bincount(edge_of, graph.sequences.ages), counts)
            for life in HALF_LIVES:
                weights = xp.maximum(0.5 ** (sequences.later / life), 1e-30)
                columns[f"recent{life}"] = sequences.histories(weights).data
            if events.types is not None:
                columns["last_type"] = events.types[last]
        return {f"repeats.{name}": column.astype(np.float32) for name, column in columns.items()}

    def of(self, users: Array) -> tuple[Pairs, FeatureMatrix]:
        """Every interaction of these sorted users."""
        edges = self.graph.interactions
        at = edges.entries(users)[1]
        columns = {name: column[at] for name, column in self._columns.items()}
        return Pairs(edges.rows[at], edges.indices[at]), FeatureMatrix(columns)


def fit_repeater(graph: Graph, settings: ValidationSettings, context: Context) -> Stacker | None:
    """It learns from events that are held out as the folds' are. None if none of those repeats.

    Its `about` says what such a user takes besides: "new_items", and the "new_share" who take any.
    """
    xp, events = graph.backend.xp, graph.events
    if len(events) == graph.interactions.nnz or (graph.is_one_type and not graph.has_times):
        return None
    earlier, later = held_out_events(graph, settings)
    users = distinct(later.users)
    users = users[earlier.interactions.degrees[users] > 0]
    users = users[:: int(earlier.interactions.degrees[users].sum()) // MOST_ROWS + 1]
    if not len(later := later[is_member(later.users, users)]):
        return None
    pairs, matrix = RepeatColumns(earlier).of(users)
    if is_cut_by_user(graph, settings):  # the next event follows from order alone
        matrix = FeatureMatrix({k: v for k, v in matrix.columns.items() if not k.endswith("age")})
    taken = distinct(pair_keys(later.users, later.items, graph.item_count))
    labels = is_member(pair_keys(pairs.users, pairs.items, graph.item_count), taken)
    if not labels.any():
        return None
    new = taken[~is_member(taken, earlier.interactions.keys)]
    rates = {"new_items": len(new), "new_share": len(distinct(new // graph.item_count))}
    rows = Labelled(matrix.rows(xp.arange(len(pairs))), labels, pairs.users)
    stacker = fit_weighted(list(matrix.columns), rows, TREES, context, "repeats fit")
    return stacker.with_parts({}, **{name: count / len(users) for name, count in rates.items()})
