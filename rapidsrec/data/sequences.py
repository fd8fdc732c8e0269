"""The order and the recency of events, which must have times."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rapidsrec.data.events import Events
from rapidsrec.ops.arrays import stable_order
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr

HALF_LIVES_KEPT = 8  # an event that is further back than this weighs too little to keep
# The half-life of what is popular now, as a share of the log.
NOW = 0.05


def recency_weights(later: Array, half_life: float) -> Array:
    """For events that have these numbers of later ones."""
    return (later < HALF_LIVES_KEPT * half_life) * 0.5 ** (later / half_life)


@dataclass(frozen=True, eq=False)
class Sequences:
    log: Events
    edges: Csr  # the pairs of the log

    @cached_property
    def events(self) -> Events:
        """By user, and then in order."""
        return Events(self.log.users, self.log.items)[stable_order(self.log.users)]

    @cached_property
    def later(self) -> Array:
        """For each of `events`, how many of its user's come after it."""
        xp, users = self.edges.backend.xp, self.events.users
        return xp.searchsorted(users, users, side="right") - xp.arange(len(users)) - 1

    def histories(self, weights: Array) -> Csr:
        """From users to items, with a weight for each of `events`. Repeats add up."""
        events = self.events[weights > 0]
        return Csr.from_edges(events.users, events.items, self.edges.shape, weights[weights > 0])

    def recent(self, half_life: float) -> Csr:
        """Histories in which an event counts half as much for each `half_life` later ones."""
        return self.histories(recency_weights(self.later, half_life))

    def transitions(self, weights: tuple[float, ...]) -> Csr:
        """From items to those that follow them. `weights` go by the gap, from one event."""
        xp, items, size = self.edges.backend.xp, self.events.items, self.edges.shape[1]
        firsts = [xp.flatnonzero(self.later > gap) for gap in range(len(weights))]
        gaps = xp.concatenate([xp.full(len(rows), gap) for gap, rows in enumerate(firsts)])
        rows = xp.concatenate(firsts)
        ends = items[rows], items[rows + gaps + 1]
        return Csr.from_edges(*ends, (size, size), xp.asarray(weights)[gaps])

    @cached_property
    def ages(self) -> Array:
        """For each event of the log, the share of it that has a later time."""
        times = self.log.times
        return 1 - self.edges.backend.xp.searchsorted(times, times, side="right") / len(self.log)

    def recent_shares(self, half_life: float = NOW) -> Array:
        """Each item's share of the events. One counts half as much per `half_life` of age."""
        weights = 0.5 ** (self.ages / half_life)
        counts = self.edges.backend.xp.bincount(self.log.items, weights, self.edges.shape[1])
        return (counts / weights.sum()).astype(np.float32)
