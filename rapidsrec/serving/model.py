"""The fitted model, as the Python API has it."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.backend import to_host
from rapidsrec.cache import StageCache
from rapidsrec.data.fields import shorten
from rapidsrec.data.header import ITEM, USER
from rapidsrec.data.sources import Edges, Layout, Sources, read_ids, read_sources
from rapidsrec.data.tables import open_table, read_columns
from rapidsrec.engines.builtin import Columns, as_table
from rapidsrec.errors import InputError, RapidsrecError
from rapidsrec.progress import Stages
from rapidsrec.runtime import Runtime
from rapidsrec.serving.evidence import explanation
from rapidsrec.serving.fitted import Fitted
from rapidsrec.serving.lists import recommendations
from rapidsrec.serving.store import save_model
from rapidsrec.settings import SettingError
from rapidsrec.stack.scoring import score_rows

if TYPE_CHECKING:
    import pandas

Id = str | int
PAIR_SOURCES = pa.array(["model", "known", "unknown user", "unknown item", "unknown user and item"])


class Model:
    """Made by `rapidsrec.fit` or `rapidsrec.load`. Ids are text or integers; `7` is `"7"`.

    A table is a path, a pandas or cuDF frame, or a dict of columns.
    """

    def __init__(self, fitted: Fitted, stages: Stages, runtime: Runtime | None = None) -> None:
        light = Stages(stages.backend, stages.engine, quiet=True, metered=False)
        self._fitted, self._runtime = fitted, runtime or Runtime(light, StageCache(None, light))
        self._stages = self._runtime.stages

    def __repr__(self) -> str:
        data, name = self._fitted.data, self._fitted.recipe.name
        return f"<Model {name}: {len(data.users):,} users, {len(data.items):,} items>"

    @property
    def users(self) -> list[Id]:
        return self._fitted.data.users.ids.to_pylist()

    @property
    def items(self) -> list[Id]:
        return self._fitted.data.items.ids.to_pylist()

    @property
    def metrics(self) -> dict[str, Any]:
        """Of the validation that `fit` cut from its input."""
        return self._fitted.metrics

    def save(self, folder: str | Path) -> None:
        save_model(self._fitted, Path(folder))

    def score_batches(self, pairs: Any, layout: Layout) -> Iterator[Columns]:
        """Rows of user, item, score and source in the table's order, a batch at a time."""
        fitted, stages, wanted = self._fitted, self._stages, layout.columns()
        table = open_table(pairs, "pairs", stages.engine, layout.header, wanted, np.inf)
        for fields in stages.reading(read_columns(table, wanted, stages.say), len):
            users, items = fields.host_ids(0, "user id"), fields.host_ids(1, "item id")
            nodes = fitted.data.users.nodes(users), fitted.data.items.nodes(items)
            ends = [stages.backend.xp.asarray(side) for side in nodes]
            scores = to_host(
                score_rows(fitted.features, fitted.scorer, ends[0], ends[1], self._runtime)
            )
            unknown = (nodes[0] == len(fitted.data.users)) + 2 * (
                nodes[1] == len(fitted.data.items)
            )
            source = PAIR_SOURCES.take(np.where(unknown, unknown + 1, scores == 1))
            yield {"user": users, "item": items, "score": scores, "source": source}

    def score(self, users: Any, items: Any = None) -> np.ndarray:
        """The chance of each pair, if half of all pairs were true. A known edge scores 1.

        Give users and as many items, or one table of pairs.
        """
        if items is not None:
            users, items = ([ids] if np.isscalar(ids) else ids for ids in (users, items))
            if len(users) != len(items):
                raise RapidsrecError(f"there are {len(users):,} users, but {len(items):,} items")
            if not len(users):
                return np.empty(0, dtype=np.float32)
        pairs = users if items is None else {"user": users, "item": items}
        return np.concatenate([batch["score"] for batch in self.score_batches(pairs, Layout())])

    def _known_items(self, listed: Any, header: bool | None = None) -> pa.Array:
        items, ids = self._fitted.data.items, read_ids(listed, ITEM, header, self._stages)
        known = ids.filter(items.nodes(ids) < len(items))
        if len(known) < len(ids):
            self._stages.say(f"the model has only {len(known):,} of {len(ids):,} listed items")
        return known

    def _allowed(self, allow: Any, bar: Any, header: bool | None) -> np.ndarray | None:
        if allow is None and bar is None:
            return None
        items = self._fitted.data.items
        allowed = np.full(len(items) + 1, allow is None)
        for listed, value in ((allow, True), (bar, False)):
            if listed is not None:
                allowed[items.nodes(self._known_items(listed, header))] = value
        allowed[-1] = False
        return allowed

    def list_batches(
        self, users: Any, k: int, allow: Any = None, bar: Any = None, header: bool | None = None
    ) -> Iterator[Columns]:
        """The rows of `recommend`, a batch at a time."""
        if not isinstance(k, int | np.integer) or k < 1:
            raise SettingError(f"k must be a whole number of at least 1, not {k!r}")
        ids = self._fitted.data.users.ids
        if users is not None:
            ids = pc.unique(read_ids(users, USER, header, self._stages))
        return recommendations(
            self._fitted, ids, int(k), self._allowed(allow, bar, header), self._runtime
        )

    def recommend(
        self, users: Any = None, k: int = 20, *, allow: Any = None, bar: Any = None
    ) -> "pandas.DataFrame":
        """Rows of user, item, rank, score and source: for one user, for several, or for all.

        Items that the user has are left out. `allow` and `bar` are lists of items. An unknown
        user gets the most popular items, with the source "popular".
        """
        users, allow, bar = ([ids] if np.isscalar(ids) else ids for ids in (users, allow, bar))
        return pa.concat_tables(map(as_table, self.list_batches(users, k, allow, bar))).to_pandas()

    def recommend_for(
        self, items: Any, k: int = 20, *, allow: Any = None, bar: Any = None
    ) -> "pandas.DataFrame":
        """As `recommend`, for a new user who has these items."""
        model, user = self.with_user(items)
        return model.recommend(user, k, allow=allow, bar=bar)

    def with_user(self, items: Any) -> tuple["Model", str]:
        """A model that also has a new user with these items, and that user's id."""
        data, user = self._fitted.data, "new"
        while data.users.nodes(pa.array([user]))[0] < len(data.users):
            user += "_"
        ids = self._known_items([items] if np.isscalar(items) else items)
        reads = Edges("items", pa.array([user] * len(ids), pa.large_string()), ids)
        return Model(
            self._fitted.extended(Sources(reads), self._stages), self._stages, self._runtime
        ), user

    def extended(
        self,
        interactions: Any = None,
        *,
        item_links: Any = None,
        user_links: Any = None,
        item_features: Any = None,
        **layout: Any,
    ) -> "Model":
        """A model that also knows these edges, users and items. Nothing is retrained."""
        sources = read_sources(
            interactions, item_links, user_links, item_features, Layout(**layout), self._stages
        )
        return Model(self._fitted.extended(sources, self._stages), self._stages, self._runtime)

    def explain(self, user: Id, item: Id) -> dict[str, Any]:
        """The scores, each feature family's part of their log-odds, and the edges behind them."""
        nodes = []
        for kind, ids, given in (
            ("user", self._fitted.data.users, user),
            ("item", self._fitted.data.items, item),
        ):
            nodes.append(int(ids.nodes(pa.array([str(given)]))[0]))
            if nodes[-1] == len(ids):
                example = shorten(ids.ids[0].as_py())
                raise InputError(
                    f"the {kind} {shorten(given)}",
                    f"the model has no such id; one of its is {example}",
                )
        return explanation(self._fitted, nodes[0], nodes[1], self._stages)
