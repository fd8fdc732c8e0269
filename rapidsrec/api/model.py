"""The fitted model, as Python programs use it."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas
import pyarrow as pa

from rapidsrec.api.keywords import (
    ColumnChoice,
    Compared,
    DateOrder,
    DecimalMark,
    Device,
    EngineName,
    Excluded,
    Features,
    FileFormat,
    Id,
    IdList,
    Interactions,
    JsonObject,
    LinkTables,
    PathLike,
    Quality,
    SparseMatrix,
    TableLike,
    Where,
    as_list,
    public,
)
from rapidsrec.data.entities import Entity
from rapidsrec.data.ids import TEXT
from rapidsrec.engines import Engine
from rapidsrec.engines.tables import Batch, as_table
from rapidsrec.errors import RapidsrecError
from rapidsrec.io.layout import Layout
from rapidsrec.io.sources import Inputs, read_sources
from rapidsrec.io.tables import check_dialect
from rapidsrec.io.typed_table import to_arrow
from rapidsrec.model.cold_start import extend_model
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.migrations import Manifest
from rapidsrec.model.saved_form import check_version, from_saved_form, to_saved_form
from rapidsrec.model.store import read_model, write_model
from rapidsrec.ops.backend import to_host
from rapidsrec.runtime.bundle import Bundle, on_device
from rapidsrec.runtime.context import open_context, silent_context
from rapidsrec.runtime.files import owning
from rapidsrec.runtime.forks import guard_against_fork
from rapidsrec.runtime.messages import warn
from rapidsrec.serving.evidence import explanation
from rapidsrec.serving.requests import (
    Filters,
    check_quality,
    list_batches,
    similar_batches,
    visitor_batches,
)
from rapidsrec.serving.scores import count_unknown, score_batches
from rapidsrec.serving.similar import check_way

_FILE_NAME = re.compile(r".*\.(csv|tsv|txt|jsonl?|parquet|xlsx|gz)", re.IGNORECASE)


def _names_a_file(text: str, entity: Entity) -> bool:
    return bool(_FILE_NAME.fullmatch(text)) and entity.vocabulary.node(text) is None


def _items_or_file(given: object, items: Entity) -> object:
    """A string is an item if the model has it, and otherwise may be a file."""
    if not isinstance(given, str) or items.vocabulary.node(given) is not None:
        return as_list(given)
    is_file = _names_a_file(given, items) or os.path.isfile(given)  # noqa: PTH113 (takes any text)
    return Path(given) if is_file else [given]


def _as_frame(batches: Iterable[Batch], items: Entity, *of_items: str) -> pandas.DataFrame:
    """`of_items` name the columns of item ids."""
    frame = (table := pa.concat_tables(map(as_table, batches))).to_pandas(use_threads=False)
    for name in of_items if items.vocabulary.is_mixed else ():
        frame[name] = items.vocabulary.as_given(table[name].cast(TEXT))
    return frame


class Model:
    """A fitted model. Get one from `rapidsrec.fit` or `rapidsrec.load`.

    Ids are text or integers, and `7` is the same id as `"7"`. A model never changes, and it can be
    pickled, copied and sent to a process pool.

    Example:
        >>> import pickle
        >>> pickle.loads(pickle.dumps(model)).users == model.users
        True
    """

    def __init__(self, fitted: FittedModel, engine: Engine, quality: Quality = "full") -> None:
        self._fitted, self._context, self._quality = fitted, silent_context(engine), quality

    def __repr__(self) -> str:
        data, name = self._fitted.dataset, self._fitted.recipe.name
        sizes = (f"{count:,} {noun}" for noun, count in data.sizes().items() if noun != "edges")
        return f"<Model {name}: {', '.join(sizes)}>"

    def __copy__(self) -> "Model":
        return Model(self._fitted, self._context.engine, self._quality)

    def __reduce__(self) -> tuple[object, ...]:
        """As its saved form, so that a pickle opens wherever and whenever a folder would."""
        manifest, arrays = to_saved_form(self._fitted, self._context.engine)
        on_host = {k: v if isinstance(v, bytes) else to_host(v) for k, v in arrays.items()}
        return _unpickle, (manifest, on_host, self._context.backend.on_gpu, self._quality)

    @property
    def users(self) -> list[Id]:
        """The id of every user."""
        return self._fitted.dataset.users.ids_as_given()

    @property
    def items(self) -> list[Id]:
        """The id of every item."""
        return self._fitted.dataset.items.ids_as_given()

    @property
    def metrics(self) -> JsonObject:
        """The sizes of the "data", and the "validation" and "ranking" results that `fit` found."""
        return self._fitted.metrics

    @public
    def save(self, folder: PathLike) -> None:
        """Save the model, for `rapidsrec.load` to open on either device.

        Args:
            folder: Where to save it. An earlier model there is replaced in one step.

        Example:
            >>> model.save("another-model")
        """
        with owning(Path(folder)):
            self._fitted.quick(self._context)
            write_model(self._fitted, Path(folder), self._context.engine)

    @public
    def score(self, users: IdList | TableLike, items: IdList | None = None) -> np.ndarray:
        """The chance that each pair is true, if half of all pairs were. A known pair scores 1.

        A disliked pair scores 0, and so does a node with itself.

        Args:
            users: One id or several. Without `items`, a table with a pair in each row.
            items: One id or several. A single user or item is paired with each of the others.

        Example:
            >>> model.score("ann", ["book1", "book2", "book3"]).shape
            (3,)
            >>> model.score(["ann", "bo"], ["book1", "book2"]).shape
            (2,)
        """
        pairs: object = users
        if items is not None:
            ends = [as_list(users), as_list(items)]
            sizes = [len(end) for end in ends]
            if sizes[0] != sizes[1] and 1 not in sizes:
                raise RapidsrecError(f"there are {sizes[0]:,} users, but {sizes[1]:,} items")
            if not all(sizes):
                return np.empty(0, dtype=np.float32)
            ends = [
                end if len(end) > 1 else pa.repeat(to_arrow(end)[0], max(sizes)) for end in ends
            ]
            names = [
                column.role for column in Layout().columns(self._fitted.dataset.graph.is_one_type)
            ]
            pairs = dict(zip(names, ends, strict=True))
        batches = list(score_batches(self._fitted, pairs, Layout(), self._context))
        if unknown := sum(map(count_unknown, batches)):
            warn(f"{unknown:,} pairs have an unknown id, which is scored as a node with no edges")
        return np.concatenate([batch["score"] for batch in batches])

    @public
    def recommend(
        self,
        users: IdList | Path | None = None,
        k: int = 20,
        *,
        allow: IdList | Path | None = None,
        bar: IdList | Path | None = None,
        where: Where = None,
        exclude: Excluded = None,
        repeats: bool = False,
        quality: Quality | None = None,
    ) -> pandas.DataFrame:
        """Each user's best items, leaving out those that the user already has.

        Args:
            users: One id or several, or the `Path` of a file of them. By default, every user.
            k: The length of a list.
            allow: Recommend only these items: one id, several, or a file of them.
            bar: Never recommend these items, to any user. They are given as for `allow`.
            where: Recommend only items with these features, such as `{"genre": ["war", "crime"],
                "price": "..20"}`. An item needs one of the values, or ranges, of each column.
            exclude: Pairs to leave out: a table of users and items, or a dict of each user's items.
            repeats: Let a list hold items that the user already has, if they may come again.
            quality: "full" reranks candidates, and "quick" adds up precomputed neighbours. By
                default "full", or what was given to `load`.

        Returns:
            Rows of user, item, rank, score and source. The source is "model" or "repeat"; or for
            a user with no interactions, "features" if it has some and otherwise "popular".

        Example:
            >>> model.recommend("ann", k=2, bar=["book7"]).columns.tolist()
            ['user', 'item', 'rank', 'score', 'source']
        """
        data = self._fitted.dataset
        if isinstance(users, str) and _names_a_file(users, data.users):
            raise RapidsrecError(
                f"there is no user {users!r}. To read a file, pass Path({users!r})"
            )
        filters = self._filters(locals())
        batches = list_batches(self._fitted, as_list(users), k, filters, self._context)
        frame = _as_frame(batches, data.items, "item")
        if isinstance(users, list | tuple | set) and len(set(map(type, users))) > 1:
            frame["user"] = frame["user"].astype(str).map({str(user): user for user in users})
        elif users is None and data.users.vocabulary.is_mixed:
            frame["user"] = data.users.vocabulary.as_given(pa.array(frame["user"], TEXT))
        return frame

    @public
    def recommend_for(
        self,
        items: IdList,
        k: int = 20,
        *,
        allow: IdList | Path | None = None,
        bar: IdList | Path | None = None,
        where: Where = None,
        repeats: bool = False,
        quality: Quality | None = None,
    ) -> pandas.DataFrame:
        """Recommend for a new user, without retraining.

        Args:
            items: The items that the user has.
            k, allow, bar, where, repeats, quality: As for `recommend`.

        Example:
            >>> len(model.recommend_for(["book1", "book2"], k=5))
            5
        """
        filters = self._filters(locals())
        batches = visitor_batches(self._fitted, as_list(items), k, filters, self._context)
        return _as_frame(batches, self._fitted.dataset.items, "item")

    @public
    def similar_items(
        self,
        items: IdList | None = None,
        k: int = 20,
        *,
        by: Compared = "both",
        allow: IdList | Path | None = None,
        bar: IdList | Path | None = None,
        where: Where = None,
    ) -> pandas.DataFrame:
        """The items that are most like each of these.

        Args:
            items: One id or several. By default, every item.
            k: The length of a list. It is shorter if fewer items are alike at all.
            by: "behaviour" for shared users and links, "content" for features, or "both".
            allow, bar, where: As for `recommend`.

        Returns:
            Rows of item, similar, rank and score, which is from 0 to 1.

        Example:
            >>> model.similar_items("book7", k=3)["rank"].tolist()
            [1, 2, 3]
        """
        filters = self._filters(locals())
        batches = similar_batches(self._fitted, as_list(items), k, by, filters, self._context)
        return _as_frame(batches, self._fitted.dataset.items, "item", "similar")

    @public
    def item_vectors(self, by: Compared = "both") -> np.ndarray:
        """A vector for each of `items`, for use elsewhere. Similar items have high dot products.

        Args:
            by: As for `similar_items`.

        Returns:
            float32 rows of unit length, or of zeros for an item of which nothing is known.

        Example:
            >>> len(model.item_vectors()) == len(model.items)
            True
        """
        check_way(self._fitted, by)
        return np.ascontiguousarray(to_host(self._fitted.likeness.vectors(by)))

    def _filters(self, keywords: JsonObject) -> Filters:
        items = self._fitted.dataset.items
        lists = {name: _items_or_file(keywords[name], items) for name in ("allow", "bar")}
        quality = keywords.get("quality") or self._quality
        return Filters.from_keywords({**keywords, **lists, "quality": quality})

    @public
    def extended(
        self,
        interactions: Interactions | None = None,
        *,
        edges: TableLike | SparseMatrix | None = None,
        item_links: LinkTables = None,
        user_links: LinkTables = None,
        item_features: Features = None,
        user_features: Features = None,
        node_features: Features = None,
        format: FileFormat = "table",
        header: bool | None = None,
        encoding: str | None = None,
        decimal: DecimalMark = None,
        user_column: ColumnChoice = None,
        item_column: ColumnChoice = None,
        weight_column: ColumnChoice = None,
        time_column: ColumnChoice = None,
        rating_column: ColumnChoice = None,
        event_column: ColumnChoice = None,
        date_order: DateOrder = None,
    ) -> "Model":
        """A new model that also knows these events, links, users and items. Nothing is retrained.

        Args:
            interactions, edges, item_links, user_links: As for `rapidsrec.fit`.
            item_features, user_features, node_features: Tables keyed by id, with the columns that
                the model was fitted on.
            format, header, encoding, decimal: As for `rapidsrec.fit`.
            user_column, item_column, weight_column, time_column, date_order: Likewise.
            rating_column, event_column: Likewise.

        Example:
            >>> "zoe" in model.extended([("zoe", "book1"), ("zoe", "book2")]).users
            True
        """
        layout = Layout.from_keywords(locals())
        inputs = Inputs.from_keywords(locals())
        check_dialect(layout, *inputs.given())
        sources = read_sources(inputs, self._context, layout, self._fitted.dataset)
        fitted = extend_model(self._fitted, sources, self._context)
        return Model(fitted, self._context.engine, self._quality)

    @public
    def explain(self, user: Id, item: Id) -> JsonObject:
        """Why a pair scores as it does.

        Args:
            user: A user's id.
            item: An item's id.

        Returns:
            The "score", each feature family's part of its log-odds under "contributions", the
            same for the score in a list, and the "evidence": edges that tie the user to the item.

        Example:
            >>> best = model.recommend("ann", k=1)["item"][0]
            >>> "diffusion" in model.explain("ann", best)["contributions"]
            True
        """
        return explanation(self._fitted, user, item, self._context)


def _unpickle(
    manifest: Manifest, arrays: Bundle, was_on_gpu: bool, quality: Quality = "full"
) -> Model:
    """Stored pickles name this function, so it must stay where it is."""
    guard_against_fork()
    check_version(manifest, "the pickle")
    engine = open_context("auto" if was_on_gpu else "cpu", quiet=True).engine
    arrays = on_device(arrays, engine.backend)
    return Model(from_saved_form(manifest, arrays, engine, "the pickle"), engine, quality)


@public
def load(
    folder: PathLike,
    *,
    quality: Quality = "full",
    device: Device = "auto",
    engine: EngineName = "auto",
) -> Model:
    """Open a saved model, check that it still gives the scores that it gave, and get it ready.

    Args:
        folder: Where `fit` or `Model.save` saved it, on either device.
        quality: Of the lists to get ready for, and to give by default. "quick" loads much sooner.
        device: "cpu", "cuda", or "auto" for a GPU if one is usable.
        engine: "builtin", "rapids", or "auto" for RAPIDS if it is usable.

    Example:
        >>> "ann" in rapidsrec.load("model").users
        True
    """
    check_quality(quality)
    chosen = open_context(device, engine, quiet=True).engine
    fitted = read_model(Path(folder), chosen, checked=quality == "full")
    model, active = Model(fitted, chosen, quality), int(fitted.dataset.events.users[0])
    model.recommend(fitted.dataset.users.ids[active].as_py())  # so that no later call has to wait
    return model
