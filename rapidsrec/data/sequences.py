"""The order and the recency of a graph's events, which must have times."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rapidsrec.data.events import Events
from rapidsrec.data.graph import Graph
from rapidsrec.ops.arrays import stable_order
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr

HALF_LIVES_KEPT = 8  # an event that is further back than this weighs too little to keep
# The half-life of what is popular now, as a share of the log.
NOW = 0.05


@dataclass(frozen=True, eq=False)
class Sequences:
    graph: Graph

    @cached_property
    def events(self) -> Events:
        """By user, and then in order."""
        return self.graph.events[stable_order(self.graph.events.users)]

    @cached_property
    def later(self) -> Array:
        """For each of `events`, how many of its user's come after it."""
        xp, users = self.graph.backend.xp, self.events.users
        return xp.searchsorted(users, users, side="right") - xp.arange(len(users)) - 1

    def histories(self, weights: Array) -> Csr:
        """From users to items, with a weight for each of `events`. Repeats add up."""
        events, shape = self.events[weights > 0], self.graph.interactions.shape
        return Csr.from_edges(events.users, events.items, shape, weights[weights > 0])

    def recent(self, half_life: float) -> Csr:
        """Histories in which an event counts half as much for each `half_life` later ones."""
        is_kept = self.later < HALF_LIVES_KEPT * half_life
        return self.histories(is_kept * 0.5 ** (self.later / half_life))

    def transitions(self, weights: tuple[float, ...]) -> Csr:
        """From items to those that follow them. `weights` go by the gap, from one event."""
        xp, items, size = self.graph.backend.xp, self.events.items, self.graph.item_count
        firsts = [xp.flatnonzero(self.later > gap) for gap in range(len(weights))]
        gaps = xp.concatenate([xp.full(len(rows), gap) for gap, rows in enumerate(firsts)])
        rows = xp.concatenate(firsts)
        ends = items[rows], items[rows + gaps + 1]
        return Csr.from_edges(*ends, (size, size), xp.asarray(weights)[gaps])


def ages(graph: Graph) -> Array:
    """For each of the graph's events, the share of the log that has a later time."""
    times = graph.events.times
    return 1 - graph.backend.xp.searchsorted(times, times, side="right") / len(graph.events)


def recent_shares(graph: Graph, half_life: float = NOW) -> Array:
    """Each item's share of the events, if one counts half as much for each `half_life` of age."""
    weights = 0.5 ** (ages(graph) / half_life)
    counts = graph.backend.xp.bincount(graph.events.items, weights, graph.item_count)
    return (counts / weights.sum()).astype(np.float32)
