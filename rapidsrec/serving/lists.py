"""Each user's best new items: retrieved and reranked, or popular ones for an unknown user."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data.entities import Entity
from rapidsrec.data.graph import Pairs
from rapidsrec.data.ids import TEXT
from rapidsrec.data.matching import MANY, check_matches
from rapidsrec.data.sources import Edges, Sources
from rapidsrec.engines.tables import Batch
from rapidsrec.errors import SettingError
from rapidsrec.io.columns import ITEM, USER, Column
from rapidsrec.io.id_lists import read_ids
from rapidsrec.io.layout import Dialect
from rapidsrec.model.cold_start import extend_model
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.scoring import batch_size
from rapidsrec.ops.arrays import places_in_runs, ratio
from rapidsrec.ops.backend import Array, to_host
from rapidsrec.ops.ranks import best_first
from rapidsrec.ranking.stacker import Stacker
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.messages import warn
from rapidsrec.runtime.tasks import start_task

PAIRS_PER_BLOCK = 1 << 20
SOURCES = pa.array(["popular", "model", "features", "repeat"])
POPULAR, MODEL, FEATURES, REPEAT = range(len(SOURCES))


class Scored(NamedTuple):
    """Candidates for some users."""

    places: Array  # among the users
    items: Array
    scores: Array
    source: int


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
    fitted: FittedModel,
    users: Array,
    k: int,
    allowed: Array | None,
    repeater: Stacker | None,
    context: Context,
) -> Iterator[Scored]:
    """For sorted users."""
    xp, count = context.backend.xp, max(fitted.recipe.ranking.candidates, 2 * k)
    with context.stage("retrieval", len(users), "users"):
        pairs = fitted.retriever(context.engine.estimators).candidates(users, count, allowed)
        if new_items := fitted.new_items(context.engine.estimators):
            pairs = new_items.added_to(pairs, users, count, allowed)
    if len(pairs):
        places = xp.searchsorted(users, pairs.users)
        scores = fitted.ranker.predict(fitted.features.matrix(pairs, context), context)
        if new_items:
            scores = new_items.reordered(pairs, scores, context)
        if repeater:  # the ranker takes it as given that the user wants something new
            scales = ratio(repeater.about["new_items"], xp.bincount(places, scores))
            scores *= xp.minimum(scales, repeater.about["new_share"])[places]
        yield Scored(places, pairs.items, scores, MODEL)
    if repeater:
        pairs, matrix = fitted.repeat_columns.of(users)
        kept = xp.arange(len(pairs)) if allowed is None else xp.flatnonzero(allowed[pairs.items])
        places = xp.searchsorted(users, pairs.users[kept])
        yield Scored(places, pairs.items[kept], repeater.predict(matrix, context, kept), REPEAT)


def block_lists(
    fitted: FittedModel,
    users: Array,
    k: int,
    allowed: Array | None,
    repeats: bool,
    context: Context,
) -> Bundle:
    """Rows sorted by `place` in `users`, and then by `rank`. Only the padding node may repeat."""
    xp, has_edges = context.backend.xp, fitted.has_leads[users]
    parts = [Scored(xp.empty(0, np.int64), users[:0], xp.empty(0, np.float32), MODEL)]
    if len(cold := xp.flatnonzero(~has_edges)):
        parts += _without_edges(fitted, users, cold, k, allowed)
    if len(known := xp.flatnonzero(has_edges)):
        known, repeater = known[xp.argsort(users[known])], fitted.repeater if repeats else None
        found = _with_edges(fitted, users[known], k, allowed, repeater, context)
        parts += [part._replace(places=known[part.places]) for part in found]
    columns = [(*part[:3], xp.full(len(part.items), part.source, np.int8)) for part in parts]
    place, item, score, source = map(xp.concatenate, zip(*columns, strict=True))
    order, ranks = best_first(score, place)
    top = order[ranks < k]
    return {"place": place[top], "item": item[top], "score": score[top], "source": source[top]}


def recommendations(
    fitted: FittedModel,
    users: pa.Array,
    k: int,
    allowed: np.ndarray | None,
    context: Context,
    repeats: bool = False,
) -> Iterator[Batch]:
    """Rows of user, item, rank, score and source for distinct ids, a block at a time."""
    if repeats and fitted.repeater is None:
        warn("the lists hold no repeats, since the model was fitted on too few to learn from")
    data, upload, settings = fitted.dataset, context.backend.xp.asarray, fitted.recipe.ranking
    k, nodes = min(k, len(data.items)), data.users.vocabulary.nodes(users)
    per_user = max(settings.candidates, 2 * k) + settings.similar
    pairs = min(
        batch_size(fitted.ranker, per_user * len(users), context.worker_count), PAIRS_PER_BLOCK
    )
    size, mask = max(pairs // per_user, 1), None if allowed is None else upload(allowed)

    def rows(first: int, lists: Bundle) -> Batch:
        places = to_host(lists["place"])
        return {
            "user": users.take(places + first),
            "item": data.items.ids.take(to_host(lists["item"])),
            "rank": places_in_runs(places) + 1,
            "score": to_host(lists["score"]),
            "source": SOURCES.take(to_host(lists["source"])),
        }

    waiting: deque = deque()
    firsts = range(0, max(len(users), 1), size)
    for first in firsts:
        block = upload(nodes[first : first + size])
        waiting.append(
            (
                first,
                start_task(context, "lists", None, block_lists, fitted, block, k, mask, repeats),
            )
        )
        while waiting and (len(waiting) > context.worker_count or first == firsts[-1]):
            start, wait = waiting.popleft()
            yield rows(start, wait())


def _listed(
    given: Any, label: str, column: Column, entity: Entity, dialect: Dialect, context: Context
) -> tuple[pa.Array, str | None]:
    """The ids as given, and a message if some are unknown. A file must have some known ones."""
    ids, is_file = read_ids(given, label, column, dialect, context), isinstance(given, str | Path)
    source, kind, each = given if is_file else label, column.role, pc.unique(ids)
    unknown = check_matches(
        source, kind, each, entity.vocabulary, fewest=MANY if is_file else np.inf
    )
    return ids, f"{source}: {unknown:,} of {len(each):,} {kind}s are unknown" if unknown else None


def _known_items(
    given: Any, label: str, items: Entity, dialect: Dialect, context: Context
) -> pa.Array:
    ids, message = _listed(given, label, ITEM, items, dialect, context)
    if message:
        warn(f"{message}, and are left out")
    return ids.filter(items.vocabulary.nodes(ids) < len(items))


def list_batches(
    fitted: FittedModel,
    users: Any,
    k: int,
    allowed: Any,
    excluded: Any,
    context: Context,
    dialect: Dialect = Dialect(),
    repeats: bool = False,
) -> Iterator[Batch]:
    """As `recommendations`, from lists or files of ids. None means all users, or no limit."""
    if not isinstance(k, int | np.integer) or k < 1:
        raise SettingError(f"k must be a whole number of at least 1, not {k!r}")
    ids, items, mask = fitted.dataset.users.ids, fitted.dataset.items, None
    if users is not None:
        ids, message = _listed(users, "users", USER, fitted.dataset.users, dialect, context)
        ids = pc.unique(ids)
        if message:
            context.log(f"{message}, and get popular items")
    if allowed is not None or excluded is not None:
        mask = np.append(np.full(len(items), allowed is None), False)
        for label, listed in {"allow": allowed, "bar": excluded}.items():
            if listed is not None:
                known = _known_items(listed, label, items, dialect, context)
                mask[items.vocabulary.nodes(known)] = label == "allow"
    return recommendations(fitted, ids, int(k), mask, context, repeats)


def with_new_user(fitted: FittedModel, items: Any, context: Context) -> tuple[FittedModel, str]:
    """A model that also has a user with these items, and that user's id."""
    users, user = fitted.dataset.users, "new"
    while users.vocabulary.node(user) is not None:
        user += "_"
    ids = _known_items(items, "items", fitted.dataset.items, Dialect(), context)
    history = Edges("items", pa.array([user] * len(ids), TEXT), ids)
    return extend_model(fitted, Sources(history), context), user
