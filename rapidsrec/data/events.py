"""The log of interactions. Every row is kept, so x, y, x is three events."""

from dataclasses import dataclass

import numpy as np

from rapidsrec.ops.backend import Array, backend_of, to_host


@dataclass(frozen=True, eq=False)
class Events:
    """In order of time. Events with equal times, or with none, stay in the order given."""

    users: Array  # nodes
    items: Array
    times: Array | None = None  # float64
    weights: Array | None = None

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, which: Array) -> "Events":
        return Events(**{name: column[which] for name, column in self.columns().items()})

    def columns(self) -> dict[str, Array]:
        return {name: column for name, column in vars(self).items() if column is not None}

    def joined(self, added: "Events") -> "Events":
        """Both logs in order of time. The first events of all settle which columns there are.

        An added event with no time gets the latest time, and one with no weight the median.
        """
        xp, log = backend_of(self.users).xp, added
        if len(self):
            columns = {}
            for name, old in self.columns().items():
                if (new := getattr(added, name)) is None:
                    fill = np.max if name == "times" else np.median
                    new = xp.full(len(added), fill(to_host(old)))
                columns[name] = xp.concatenate([old, new])
            log = Events(**columns)
        return log if log.times is None else log[xp.argsort(log.times, kind="stable")]
