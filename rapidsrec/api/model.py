"""The fitted model, as Python programs use it.

This imports little, so that a process can give its first quick list soon.
"""

from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas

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
from rapidsrec.model.folder import Saved, check_version, read_saved
from rapidsrec.model.migrations import Manifest
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.forks import guard_against_fork
from rapidsrec.serving.instant import InstantLists, check_quality

if TYPE_CHECKING:
    from rapidsrec.api.open_model import OpenModel
    from rapidsrec.engines import Engine
    from rapidsrec.model.fitted import FittedModel
    from rapidsrec.runtime.context import Context

_FILTERS = ("allow", "bar", "where", "exclude")


class Model:
    """A fitted model. Get one from `rapidsrec.fit` or `rapidsrec.load`.

    Ids are text or integers, and `7` is the same id as `"7"`. A model never changes, and it can be
    pickled, copied and sent to a process pool.

    Example:
        >>> import pickle
        >>> pickle.loads(pickle.dumps(model)).users == model.users
        True
    """

    def __init__(self, fitted: "FittedModel", engine: "Engine", quality: Quality = "full") -> None:
        from rapidsrec.api.open_model import OpenModel

        opened = OpenModel(fitted, engine)
        self._open: Callable[[], OpenModel] = lambda: opened
        self._quality = quality

    @classmethod
    def _of_saved(
        cls, saved: Saved, source: Path | str, quality: Quality, device: str, engine: str
    ) -> "Model":
        """Nothing is opened until a call needs more than a plain quick list."""

        @cache
        def opened() -> "OpenModel":
            from rapidsrec.api.open_model import OpenModel

            return OpenModel.from_saved(saved, source, device, engine, quality == "full")

        model = cls.__new__(cls)
        model._open, model._quality = opened, quality
        is_mixed = any(
            each["has_mixed_ids"] for each in saved.manifest.get("entities", {}).values()
        )
        if quality == "quick" and "quick/items" in saved.arrays and not is_mixed:
            model._instant = InstantLists(saved.arrays)
        return model

    @property
    def _fitted(self) -> "FittedModel":
        return self._open().fitted

    @property
    def _context(self) -> "Context":
        return self._open().context

    @cached_property
    def _instant(self) -> InstantLists | None:
        return InstantLists(arrays) if (arrays := self._open().instant_form()) else None

    def _settled(self, keywords: JsonObject) -> JsonObject:
        return {**keywords, "quality": keywords["quality"] or self._quality}

    def _instant_for(self, keywords: JsonObject) -> InstantLists | None:
        is_plain = not keywords["repeats"] and all(keywords.get(name) is None for name in _FILTERS)
        return self._instant if is_plain and keywords["quality"] == "quick" else None

    def __repr__(self) -> str:
        data, name = self._fitted.dataset, self._fitted.recipe.name
        sizes = (f"{count:,} {noun}" for noun, count in data.sizes().items() if noun != "edges")
        return f"<Model {name}: {', '.join(sizes)}>"

    def __copy__(self) -> "Model":
        return Model(self._fitted, self._context.engine, self._quality)

    def __reduce__(self) -> tuple[object, ...]:
        """As its saved form, so that a pickle opens wherever and whenever a folder would."""
        return _unpickle, (*self._open().saved_form(), self._context.backend.on_gpu, self._quality)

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
        self._open().save(Path(folder))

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
        return self._open().score(users, items)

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
        keywords = self._settled(locals())
        user = users[0] if type(users) is list and len(users) == 1 else users
        instant = self._instant_for(keywords) if np.isscalar(user) else None
        found = instant.for_user(user, k) if instant else None
        return self._open().recommend(keywords) if found is None else found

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
        instant = self._instant_for(keywords := self._settled(locals()))
        found = instant.for_visitor(as_list(items), k) if instant else None
        return self._open().recommend_for(keywords) if found is None else found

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
        return self._open().similar_items(locals())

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
        return self._open().item_vectors(by)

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
        return Model(self._open().extended(locals()), self._context.engine, self._quality)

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
        return self._open().explain(user, item)


def _unpickle(
    manifest: Manifest, arrays: Bundle, was_on_gpu: bool, quality: Quality = "full"
) -> Model:
    """Stored pickles name this function, so it must stay where it is."""
    guard_against_fork()
    check_version(manifest, "the pickle")
    device = "auto" if was_on_gpu else "cpu"
    model = Model._of_saved(Saved(manifest, arrays), "the pickle", "full", device, "auto")
    return Model(model._fitted, model._context.engine, quality)


def load_ready(folder: Path, quality: Quality, device: str, engine: str) -> Model:
    """For a server: ready for any request, and with its own copy of the arrays' file."""
    check_quality(quality)
    model = Model._of_saved(read_saved(folder, copied=True), folder, quality, device, engine)
    model._open().warm_up(quality)
    return model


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
    model = Model._of_saved(read_saved(Path(folder)), Path(folder), quality, device, engine)
    is_on_any_machine = device in ("auto", "cpu") and engine in ("auto", "builtin")
    if not (quality == "quick" and is_on_any_machine and model._instant):
        model._open().warm_up(quality)
    return model
