"""Which events say that a user does not want the item: low ratings, and types such as `dislike`."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rapidsrec.data.events import Events
from rapidsrec.data.sources import Edges
from rapidsrec.ops.arrays import is_member, runs
from rapidsrec.ops.backend import Array, backend_of
from rapidsrec.ops.csr import ID_RANGE, pair_keys

DISLIKING_TYPES = frozenset(
    {"dislike", "disliked", "downvote", "thumbs down", "not interested", "hide", "skip", "skipped"}
)
NO_TYPE = -1


def middle_of_scale(ratings: np.ndarray) -> float:
    """A scale starts at 1 or lower, even if a file has only its top ratings. NaN is no rating."""
    return float(min(np.nanmin(ratings), 1) + np.nanmax(ratings)) / 2


@dataclass(frozen=True)
class Feedback:
    """What a log's ratings and event types mean. Its first rows settle that."""

    lowest_like: float | None = None  # None without ratings
    types: tuple[str, ...] = ()  # in the order of their codes

    @classmethod
    def of(cls, rows: Edges) -> Self:
        ratings = rows.values.get("ratings")
        is_rated = ratings is not None and not np.isnan(ratings).all()
        return cls(middle_of_scale(rows.values["ratings"]) if is_rated else None, rows.type_names)

    def values(self, rows: Edges) -> dict[str, np.ndarray]:
        """Those of `rows`, with types under our codes, and "dislikes" if there can be any."""
        values = {k: v for k, v in rows.values.items() if k not in ("ratings", "types")}
        dislikes = []
        if self.lowest_like is not None and "ratings" in rows.values:
            values["ratings"] = rows.values["ratings"]
            dislikes.append(values["ratings"] < self.lowest_like)
        if self.types and "types" in rows.values:
            codes = {name: code for code, name in enumerate(self.types)}
            names, given = (*rows.type_names, ""), rows.values["types"]  # NO_TYPE takes the last
            values["types"] = np.array([codes.get(n, NO_TYPE) for n in names], np.int32)[given]
            dislikes.append(np.array([name in DISLIKING_TYPES for name in names])[given])
        return values | ({"dislikes": np.logical_or.reduce(dislikes)} if dislikes else {})

    def likes(self, rows: Edges) -> Edges:
        dislikes = self.values(rows).get("dislikes")
        return rows if dislikes is None else rows.where(~dislikes)


def split_dislikes(log: Events) -> tuple[Events, Events | None]:
    """The likes, and the dislikes. A pair's last rating or dislike decides for all its events."""
    if log.dislikes is None:
        return log, None
    xp, keys = backend_of(log.users).xp, pair_keys(log.users, log.items, ID_RANGE)
    judges: Array = log.dislikes if log.ratings is None else log.dislikes | ~xp.isnan(log.ratings)
    rows = xp.flatnonzero(judges)
    by_pair = rows[xp.argsort(keys[rows], kind="stable")]
    last = by_pair[runs(keys[by_pair])[1][1:] - 1]
    last = last[log.dislikes[last]]
    return log[~is_member(keys, keys[last])], log[xp.sort(last)]
