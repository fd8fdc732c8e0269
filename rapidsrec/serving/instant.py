"""One plain quick list, on the host with NumPy alone. It is the list that `lists` would give.

That saves a query the cost of launching kernels, and a new process that of importing a compiler.
"""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas
import pyarrow as pa

from rapidsrec.errors import check_known
from rapidsrec.runtime.bundle import Bundle, under
from rapidsrec.serving.frames import as_frame

_PLAIN = {str, int}


def check_quality(quality: str | None) -> None:
    check_known("quality", filter(None, [quality]), ("full", "quick"))


def visitor_name(node_of: Callable[[str], int | None]) -> str:
    """One that no user has."""
    name = "new"
    while node_of(name) is not None:
        name += "_"
    return name


def _nodes_by_id(ids: list[Any]) -> dict[str, int]:
    return dict(zip(map(str, ids), range(len(ids)), strict=True))


def _column(ids: list[Any]) -> np.ndarray | pa.Array:
    return pa.array(ids, pa.large_string()) if type(ids[0]) is str else np.array(ids)


class InstantLists:
    """Each call gives None for whatever is not plain: an unknown id, a list that needs filling."""

    def __init__(self, arrays: Bundle) -> None:
        """`arrays` are of a saved model, on the host."""
        self._neighbours, self._quick = under("neighbours", arrays), under("quick", arrays)
        self._user_node = _nodes_by_id(json.loads(arrays["user/ids.json"])).get
        self._ids = json.loads(arrays["item/ids.json"])

    @cached_property
    def _item_node(self) -> Callable[[str], int | None]:
        return _nodes_by_id(self._ids).get

    def for_user(self, user: object, k: object) -> pandas.DataFrame | None:
        user = user.item() if isinstance(user, np.generic) else user
        if type(user) not in _PLAIN or (node := self._user_node(str(user))) is None:
            return None
        quick = self._quick
        own, seen = (slice(*quick[name][node : node + 2]) for name in ("indptr", "seen_indptr"))
        return self._best(user, quick["items"][own], quick["weights"][own], quick["seen"][seen], k)

    def for_visitor(self, items: object, k: object) -> pandas.DataFrame | None:
        recency = self._quick["recency"]
        items = items.tolist() if isinstance(items, np.ndarray) else items
        if type(items) is not list or not 0 < len(items) <= len(recency):
            return None
        nodes = [self._item_node(str(item)) if type(item) in _PLAIN else None for item in items]
        if None in nodes:
            return None
        seen, places = np.unique(np.array(nodes), return_inverse=True)
        weights = np.bincount(places, recency[: len(nodes)][::-1]).astype(np.float32)
        if recency[1] == 1:  # with no half-life, a repeat counts once
            weights[:] = 1
        return self._best(visitor_name(self._user_node), seen, weights, seen, k)

    def _best(
        self, user: object, items: np.ndarray, weights: np.ndarray, seen: np.ndarray, k: Any
    ) -> pandas.DataFrame | None:
        if type(k) is not int or k < 1:
            return None
        indptr, ends, strengths = (
            self._neighbours[name] for name in ("indptr", "items", "weights")
        )
        items, weights = items[::-1], weights[::-1]  # as the kernel adds them, to round alike
        sizes = indptr[items + 1] - indptr[items]
        at = (indptr[items + 1] - sizes.cumsum()).repeat(sizes) + np.arange(sizes.sum())
        reached, places = np.unique(np.concatenate([seen, ends[at]]), return_inverse=True)
        scores = np.zeros(len(reached), dtype=np.float32)
        np.add.at(scores, places[len(seen) :], weights.repeat(sizes) * strengths[at])
        scores[places[: len(seen)]] = 0
        scores *= self._quick["factors"][reached]
        if np.count_nonzero(scores) < k:
            return None
        best = np.argpartition(scores, -k)[-k:]
        best = best[np.argsort(-scores[best])]
        ids = [self._ids[node] for node in reached[best].tolist()]
        columns = {"user": _column([user] * k), "item": _column(ids), "rank": np.arange(1, k + 1)}
        return as_frame(columns | {"score": scores[best], "source": _column(["model"] * k)})
