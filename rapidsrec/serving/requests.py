"""From what a caller asks of lists, in ids and files, to users, a length and masks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data.dataset import Dataset
from rapidsrec.data.entities import Entity
from rapidsrec.data.ids import FEW_IDS, TEXT, Vocabulary
from rapidsrec.data.matching import MANY, check_matches
from rapidsrec.data.sources import Edges, Sources
from rapidsrec.engines.tables import Batch
from rapidsrec.errors import SettingError
from rapidsrec.io.columns import ITEM, USER, Column
from rapidsrec.io.id_lists import read_ids
from rapidsrec.io.layout import Dialect, Layout
from rapidsrec.io.logs import read_rows_of_ids
from rapidsrec.model.cold_start import extend_model
from rapidsrec.model.fitted import FittedModel
from rapidsrec.ops.arrays import distinct
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import pair_keys
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.messages import warn
from rapidsrec.serving.instant import check_quality, visitor_name
from rapidsrec.serving.lists import Asked, recommendations
from rapidsrec.serving.similar import similar_items
from rapidsrec.serving.where import passing_items


@dataclass(frozen=True, eq=False)
class Filters:
    """As the caller gave them. None is no limit."""

    allow: Any = None
    bar: Any = None
    where: Mapping[str, Any] | None = None
    exclude: Any = None  # pairs
    repeats: bool | None = None
    quality: str | None = None

    def __post_init__(self) -> None:
        check_quality(self.quality)
        if self.repeats and self.quality == "quick":
            raise SettingError("quick lists hold no repeats. Use the quality full")

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        return cls(**{field.name: keywords.get(field.name) for field in fields(cls)})


def _listed(
    given: Any, label: str, column: Column, entity: Entity, dialect: Dialect, context: Context
) -> tuple[pa.Array, str | None]:
    """The ids as given, and a message if some are unknown. A file must have some known ones."""
    is_few = type(given) is list and 0 < len(given) <= FEW_IDS
    kinds = set(map(type, given)) if is_few else None
    if kinds == {str} and None not in map(entity.vocabulary.node, given):  # a query's: no checks
        return pa.array(given, TEXT), None
    ids, is_file = read_ids(given, label, column, dialect, context), isinstance(given, str | Path)
    source, kind, each = given if is_file else label, column.role, pc.unique(ids)
    fewest = MANY if is_file else np.inf
    unknown = check_matches(source, kind, each, entity.vocabulary, fewest=fewest)
    return ids, f"{source}: {unknown:,} of {len(each):,} {kind}s are unknown" if unknown else None


def _known_items(
    given: Any, label: str, items: Entity, dialect: Dialect, context: Context
) -> pa.Array:
    ids, message = _listed(given, label, ITEM, items, dialect, context)
    if message:
        warn(f"{message}, and are left out")
    return ids.filter(items.vocabulary.nodes(ids) < len(items)) if message else ids


def _allowed(items: Entity, filters: Filters, dialect: Dialect, context: Context) -> Array | None:
    if filters.allow is None and filters.bar is None and filters.where is None:
        return None
    mask = passing_items(items, {} if filters.where is None else filters.where)
    for label, listed in {"allow": filters.allow, "bar": filters.bar}.items():
        if listed is not None:
            is_listed = np.zeros(len(mask), dtype=bool)
            known = _known_items(listed, label, items, dialect, context)
            is_listed[items.vocabulary.nodes(known)] = True
            mask &= is_listed == (label == "allow")
    return context.backend.xp.asarray(mask)


def _excluded(
    pairs: Any, users: pa.Array, dataset: Dataset, dialect: Dialect, context: Context
) -> np.ndarray:
    """The sorted keys of a place among `users`, who need not be known, and an item."""
    if isinstance(pairs, Mapping) and not {"user", "item"} <= pairs.keys():
        lists = {user: [own] if np.isscalar(own) else own for user, own in pairs.items()}
        pairs = [(str(user), str(item)) for user, own in lists.items() for item in own]
    if not isinstance(pairs, str | Path) and not len(pairs):
        return np.empty(0, dtype=np.int64)
    columns = Layout().columns(dataset.graph.is_one_type)
    rows = read_rows_of_ids(pairs, "exclude", columns, dialect, context)
    starts, ends = (rows.host_ids(at, f"{columns[at].role} id") for at in (0, 1))
    everyone = dataset.users.vocabulary.with_ids([users])
    for kind, ids, known in ("user", starts, everyone), ("item", ends, dataset.items.vocabulary):
        if unknown := check_matches(rows.source, kind, pc.unique(ids), known):
            warn(f"{rows.source}: {unknown:,} {kind}s are unknown, and exclude nothing")
    places, items = Vocabulary(users).nodes(starts), dataset.items.vocabulary.nodes(ends)
    kept = (places < len(users)) & (items < len(dataset.items))
    return distinct(pair_keys(places[kept], items[kept], len(dataset.items) + 1))


def _length(k: object) -> int:
    if not isinstance(k, int | np.integer) or k < 1:
        raise SettingError(f"k must be a whole number of at least 1, not {k!r}")
    return int(k)


def _filtered(
    fitted: FittedModel,
    ids: pa.Array,
    history: Array | None,
    k: int,
    filters: Filters,
    context: Context,
    dialect: Dialect,
) -> Iterator[Batch]:
    allowed, excluded = _allowed(fitted.dataset.items, filters, dialect, context), None
    if filters.exclude is not None:
        excluded = _excluded(filters.exclude, ids, fitted.dataset, dialect, context)
    asked = Asked(allowed, bool(filters.repeats), filters.quality == "quick", history)
    return recommendations(fitted, ids, k, asked, context, excluded)


def list_batches(
    fitted: FittedModel,
    users: Any,
    k: int,
    filters: Filters,
    context: Context,
    dialect: Dialect = Dialect(),
) -> Iterator[Batch]:
    """As `recommendations`, for a list or file of users, or for all."""
    k, dataset = _length(k), fitted.dataset
    ids = dataset.users.ids
    if users is not None:
        ids, message = _listed(users, "users", USER, dataset.users, dialect, context)
        ids = pc.unique(ids)
        if message:
            context.log(f"{message}, and get popular items")
    return _filtered(fitted, ids, None, k, filters, context, dialect)


def visitor_batches(
    fitted: FittedModel,
    items: Any,
    k: int,
    filters: Filters,
    context: Context,
    dialect: Dialect = Dialect(),
) -> Iterator[Batch]:
    """As `list_batches`, for one new user who has these items, in this order."""
    dataset = fitted.dataset
    user = visitor_name(dataset.users.vocabulary.node)
    ids = _known_items(items, "items", dataset.items, Dialect(), context)
    k, history = _length(k), None
    needs_graph = filters.repeats and fitted.repeater
    if (
        len(ids)
        and filters.quality != "quick"
        and (needs_graph or not fitted.list_index(context).serves_visitors)
    ):
        events = Edges("items", pa.array([user] * len(ids), TEXT), ids)
        # One history hardly changes its items' neighbours.
        fitted = replace(extend_model(fitted, Sources(events), context), stale_items=None)
    elif len(ids):
        history = dataset.items.vocabulary.device_nodes(ids, context.backend)
    return _filtered(fitted, pa.array([user], TEXT), history, k, filters, context, dialect)


def similar_batches(
    fitted: FittedModel,
    items: Any,
    k: int,
    by: str,
    filters: Filters,
    context: Context,
    dialect: Dialect = Dialect(),
) -> Iterator[Batch]:
    """As `similar_items`, for a list of items, or for all."""
    k, entity = _length(k), fitted.dataset.items
    ids = entity.ids
    if items is not None:
        ids, message = _listed(items, "items", ITEM, entity, dialect, context)
        is_known = entity.vocabulary.nodes(ids := pc.unique(ids)) < len(entity)
        if message and not is_known.any():
            raise SettingError(message)
        if message:
            warn(f"{message}, and are left out")
        ids = ids.filter(is_known)
    return similar_items(fitted, ids, k, by, _allowed(entity, filters, dialect, context), context)
