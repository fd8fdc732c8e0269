"""What a list is asked for by: a history of items, with or without a known user."""

from dataclasses import replace

import numpy as np

from rapidsrec.data.events import Events
from rapidsrec.data.graph import Graph
from rapidsrec.data.sequences import Sequences
from rapidsrec.features.common.steps import LONG, latest_views
from rapidsrec.features.history import strengths
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr

# About the most items of a history that count.
LONGEST_HISTORY = 1000


class Views(dict[str, Csr]):
    """Matrices from users to their items, each weighted in its own way, and made when first used.

    "all" weighs them alike, and "mixed" by the `half_life` of the neighbours' mix, in events. With
    times, there are "last", "previous", "recent" and "long", and with weights "strong".
    """

    def __init__(
        self,
        edges: Csr,
        sequences: Sequences | None,
        weights: Array | None,
        half_life: float | None,
    ) -> None:
        self._edges, self._sequences, self._weights = edges, sequences, weights
        self._half_lives = {"long": LONG, "mixed": half_life}

    @classmethod
    def of_graph(cls, graph: Graph, half_life: float | None) -> "Views":
        sequences = graph.sequences if graph.has_times else None
        return cls(graph.interactions, sequences, graph.total_weights, half_life)

    def __missing__(self, name: str) -> Csr:
        edges, sequences = self._edges, self._sequences
        if name == "strong":
            found = {name: replace(edges, data=strengths(edges, self._weights))}
        elif name == "all" or sequences is None:
            found = {name: edges}
        elif name in self._half_lives:
            half_life = self._half_lives[name]
            found = {name: edges if half_life is None else sequences.recent(half_life)}
        else:
            found = latest_views(sequences)
        self.update({key: view.thinned(LONGEST_HISTORY) for key, view in found.items()})
        return self[name]


class Histories(dict[str, Csr]):
    """The `Views` of some users, with a row for each of them."""

    def __init__(self, users: Array, seen: Csr, views: Views, rows: Array) -> None:
        self.users = users  # nodes. A visitor is the padding node
        self.seen = seen  # what each may not be offered
        self._views, self._rows = views, rows

    @classmethod
    def of_users(cls, graph: Graph, views: Views, users: Array) -> "Histories":
        return cls(users, graph.barred.take(users), views, users)

    @classmethod
    def of_visitor(cls, graph: Graph, half_life: float | None, items: Array) -> "Histories":
        """For items in order. It costs what they do, whatever the size of the graph."""
        xp = graph.backend.xp
        log = Events(xp.zeros_like(items), items)
        edges = Csr.from_edges(log.users, items, (1, graph.item_count))
        sequences = Sequences(log, edges) if graph.has_times else None
        views = Views(edges, sequences, edges.data, half_life)
        return cls(xp.full(1, graph.user_count - 1, np.int32), edges, views, log.users[:1])

    def __missing__(self, name: str) -> Csr:
        return self.setdefault(name, self._views[name].take(self._rows))
