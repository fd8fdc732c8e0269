"""The log of interactions. Every row is kept, so x, y, x is three events."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rapidsrec.ops.backend import Array, backend_of, to_host

_NOT_GIVEN = {"ratings": np.nan, "types": -1, "dislikes": False}


@dataclass(frozen=True, eq=False)
class Events:
    """In order of time. Events with equal times, or with none, stay in the order given."""

    users: Array  # nodes
    items: Array
    times: Array | None = None  # float64
    weights: Array | None = None
    ratings: Array | None = None  # NaN where there is none
    types: Array | None = None  # the codes of `Feedback.types`, or -1
    dislikes: Array | None = None  # True for a low rating, or a type such as "dislike"

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, which: Array) -> "Events":
        return Events(**{name: column[which] for name, column in self.columns().items()})

    def columns(self) -> dict[str, Array]:
        return {name: column for name, column in vars(self).items() if column is not None}

    def both_ways(self) -> "Events":
        """Each event, and straight after it its reverse."""
        xp = backend_of(self.users).xp
        columns = {name: xp.repeat(column, 2) for name, column in self.columns().items()}
        columns["users"][1::2], columns["items"][1::2] = self.items, self.users
        return Events(**columns)

    def joined(self, added: "Events") -> "Events":
        """Both logs in order of time. The first events of all settle which columns there are.

        An added event with no time gets the latest time, and one with no weight the median.
        """
        xp, log = backend_of(self.users).xp, added
        if len(self):
            columns = {}
            for name, old in self.columns().items():
                if (new := getattr(added, name)) is None:
                    usual: Any = np.max if name == "times" else np.median
                    fill = _NOT_GIVEN[name] if name in _NOT_GIVEN else usual(to_host(old))
                    new = xp.full(len(added), fill, dtype=old.dtype)
                columns[name] = xp.concatenate([old, new])
            log = Events(**columns)
        return log if log.times is None else log[xp.argsort(log.times, kind="stable")]
