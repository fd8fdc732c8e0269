"""Folds: edges held out of the graph, against non-edges."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rapidsrec.data.copies import copied_relations, fold_without_copies
from rapidsrec.data.dataset import Dataset
from rapidsrec.data.events import Events
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.data.split import held_rows, share_later
from rapidsrec.engines.sampling import Sampler
from rapidsrec.ops.arrays import derive_seed, distinct, is_member, permutation, random_words
from rapidsrec.ops.backend import Array, to_host
from rapidsrec.ops.csr import Csr, pair_keys, split_keys
from rapidsrec.ops.sampling import Weights, weighted_draws
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.recipes.tables import MOST_NEGATIVES, ValidationSettings
from rapidsrec.training.weights import node_weights
from rapidsrec_kernels.portable.hashing import RANGE

MIN_CLASS_SIZE = 5
MIN_FOLDS = 2
# Each fold in time also loses the later folds' edges.
MAX_FOLDS_IN_TIME = 3
VALIDATION_SHARE = 0.15
# Folds by date need users who come back: this share of their users, and enough events of theirs.
RETURNING_SHARE, RETURNING_EVENTS = 0.05, 500


class SplitError(Exception):
    """The training edges cannot be split."""


@dataclass(frozen=True, eq=False)
class Fold:
    """Each array has a value per pair. Pairs that are not held out train the scorer."""

    graph: Graph  # without the fold's edges
    pairs: Pairs
    labels: Array
    is_validation: Array  # edges and as many non-edges: for stopping, and for metrics
    is_same_user: Array  # non-edges of the validation edges' own users
    is_matched: Array  # non-edges among the validation edges' own users and items
    weights: Weights | None = None  # of each user and item, by which the non-edges were drawn

    @cached_property
    def is_held_out(self) -> Array:
        return self.is_validation | self.is_same_user | self.is_matched

    def is_typical(self) -> Array:
        """False where an end lost all its edges, if the whole graph has few nodes with none."""
        assert self.weights is not None
        edges, ends, found = self.graph.interactions, (self.pairs.users, self.pairs.items), []
        for side, weights, nodes in zip((edges, edges.T), self.weights, ends, strict=True):
            is_bare = side.degrees[:-1] == 0  # all weigh 1 if they are as common as the fold says
            found.append(~is_bare[nodes] | (weights[:-1][is_bare] == 1).all())
        return found[0] & found[1]


def _non_edges(
    graph: Graph, count: int, seed: int, sampler: Sampler, weights: Weights | None = None
) -> Array:
    """The distinct keys of `count` draws."""
    ends = sampler.non_edges(graph.interactions, count, seed, weights)
    keys = distinct(pair_keys(*ends, graph.item_count))
    if graph.is_one_type:
        keys = keys[~is_member(keys, graph.barred.keys)]
    if len(keys) < 2 and weights is not None:
        return _non_edges(graph, count, seed, sampler)
    if len(keys) < 2:
        raise SplitError("too few non-edges to sample negatives: every draw gave the same pair")
    return keys


def _check_sizes(graph: Graph, held: int, needed: int) -> None:
    if held < needed:
        raise SplitError(
            f"too few edges to validate: {held} of {graph.interactions.nnz:,} distinct edges "
            f"would be held out, and {needed} are needed"
        )
    if graph.non_edge_count < needed:
        raise SplitError(
            f"too few non-edges to sample negatives: only {graph.non_edge_count} of the "
            f"{graph.user_count - 1:,} x {graph.item_count - 1:,} user-item pairs are not edges"
        )


def split_by_row(
    graph: Graph, settings: ValidationSettings, sampler: Sampler, needed: int = MIN_CLASS_SIZE
) -> Fold:
    """Events are held out, so a repeated edge can be in the fold and remain in its graph."""
    row_keys = graph.backend.xp.sort(graph.event_keys())
    backend, seed = graph.backend, settings.seed
    count = round(len(row_keys) * settings.share)
    shuffled = row_keys[permutation(backend, len(row_keys), derive_seed(seed, 0))]
    positives = distinct(shuffled[:count])
    _check_sizes(graph, len(positives), needed)
    negatives = _non_edges(graph, count, derive_seed(seed, 1), sampler)
    keys = distinct(backend.xp.concatenate([positives, negatives]))
    pairs = Pairs.from_keys(keys, graph.item_count, comparable=True)
    rest = graph.with_edges(is_member(graph.interactions.keys, backend.xp.sort(shuffled[count:])))
    every = backend.xp.ones(len(keys), dtype=bool)
    return Fold(rest, pairs, is_member(keys, positives), every, ~every, ~every)


def _side_weights(edges: Csr, held_out: Array) -> Array:
    """The padding node is never drawn."""
    xp = edges.backend.xp
    return xp.concatenate([node_weights(edges.degrees[:-1], held_out), xp.zeros(1)])


def _fold(
    graph: Graph,
    rest: Graph,
    positives: Array,
    settings: ValidationSettings,
    seed: int,
    sampler: Sampler,
) -> Fold:
    backend, items = graph.backend, graph.item_count
    join = backend.xp.concatenate
    held, edges = split_keys(positives, items), rest.interactions
    weights = _side_weights(edges, held[0]), _side_weights(edges.T, held[1])
    count = len(positives) * negatives_per_edge(graph, settings)
    negatives = _non_edges(graph, count, derive_seed(seed, 0), sampler, weights)
    if len(positives) > (enough := settings.most_positives):
        sampled = random_words(backend, graph.user_count, seed) < RANGE * enough / len(positives)
        positives, negatives = (keys[sampled[keys // items]] for keys in (positives, negatives))
    negatives = negatives[permutation(backend, len(negatives), derive_seed(seed, 1))]
    count = max(round(min(len(positives), len(negatives)) * VALIDATION_SHARE), 1)
    users, popular = split_keys(positives[:count], items)
    trained_on = backend.xp.sort(join([negatives[count:], graph.barred.keys]))

    def non_edges_of_users(their_items: Array) -> Array:
        keys = distinct(pair_keys(users, their_items, items))
        return keys[~is_member(keys, trained_on)]

    same_user = non_edges_of_users(weighted_draws(weights[1], count, derive_seed(seed, 2)))
    matched = non_edges_of_users(backend.xp.roll(popular, 1))  # the edges are in random order
    keys = distinct(join([positives, negatives, same_user, matched]))
    return Fold(
        rest,
        Pairs.from_keys(keys, items),
        is_member(keys, graph.interactions.keys),
        is_member(keys, distinct(join([positives[:count], negatives[:count]]))),
        is_member(keys, same_user),
        is_member(keys, matched),
        weights,
    )


def is_cut_by_user(graph: Graph, settings: ValidationSettings) -> bool:
    """Whether a fold holds out each user's last edge, rather than the log's latest.

    So it must where few users come back, as in a log of visits: a cut by date would leave no
    histories to learn from.
    """
    if not graph.has_times or settings.predict == "next":
        return graph.has_times
    users, cut = graph.events.users, int(len(graph.events) * (1 - settings.share))
    is_earlier = graph.backend.xp.zeros(graph.user_count, dtype=bool)
    is_earlier[users[:cut]] = True
    returning = int(is_earlier[later := distinct(users[cut:])].sum())
    events, enough = int(is_earlier[users[cut:]].sum()), min(RETURNING_EVENTS, len(users[cut:]) / 2)
    too_few = returning < RETURNING_SHARE * len(later) or events < enough
    return too_few and int((graph.interactions.degrees > 1).sum()) > max(returning, MIN_CLASS_SIZE)


def held_out_events(graph: Graph, settings: ValidationSettings) -> tuple[Graph, Events]:
    """The graph without some events, and those events, chosen as a fold chooses its edges."""
    events = graph.events
    split = "last" if is_cut_by_user(graph, settings) else "time" if graph.has_times else "random"
    # A random split holds out whole pairs, so each event is made a pair of its own...
    ends = to_host(events.users), np.arange(len(events))
    if graph.kind == "undirected" and split == "random":  # ...unless it has a reverse
        ends = tuple(np.sort([ends[0], to_host(events.items)], axis=0))
    times = to_host(events.times) if graph.has_times else None
    is_held = graph.backend.xp.asarray(
        held_rows(*ends, times, split, settings.share, settings.seed)
    )
    return graph.with_events(~is_held), events[is_held]


def fold_size(graph: Graph, settings: ValidationSettings) -> int:
    """About how many edges each fold holds out."""
    if is_cut_by_user(graph, settings):
        return int((graph.interactions.degrees > 1).sum())
    ways = 1 + (graph.kind == "undirected")
    return int(graph.interactions.nnz * settings.share) // ways * ways


def fold_count(graph: Graph, settings: ValidationSettings) -> int:
    """More on a smaller graph."""
    size = max(fold_size(graph, settings), 1)
    if size >= settings.most_positives:
        return 1
    most = graph.interactions.nnz // size
    if graph.has_times:
        most = min(most - 1, MAX_FOLDS_IN_TIME)
    return min(max(round(settings.positives / size), MIN_FOLDS), most)


def negatives_per_edge(graph: Graph, settings: ValidationSettings) -> int:
    edges = max(fold_size(graph, settings) * fold_count(graph, settings), 1)
    return max(min(settings.fewest_negatives // edges, MOST_NEGATIVES), settings.negatives)


def _turns(graph: Graph, settings: ValidationSettings, shuffled: Array) -> Array:
    """For each edge, the number of the fold that would hold it out: with times, latest first."""
    xp, edges, size = graph.backend.xp, graph.interactions, fold_size(graph, settings)
    turns, places = xp.empty(edges.nnz, dtype=np.int64), xp.arange(edges.nnz)
    if not graph.has_times:
        turns[shuffled] = places // size
    elif not is_cut_by_user(graph, settings):
        assert graph.latest_times is not None
        turns[shuffled[xp.argsort(-graph.latest_times[shuffled], kind="stable")]] = places // size
    else:
        later = share_later(graph.latest_places, edges.rows, 0.5) * edges.degrees[edges.rows]
        turns[:] = later.astype(np.int64)
        turns[turns == edges.degrees[edges.rows] - 1] = edges.nnz  # a user's first edge stays
    if graph.kind == "undirected":
        return xp.minimum(turns, turns[xp.argsort(_reversed_keys(edges))])
    return turns


def _reversed_keys(edges: Csr) -> Array:
    return pair_keys(edges.indices, edges.rows, edges.shape[1])


def _shuffled(graph: Graph, seed: int) -> Array:
    """The interactions in random order, with both directions of an undirected edge together."""
    xp, edges = graph.backend.xp, graph.interactions
    order = permutation(graph.backend, edges.nnz, seed)
    if graph.kind != "undirected":
        return order
    order = order[edges.rows[order] < edges.indices[order]]
    return xp.stack([order, xp.argsort(_reversed_keys(edges))[order]], axis=1).ravel()


def _with_earlier_dislikes(graph: Graph, rest: Graph, by_user: bool) -> Graph:
    """`rest`, less the dislikes that came after the first event that it lacks."""
    if not (graph.has_times and graph.dislikes):
        return rest
    lost = graph.events[~rest.interactions.holds(graph.events.users, graph.events.items)]
    limits = np.full(graph.user_count, np.inf)
    np.minimum.at(limits, to_host(lost.users), to_host(lost.times))
    if not by_user:
        limits[:] = np.sort(to_host(graph.latest_times))[rest.interactions.nnz]
    is_earlier = graph.dislikes.times < graph.backend.xp.asarray(limits)[graph.dislikes.users]
    return replace(rest, dislikes=graph.dislikes[is_earlier])


def split_by_pair(graph: Graph, settings: ValidationSettings, sampler: Sampler) -> list[Fold]:
    """Folds that hold out disjoint sets of distinct edges. With times, none sees a later edge."""
    size, folds = fold_size(graph, settings), []
    _check_sizes(graph, size, MIN_CLASS_SIZE)
    shuffled = _shuffled(graph, derive_seed(settings.seed, 0))
    turns = _turns(graph, settings, shuffled)
    for number in range(fold_count(graph, settings)):
        if len(held := shuffled[turns[shuffled] == number]) < MIN_CLASS_SIZE:
            break
        rest = graph.with_edges(turns > number if graph.has_times else turns != number)
        rest = _with_earlier_dislikes(graph, rest, is_cut_by_user(graph, settings))
        seed = derive_seed(settings.seed, number * size + 1)
        folds.append(_fold(graph, rest, graph.interactions.keys[held], settings, seed, sampler))
    return folds


def cut_folds(dataset: Dataset, recipe: Recipe, sampler: Sampler) -> list[Fold]:
    if recipe.is_pairwise:
        folds = split_by_pair(dataset.graph, recipe.validation, sampler)
    elif dataset.graph.is_one_type:
        raise SplitError(
            f'a graph with one type of node needs split = "pair", unlike {recipe.name}'
        )
    else:
        folds = [split_by_row(dataset.graph, recipe.validation, sampler, recipe.stacker.folds)]
    copies = copied_relations(dataset)
    return [replace(f, graph=fold_without_copies(dataset, copies, f.graph)) for f in folds]
