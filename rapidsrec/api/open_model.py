"""The work behind `Model`, which imports this only when a call needs it."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas
import pyarrow as pa

from rapidsrec.api.keywords import JsonObject, as_list
from rapidsrec.data.entities import Entity
from rapidsrec.data.ids import TEXT
from rapidsrec.engines import Engine
from rapidsrec.engines.tables import Batch
from rapidsrec.errors import RapidsrecError
from rapidsrec.io.layout import Layout
from rapidsrec.io.sources import Inputs, read_sources
from rapidsrec.io.tables import check_dialect
from rapidsrec.io.typed_table import to_arrow
from rapidsrec.model.cold_start import extend_model
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.folder import Saved
from rapidsrec.model.saved_form import from_saved_form, quick_form, saved_ids, to_saved_form
from rapidsrec.model.store import write_model
from rapidsrec.ops.backend import to_host
from rapidsrec.runtime.bundle import Bundle, on_host
from rapidsrec.runtime.context import open_context, silent_context
from rapidsrec.runtime.files import owning
from rapidsrec.runtime.messages import warn
from rapidsrec.serving.evidence import explanation
from rapidsrec.serving.frames import as_frame
from rapidsrec.serving.requests import Filters, list_batches, similar_batches, visitor_batches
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
    first, *rest = batches
    columns = (
        {k: pa.chunked_array([each[k] for each in (first, *rest)]) for k in first}
        if rest
        else first
    )
    frame = as_frame(columns)
    for name in of_items if items.vocabulary.is_mixed else ():
        frame[name] = items.vocabulary.as_given(columns[name].cast(TEXT))
    return frame


class OpenModel:
    """`keywords` are those of the call to `Model`, with the quality settled."""

    def __init__(self, fitted: FittedModel, engine: Engine) -> None:
        self.fitted, self.context = fitted, silent_context(engine)

    @classmethod
    def from_saved(
        cls, saved: Saved, source: Path | str, device: str, engine: str, is_checked: bool
    ) -> "OpenModel":
        chosen = open_context(device, engine, quiet=True).engine
        fitted = from_saved_form(saved, chosen, source, "now" if is_checked else "when needed")
        return cls(fitted, chosen)

    def saved_form(self) -> Saved:
        manifest, arrays = to_saved_form(self.fitted, self.context.engine)
        return Saved(manifest, on_host(arrays))

    def instant_form(self) -> Bundle:
        """Empty if some ids are integers and some are text."""
        entities = self.fitted.dataset.entities
        if any(each.vocabulary.is_mixed for each in entities.values()):
            return {}
        ids = {f"{name}/ids.json": saved_ids(each) for name, each in entities.items()}
        return on_host(quick_form(self.fitted, self.context)) | ids

    def save(self, folder: Path) -> None:
        with owning(folder):
            write_model(self.fitted, folder, self.context.engine)

    def warm_up(self, quality: str) -> None:
        """So that no later call has to wait."""
        dataset = self.fitted.dataset
        user = dataset.users.ids[int(dataset.events.users[0])].as_py()
        self.recommend({"users": [user], "k": 20, "allow": None, "bar": None, "quality": quality})

    def score(self, users: Any, items: Any) -> np.ndarray:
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
                column.role for column in Layout().columns(self.fitted.dataset.graph.is_one_type)
            ]
            pairs = dict(zip(names, ends, strict=True))
        batches = list(score_batches(self.fitted, pairs, Layout(), self.context))
        if unknown := sum(map(count_unknown, batches)):
            warn(f"{unknown:,} pairs have an unknown id, which is scored as a node with no edges")
        return np.concatenate([batch["score"] for batch in batches])

    def _filters(self, keywords: JsonObject) -> Filters:
        items = self.fitted.dataset.items
        lists = {name: _items_or_file(keywords[name], items) for name in ("allow", "bar")}
        return Filters.from_keywords({**keywords, **lists})

    def recommend(self, keywords: JsonObject) -> pandas.DataFrame:
        users, k = keywords["users"], keywords["k"]
        data = self.fitted.dataset
        if isinstance(users, str) and _names_a_file(users, data.users):
            raise RapidsrecError(
                f"there is no user {users!r}. To read a file, pass Path({users!r})"
            )
        filters = self._filters(keywords)
        batches = list_batches(self.fitted, as_list(users), k, filters, self.context)
        frame = _as_frame(batches, data.items, "item")
        if isinstance(users, list | tuple | set) and len(set(map(type, users))) > 1:
            frame["user"] = frame["user"].astype(str).map({str(user): user for user in users})
        elif users is None and data.users.vocabulary.is_mixed:
            frame["user"] = data.users.vocabulary.as_given(pa.array(frame["user"], TEXT))
        return frame

    def recommend_for(self, keywords: JsonObject) -> pandas.DataFrame:
        items, k = keywords["items"], keywords["k"]
        filters = self._filters(keywords)
        batches = visitor_batches(self.fitted, as_list(items), k, filters, self.context)
        return _as_frame(batches, self.fitted.dataset.items, "item")

    def similar_items(self, keywords: JsonObject) -> pandas.DataFrame:
        items, k, by = keywords["items"], keywords["k"], keywords["by"]
        filters = self._filters(keywords)
        batches = similar_batches(self.fitted, as_list(items), k, by, filters, self.context)
        return _as_frame(batches, self.fitted.dataset.items, "item", "similar")

    def item_vectors(self, by: str) -> np.ndarray:
        check_way(self.fitted, by)
        return np.ascontiguousarray(to_host(self.fitted.likeness.vectors(by)))

    def extended(self, keywords: JsonObject) -> FittedModel:
        layout, inputs = Layout.from_keywords(keywords), Inputs.from_keywords(keywords)
        check_dialect(layout, *inputs.given())
        sources = read_sources(inputs, self.context, layout, self.fitted.dataset)
        return extend_model(self.fitted, sources, self.context)

    def explain(self, user: object, item: object) -> JsonObject:
        return explanation(self.fitted, user, item, self.context)
