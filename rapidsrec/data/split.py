"""Validation splits: edges held out of the graph, against uniform non-edges."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rapidsrec.backend import Array
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.engines.builtin import Engine
from rapidsrec.ops.arrays import derive_seed, distinct, is_member, permutation, random_words
from rapidsrec.ops.csr import pair_keys, split_keys
from rapidsrec.ops.ranks import ranks, score_order
from rapidsrec.settings import MAX_SEED, Settings, within
from rapidsrec_kernels.portable.hashing import RANGE

MIN_CLASS_SIZE = 5
MIN_FOLDS = 2
# Each fold in time also loses the later folds' edges.
MAX_FOLDS_IN_TIME = 3
JUDGED_SHARE = 0.15
# One fold of this many edges is enough. From a larger one, a sample of the users gives the rows.
AMPLE_EDGES = 200_000


class SplitError(Exception):
    """The training edges cannot be split."""


@dataclass(frozen=True, kw_only=True)
class ValidationSettings(Settings):
    split: Literal["pair", "row"] = "pair"
    share: float = within(0.001, 0.5, default=0.1)
    positives: int = within(1, 10**9, default=100_000)  # wanted of all folds of a split by pair
    negatives: int = within(1, 20, default=1)  # per positive, in a split by pair
    seed: int = within(0, MAX_SEED, default=202)

    @property
    def most_positives(self) -> int:
        """Of one fold."""
        return max(AMPLE_EDGES, self.positives)


@dataclass(frozen=True, eq=False)
class Validation:
    graph: Graph  # without the held-out edges
    pairs: Pairs
    labels: Array  # bool, one per pair


@dataclass(frozen=True, eq=False)
class Fold(Validation):
    """Pairs that are neither judged nor matched train the stacker."""

    judged: Array  # bool: edges and as many uniform non-edges, kept for stopping and for metrics
    matched: Array  # bool: non-edges among the judged edges' own users and items


def _non_edges(graph: Graph, count: int, seed: int, engine: Engine) -> Array:
    """The distinct keys of `count` uniform draws."""
    keys = distinct(pair_keys(*engine.non_edges(graph.reads, count, seed), graph.item_count))
    if len(keys) < 2:
        raise SplitError("too few non-edges to sample negatives: every draw gave the same pair")
    return keys


def _check_sizes(graph: Graph, held: int, needed: int) -> None:
    if held < needed:
        raise SplitError(
            f"too few edges to validate: {held} of {graph.reads.nnz:,} distinct edges would be "
            f"held out, and {needed} are needed"
        )
    if graph.non_edge_count < needed:
        raise SplitError(
            f"too few non-edges to sample negatives: only {graph.non_edge_count} of the "
            f"{graph.user_count - 1:,} x {graph.item_count - 1:,} user-item pairs are not edges"
        )


def split_by_row(
    graph: Graph,
    row_keys: Array,
    settings: ValidationSettings,
    engine: Engine,
    needed: int = MIN_CLASS_SIZE,
) -> Validation:
    """`row_keys` are sorted and keep their repeats, so a held-out edge can remain in the graph."""
    backend, seed = graph.backend, settings.seed
    count = round(len(row_keys) * settings.share)
    shuffled = row_keys[permutation(backend, len(row_keys), derive_seed(seed, 0))]
    positives = distinct(shuffled[:count])
    _check_sizes(graph, len(positives), needed)
    negatives = _non_edges(graph, count, derive_seed(seed, 1), engine)
    keys = distinct(backend.xp.concatenate([positives, negatives]))
    pairs = Pairs.from_keys(keys, graph.item_count, comparable=True)
    rest = graph.with_reads(is_member(graph.reads.keys, backend.xp.sort(shuffled[count:])))
    return Validation(rest, pairs, is_member(keys, positives))


def _fold(
    graph: Graph,
    rest: Graph,
    positives: Array,
    settings: ValidationSettings,
    seed: int,
    engine: Engine,
) -> Fold:
    backend, items = graph.backend, graph.item_count
    join = backend.xp.concatenate
    negatives = _non_edges(graph, len(positives) * settings.negatives, derive_seed(seed, 0), engine)
    if len(positives) > (enough := settings.most_positives):
        sampled = random_words(backend, graph.user_count, seed) < RANGE * enough / len(positives)
        positives, negatives = (keys[sampled[keys // items]] for keys in (positives, negatives))
    negatives = negatives[permutation(backend, len(negatives), derive_seed(seed, 1))]
    count = max(round(min(len(positives), len(negatives)) * JUDGED_SHARE), 1)
    # The edges are in random order, so this gives each user a random one of the same items.
    users, popular = split_keys(positives[:count], items)
    matched = pair_keys(users, backend.xp.roll(popular, 1), items)
    matched = matched[~is_member(matched, graph.reads.keys)]
    matched = distinct(matched[~is_member(matched, backend.xp.sort(negatives[count:]))])
    keys = distinct(join([positives, negatives, matched]))
    return Fold(
        rest,
        Pairs.from_keys(keys, items),
        is_member(keys, graph.reads.keys),
        is_member(keys, distinct(join([positives[:count], negatives[:count]]))),
        is_member(keys, matched),
    )


def _latest_first(graph: Graph, shuffled: Array, seed: int) -> Array:
    """Edges by the share of their user's edges that are later, with ties in shuffled order."""
    backend, reads = graph.backend, graph.reads
    order = shuffled[backend.xp.argsort(-graph.details["time"][shuffled], kind="stable")]
    place = backend.xp.empty(reads.nnz, dtype=np.float32)
    place[order] = backend.xp.arange(reads.nnz, dtype=np.float32)
    later = ranks(place, reads.rows)[1] - 0.5
    rounding = (random_words(backend, graph.user_count, seed) / RANGE)[reads.rows]
    return score_order(((later + rounding) / reads.degrees[reads.rows]).astype(np.float32))


def fold_count(graph: Graph, settings: ValidationSettings) -> int:
    """More on a smaller graph."""
    size = max(int(graph.reads.nnz * settings.share), 1)
    if size >= settings.most_positives:
        return 1
    most = graph.reads.nnz // size
    if "time" in graph.details:
        most = min(most - 1, MAX_FOLDS_IN_TIME)
    return min(max(round(settings.positives / size), MIN_FOLDS), most)


def split_by_pair(graph: Graph, settings: ValidationSettings, engine: Engine) -> list[Fold]:
    """Folds that hold out disjoint sets of distinct edges: with times, each user's latest."""
    backend, edges, in_time = graph.backend, graph.reads.nnz, "time" in graph.details
    size = int(edges * settings.share)
    _check_sizes(graph, size, MIN_CLASS_SIZE)
    order = permutation(backend, edges, derive_seed(settings.seed, 0))
    if in_time:
        order = _latest_first(graph, order, settings.seed)
    folds = []
    for first in range(0, fold_count(graph, settings) * size, size):
        held, seed = order[first : first + size], derive_seed(settings.seed, first + 1)
        kept = backend.xp.ones(edges, dtype=bool)
        kept[order[: first + size] if in_time else held] = False
        positives = graph.reads.keys[held[permutation(backend, size, seed)] if in_time else held]
        folds.append(_fold(graph, graph.with_reads(kept), positives, settings, seed, engine))
    return folds
