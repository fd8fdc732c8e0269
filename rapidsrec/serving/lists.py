"""Each user's best new items: retrieved and reranked, or popular ones for an unknown user."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rapidsrec.data.dataset import Dataset
from rapidsrec.data.graph import Pairs
from rapidsrec.engines.tables import Batch
from rapidsrec.features.common.matrix import FeatureMatrix
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.scoring import batch_size
from rapidsrec.ops.arrays import is_member, places_in_runs, ratio, stable_order
from rapidsrec.ops.backend import Array, backend_of, to_host
from rapidsrec.ops.csr import Csr, pair_keys
from rapidsrec.ops.ranks import best_first, is_among_best
from rapidsrec.retrieval.histories import Histories
from rapidsrec.retrieval.sources import PopularSource
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.messages import warn
from rapidsrec.runtime.tasks import start_task
from rapidsrec.training.pruner import PRUNED_LENGTH

PAIRS_PER_BLOCK = 1 << 20
SOURCES = pa.array(["popular", "model", "features", "repeat"])
POPULAR, MODEL, FEATURES, REPEAT = range(len(SOURCES))


class Scored(NamedTuple):
    """Candidates for some users."""

    places: Array  # among the users
    items: Array
    scores: Array
    source: int


class Asked(NamedTuple):
    """What holds for all the lists of one request."""

    allowed: Array | None = None  # a mask of the items
    repeats: bool = False
    is_quick: bool = False
    history: Array | None = None  # the items, in order, of a visitor, who is the only user


def _without_edges(
    fitted: FittedModel, users: Array, which: Array, k: int, allowed: Array | None
) -> Iterator[Scored]:
    """What is popular: among users with the same features, or else among all."""
    shares, by_audience = fitted.popular.shares, fitted.by_audience
    if by_audience is not None:
        is_described = by_audience.audiences.is_described[users[which]]
        if len(described := which[is_described]):
            at, items = by_audience.top(users[described], k, allowed)
            lifts = by_audience.audiences.lifts(Pairs(users[described[at]], items))
            yield Scored(described[at], items, (lifts * shares[items]).clip(0, 1), FEATURES)
        which = which[~is_described]
    if len(which):
        at, items = fitted.popular.top(users[which], k, allowed)
        yield Scored(which[at], items, shares[items], POPULAR)


def _with_edges(
    fitted: FittedModel, users: Array, k: int, asked: Asked, context: Context
) -> Iterator[Scored]:
    """For sorted users."""
    xp, count = context.backend.xp, max(fitted.recipe.ranking.candidates, 2 * k)
    index, allowed = fitted.list_index(context), asked.allowed
    repeater = fitted.repeater if asked.repeats else None
    with context.stage("retrieval", len(users), "users"):
        is_visit = asked.history is not None
        histories = index.visitor(asked.history) if is_visit else index.histories(users)
        pairs = index.candidates(histories, count, allowed)
        if new_items := None if is_visit else fitted.new_items(context.engine.estimators):
            pairs = new_items.added_to(pairs, users, count, allowed)
    if len(pairs):
        cheap = index.for_pruner(histories, pairs, context)
        if fitted.pruner and k <= PRUNED_LENGTH and not repeater:
            merits = fitted.pruner.predict(cheap, context)
            is_kept = is_among_best(merits, pairs.users, fitted.pruner.about["shortlist"])
            if new_items:
                is_kept |= new_items.rivals(pairs, is_kept)
            pairs = pairs[kept := xp.flatnonzero(is_kept)]
            cheap = FeatureMatrix({name: column[kept] for name, column in cheap.columns.items()})
        places = xp.searchsorted(users, pairs.users)
        scores = fitted.ranker.predict(index.for_ranker(histories, pairs, context, cheap), context)
        if new_items:
            scores = new_items.reordered(pairs, scores, k, context)
        if repeater:  # the ranker takes it as given that the user wants something new
            scales = ratio(repeater.about["new_items"], xp.bincount(places, scores))
            scores *= xp.minimum(scales, repeater.about["new_share"])[places]
        yield Scored(places, pairs.items, scores, MODEL)
    if repeater:
        pairs, matrix = fitted.repeat_columns.of(users)
        kept = xp.arange(len(pairs)) if allowed is None else xp.flatnonzero(allowed[pairs.items])
        places = xp.searchsorted(users, pairs.users[kept])
        yield Scored(places, pairs.items[kept], repeater.predict(matrix, context, kept), REPEAT)


def _quick(
    fitted: FittedModel, users: Array, k: int, asked: Asked, context: Context
) -> list[Scored]:
    graph, neighbours = fitted.dataset.graph, fitted.neighbours(context)
    with context.stage("quick lists", len(users), "users"):
        if asked.history is None:
            histories = Histories.of_users(graph, fitted.views, users)
        else:
            histories = Histories.of_visitor(graph, neighbours.mix.half_life, asked.history)
        best = neighbours.best(histories["mixed"], histories.seen, k, asked.allowed)
        found = Scored(best.rows, best.indices, best.data, MODEL)
        return _filled(found, histories.seen, k, asked.allowed, fitted.popular)


def _filled(
    found: Scored, seen: Csr, k: int, allowed: Array | None, popular: PopularSource
) -> list[Scored]:
    """And popular items, with a score of 0, for the rows of `seen` that have fewer than k."""
    xp, (count, size) = seen.backend.xp, seen.shape
    if len(found.items) == count * k:
        return [found]
    short = xp.flatnonzero(xp.diff(xp.searchsorted(found.places, xp.arange(count + 1))) < k)
    at, items = popular.top(short, k, allowed, seen)
    listed = xp.sort(pair_keys(found.places, found.items, size))
    is_new = ~is_member(pair_keys(short[at], items, size), listed)
    scores = xp.zeros(int(is_new.sum()), dtype=np.float32)
    return [found, Scored(short[at][is_new], items[is_new], scores, POPULAR)]


def _in_order(parts: list[Scored], k: int) -> Bundle:
    """The best k of each place."""
    xp = backend_of(parts[0].items).xp
    columns = [(*part[:3], xp.full(len(part.items), part.source, np.int8)) for part in parts]
    place, item, score, source = map(xp.concatenate, zip(*columns, strict=True))
    order, ranks = best_first(score, place)
    top = order[ranks < k]
    return {"place": place[top], "item": item[top], "score": score[top], "source": source[top]}


def _top(fitted: FittedModel, users: Array, k: int, asked: Asked, context: Context) -> Bundle:
    """The best k of one retrieval, as for `block_lists`."""
    xp, allowed = context.backend.xp, asked.allowed
    if asked.history is not None:
        has_edges = xp.ones(1, dtype=bool)
    elif asked.is_quick:
        has_edges = fitted.dataset.graph.interactions.degrees[users] > 0
    else:
        has_edges = fitted.has_leads[users]
    parts = [Scored(xp.empty(0, np.int64), users[:0], xp.empty(0, np.float32), MODEL)]
    if len(known := xp.flatnonzero(has_edges)) < len(users):
        parts += _without_edges(fitted, users, xp.flatnonzero(~has_edges), k, allowed)
    found: Iterable[Scored] = ()
    if len(known) and asked.is_quick:
        found = _quick(fitted, users[known], k, asked, context)
    elif len(known):
        known = known[xp.argsort(users[known])]
        found = _with_edges(fitted, users[known], k, asked, context)
    return _in_order(parts + [part._replace(places=known[part.places]) for part in found], k)


def _rows(lists: Bundle, which: Array) -> Bundle:
    return {name: column[which] for name, column in lists.items()}


def _continued(lists: Bundle, more: Bundle, length: int, item_count: int) -> Bundle:
    """Each list, and then those of `more` that it lacks, up to `length`. Scores never rise."""
    xp = backend_of(more["item"]).xp
    old, new = (pair_keys(each["place"], each["item"], item_count) for each in (lists, more))
    more = _rows(more, ~is_member(new, xp.sort(old)))
    if len(old):
        last = xp.searchsorted(lists["place"], more["place"], "right") - 1
        ceilings = xp.where(lists["place"][last] == more["place"], lists["score"][last], 1)
        more["score"] = xp.minimum(more["score"], ceilings)
    both = {name: xp.concatenate([lists[name], more[name]]) for name in lists}
    order = stable_order(both["place"])
    return _rows(both, order[places_in_runs(both["place"][order]) < length])


def block_lists(
    fitted: FittedModel,
    users: Array,
    k: int,
    asked: Asked,
    excluded: Array | None,
    context: Context,
) -> Bundle:
    """Rows sorted by `place` in `users`, and then by rank. Only the padding node may repeat.

    A list doubles in length until k of its items are not among the `excluded` keys of a place and
    an item. Each step retrieves more, and adds to the end, so a short list starts every longer one.
    """
    xp, size = context.backend.xp, fitted.dataset.graph.item_count
    length = unpruned = k if asked.is_quick else max(fitted.recipe.ranking.candidates // 2, 1)
    if fitted.pruner and not asked.is_quick:
        length = min(length, PRUNED_LENGTH)
    if excluded is None and k <= length:
        return _top(fitted, users, k, asked, context)
    lists = _top(fitted, users, length, asked, context)
    while True:
        keys = pair_keys(lists["place"], lists["item"], size)
        kept = lists if excluded is None else _rows(lists, ~is_member(keys, excluded))
        bounds = xp.arange(len(users) + 1)
        counts, lengths = (
            xp.diff(xp.searchsorted(each["place"], bounds)) for each in (kept, lists)
        )
        if not len(short := xp.flatnonzero((counts < k) & (lengths == length))):
            return _rows(kept, places_in_runs(kept["place"]) < k)
        length = max(2 * length, unpruned)
        more = _top(fitted, users[short], length, asked, context)
        lists = _continued(lists, more | {"place": short[more["place"]]}, length, size)


def _keys_of_block(keys: np.ndarray, first: int, size: int, dataset: Dataset) -> np.ndarray:
    bounds = np.array([first, first + size]) * dataset.graph.item_count
    return keys[slice(*np.searchsorted(keys, bounds))] - bounds[0]


def _as_batch(lists: Bundle, users: pa.Array, items: pa.Array) -> Batch:
    places = to_host(lists["place"])
    return {
        "user": users.take(places),
        "item": items.take(to_host(lists["item"])),
        "rank": places_in_runs(places) + 1,
        "score": to_host(lists["score"]),
        "source": SOURCES.take(to_host(lists["source"])),
    }


def recommendations(
    fitted: FittedModel,
    users: pa.Array,
    k: int,
    asked: Asked,
    context: Context,
    excluded: np.ndarray | None = None,
) -> Iterator[Batch]:
    """Rows of user, item, rank, score and source for distinct ids, a block at a time.

    `excluded` has the sorted keys of a place among `users` and an item.
    """
    if asked.repeats and fitted.repeater is None:
        warn("the lists hold no repeats, since the model was fitted on too few to learn from")
    data, upload, settings = fitted.dataset, context.backend.xp.asarray, fitted.recipe.ranking
    k, nodes = min(k, len(data.items)), data.users.vocabulary.nodes(users)
    if asked.is_quick:
        size = PAIRS_PER_BLOCK // k + 1
    else:
        per_user = max(settings.candidates, 3 * k) + settings.similar
        pairs = batch_size(fitted.ranker, per_user * len(users), context.worker_count)
        size = max(min(pairs, PAIRS_PER_BLOCK) // per_user, 1)
    waiting: deque = deque()
    firsts = range(0, max(len(users), 1), size)
    for first in firsts:
        left_out = None if excluded is None else upload(_keys_of_block(excluded, first, size, data))
        task = block_lists, fitted, upload(nodes[first : first + size]), k, asked, left_out
        waiting.append((first, start_task(context, "lists", None, *task)))
        while waiting and (len(waiting) > context.worker_count or first == firsts[-1]):
            start, wait = waiting.popleft()
            yield _as_batch(wait(), users[start:], data.items.ids)
