"""Validation splits: edges held out of the graph, against as many uniform non-edges."""

from dataclasses import dataclass, replace
from typing import Literal

from rapidsrec.backend import Array
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.ops.arrays import derive_seed, distinct, is_member, permutation
from rapidsrec.ops.csr import Csr, pair_keys, split_keys
from rapidsrec.ops.sampling import non_edge_keys
from rapidsrec.settings import MAX_SEED, Settings, within

MIN_CLASS_SIZE = 5
MIN_FOLDS = 2
JUDGED_SHARE = 0.15


class SplitError(Exception):
    """The training edges cannot be split."""


@dataclass(frozen=True, kw_only=True)
class ValidationSettings(Settings):
    split: Literal["pair", "row"] = "pair"
    share: float = within(0.001, 0.5, default=0.1)
    positives: int = within(1, 10**9, default=100_000)  # wanted of all folds of a split by pair
    negatives: int = within(1, 20, default=1)  # per positive, in a split by pair
    seed: int = within(0, MAX_SEED, default=202)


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


def _non_edges(graph: Graph, count: int, seed: int) -> Array:
    """The distinct keys of `count` uniform draws. None names the spare user or item."""
    width = graph.item_count - 1
    edges = pair_keys(graph.reads.rows, graph.reads.indices, width)
    keys = distinct(non_edge_keys(edges, (graph.user_count - 1) * width, count, seed))
    if len(keys) < 2:
        raise SplitError("too few non-edges to sample negatives: every draw gave the same pair")
    return keys + keys // width


def _without(graph: Graph, kept_keys: Array) -> Graph:
    reads = Csr.from_edges(*split_keys(kept_keys, graph.item_count), graph.reads.shape)
    return replace(graph, reads=reads)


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
    graph: Graph, row_keys: Array, settings: ValidationSettings, needed: int = MIN_CLASS_SIZE
) -> Validation:
    """`row_keys` are sorted and keep their repeats, so a held-out edge can remain in the graph."""
    backend, seed = graph.backend, settings.seed
    count = round(len(row_keys) * settings.share)
    shuffled = row_keys[permutation(backend, len(row_keys), derive_seed(seed, 0))]
    positives = distinct(shuffled[:count])
    _check_sizes(graph, len(positives), needed)
    negatives = _non_edges(graph, count, derive_seed(seed, 1))
    keys = distinct(backend.xp.concatenate([positives, negatives]))
    pairs = Pairs.from_keys(keys, graph.item_count, comparable=True)
    return Validation(_without(graph, shuffled[count:]), pairs, is_member(keys, positives))


def _fold(graph: Graph, positives: Array, rest: Array, draws: int, seed: int) -> Fold:
    backend, items = graph.backend, graph.item_count
    join = backend.xp.concatenate
    negatives = _non_edges(graph, draws, derive_seed(seed, 0))
    negatives = negatives[permutation(backend, len(negatives), derive_seed(seed, 1))]
    count = max(round(min(len(positives), len(negatives)) * JUDGED_SHARE), 1)
    # The edges are in random order, so this gives each user a random one of the same items.
    users, popular = split_keys(positives[:count], items)
    matched = pair_keys(users, backend.xp.roll(popular, 1), items)
    matched = matched[~is_member(matched, graph.read_keys)]
    matched = distinct(matched[~is_member(matched, backend.xp.sort(negatives[count:]))])
    keys = distinct(join([positives, negatives, matched]))
    return Fold(
        _without(graph, rest),
        Pairs.from_keys(keys, items),
        is_member(keys, graph.read_keys),
        is_member(keys, distinct(join([positives[:count], negatives[:count]]))),
        is_member(keys, matched),
    )


def split_by_pair(graph: Graph, settings: ValidationSettings) -> list[Fold]:
    """Folds that hold out disjoint sets of distinct edges: more of them on a smaller graph."""
    backend, edges = graph.backend, graph.reads.nnz
    size = int(edges * settings.share)
    _check_sizes(graph, size, MIN_CLASS_SIZE)
    count = min(max(round(settings.positives / size), MIN_FOLDS), edges // size)
    keys = graph.read_keys[permutation(backend, edges, derive_seed(settings.seed, 0))]
    return [
        _fold(
            graph,
            keys[first : first + size],
            backend.xp.concatenate([keys[:first], keys[first + size :]]),
            size * settings.negatives,
            derive_seed(settings.seed, first + 1),
        )
        for first in range(0, count * size, size)
    ]
