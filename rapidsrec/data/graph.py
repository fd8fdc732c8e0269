"""A data set as the sparse matrices that features are computed from, and pairs of its nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from rapidsrec.data.entities import EntityName
from rapidsrec.data.events import Events
from rapidsrec.data.feedback import split_dislikes
from rapidsrec.data.sequences import Sequences
from rapidsrec.data.sources import GraphKind
from rapidsrec.ops.arrays import distinct_with_inverse, stable_order
from rapidsrec.ops.backend import Array, Backend, Rebuildable, to_host
from rapidsrec.ops.csr import Csr, pair_keys, split_keys

# Which relations join the interactions in a union graph.
GraphChoice = Literal["full", "ap_only", "ap_aa", "ap_pp"]
OWN_RELATION = "the edges"
# A user's budget of sampled paths stops growing at this degree, and is at least the smaller one's.
BUDGETED_DEGREES = (8, 256)
# An exact hop costs users times edges. Past this, it takes over twice as long as a sampled one.
CELLS_PER_BUDGETED_EDGE = 40_000


@dataclass(frozen=True, eq=False)
class Pairs:
    """Distinct pairs, sorted by user and then item: they keep no trace of a file's row order."""

    users: Array
    items: Array
    comparable: bool = False  # whether a column may rank a pair among the others

    @classmethod
    def from_keys(cls, ordered_keys: Array, item_count: int, comparable: bool = False) -> "Pairs":
        return cls(*split_keys(ordered_keys, item_count), comparable)

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, which: Array | slice) -> "Pairs":
        return replace(self, users=self.users[which], items=self.items[which])


@dataclass(frozen=True, eq=False)
class Relation(Rebuildable):
    """Links among the nodes of one entity, such as citations or friendships."""

    entity: EntityName
    edges: Csr  # from source to target

    @classmethod
    def from_ends(
        cls, entity: EntityName, sources: Array, targets: Array, size: int, directed: bool
    ) -> "Relation":
        """Self-loops and repeats are dropped."""
        kept = sources != targets
        edges = Csr.from_edges(sources[kept], targets[kept], (size, size))
        return cls(entity, edges if directed else edges.undirected())

    @property
    def directed(self) -> bool:
        return not self.edges.symmetric

    @cached_property
    def undirected(self) -> Csr:
        return self.edges.undirected() if self.directed else self.edges


@dataclass(frozen=True, eq=False)
class Graph(Rebuildable):
    """Every edge has weight 1. Where users and items are numbered together, users come first.

    The last user and the last item are padding nodes: they have no edges, and stand for any
    unknown id. With one type of node, user n and item n are the same node, and an undirected edge
    is two interactions.
    """

    interactions: Csr  # user to item, once for each pair that has an event and is not disliked
    _log: Events  # may include events that were held out of this graph: use `events`
    relations: Mapping[str, Relation]
    content: Array | None  # a row per item
    # Whether exact paths cost too much. It is settled when the data is read, and every graph that
    # is made from this one keeps it, so that their columns mean the same.
    is_large: bool | None = None
    kind: GraphKind = "bipartite"
    dislikes: Events | None = None  # an event for each disliked pair, if a log can have any
    type_count: int = 0  # of events
    user_content: Array | None = None  # a row per user
    item_terms: Mapping[int, Csr] = field(default_factory=dict)  # as `Entity.terms`
    _has_held_out: bool = False

    def __post_init__(self) -> None:
        if self.is_large is None:
            cells, budgeted = self.user_count * self.entry_count, int(self.budgeted_degrees.sum())
            object.__setattr__(self, "is_large", cells > CELLS_PER_BUDGETED_EDGE * budgeted)

    @classmethod
    def from_events(
        cls,
        events: Events,
        shape: tuple[int, int],
        relations: Mapping[str, Relation],
        content: Array | None,
        is_large: bool | None = None,
        **more: Any,
    ) -> "Graph":
        """`more` are the other fields."""
        likes, dislikes = split_dislikes(events)
        interactions = Csr.from_edges(likes.users, likes.items, shape)
        return cls(interactions, likes, relations, content, is_large, dislikes=dislikes, **more)

    def with_edges(self, kept: Array) -> "Graph":
        """Only the interactions that a mask keeps, with their events."""
        return replace(self, interactions=self.interactions.where(kept), _has_held_out=True)

    def with_events(self, kept: Array) -> "Graph":
        """Only the `events` that a mask keeps."""
        log = self.events[kept]
        edges = Csr.from_edges(log.users, log.items, self.interactions.shape)
        return replace(self, interactions=edges, _log=log, _has_held_out=False)

    @property
    def backend(self) -> Backend:
        return self.interactions.backend

    @property
    def user_count(self) -> int:
        return self.interactions.shape[0]

    @property
    def item_count(self) -> int:
        return self.interactions.shape[1]

    @property
    def node_count(self) -> int:
        return self.user_count + self.item_count

    @property
    def entry_count(self) -> int:
        """Edges of every kind, counted in both directions."""
        relations = (*self.relations_of("user").values(), *self.relations_of("item").values())
        links = sum(each.edges.nnz * (1 + each.directed) for each in relations)
        return 2 * self.interactions.nnz + links

    @property
    def budgeted_degrees(self) -> Array:
        """What each user's sampled paths cost, in units of a budget."""
        return self.backend.xp.clip(self.interactions.degrees, *BUDGETED_DEGREES).astype(np.int64)

    @property
    def non_edge_count(self) -> int:
        others = self.item_count - 1 - self.is_one_type
        return (self.user_count - 1) * others - self.interactions.nnz

    @property
    def is_one_type(self) -> bool:
        return self.kind != "bipartite"

    @cached_property
    def disliked(self) -> Csr:
        """From users to items."""
        pairs = self.dislikes or self._log[:0]
        return Csr.from_edges(pairs.users, pairs.items, self.interactions.shape)

    @cached_property
    def barred(self) -> Csr:
        """What is never offered as new: a user's own and disliked items, and a node itself."""
        if not (self.is_one_type or self.dislikes):
            return self.interactions
        xp, edges = self.backend.xp, self.interactions
        itself = xp.arange((self.user_count - 1) * self.is_one_type, dtype=np.int32)
        rows = xp.concatenate([edges.rows, self.disliked.rows, itself])
        columns = xp.concatenate([edges.indices, self.disliked.indices, itself])
        return Csr.from_edges(rows, columns, edges.shape)

    @cached_property
    def events(self) -> Events:
        if not self._has_held_out:
            return self._log
        return self._log[self.interactions.holds(self._log.users, self._log.items)]

    @property
    def has_times(self) -> bool:
        return self._log.times is not None

    @property
    def has_ratings(self) -> bool:
        return self._log.ratings is not None

    @property
    def has_weights(self) -> bool:
        return self._log.weights is not None

    def event_keys(self) -> Array:
        return pair_keys(self.events.users, self.events.items, self.item_count)

    def _per_edge(self, values: Array, combine: np.ufunc, start: float) -> Array:
        """Combined on the host, where a sum does not depend on the order of threads."""
        edges = to_host(distinct_with_inverse(self.event_keys())[1])
        combined = np.full(self.interactions.nnz, start)
        combine.at(combined, edges, to_host(values))
        return self.backend.xp.asarray(combined)

    @cached_property
    def total_weights(self) -> Array | None:
        """Of each interaction's events, if events have weights."""
        return self._per_edge(self.events.weights, np.add, 0.0) if self.has_weights else None

    @cached_property
    def latest_times(self) -> Array | None:
        """Of each interaction's events, if events have times."""
        return self._per_edge(self.events.times, np.maximum, -np.inf) if self.has_times else None

    @cached_property
    def sequences(self) -> Sequences:
        """If events have times."""
        return Sequences(self.events, self.interactions)

    @property
    def latest_places(self) -> Array:
        """Of each interaction's events in the log, where equal times keep the order given."""
        return self._per_edge(self.backend.xp.arange(len(self.events)), np.maximum, 0.0)

    @cached_property
    def own_relation(self) -> Relation:
        """With one type of node: the interactions, as links among the items."""
        return Relation("item", replace(self.interactions, symmetric=self.kind == "undirected"))

    def relations_of(self, entity: EntityName) -> dict[str, Relation]:
        own = {OWN_RELATION: self.own_relation} if self.is_one_type and entity == "item" else {}
        return {name: each for name, each in self.relations.items() if each.entity == entity} | own

    def _merged(self, entity: EntityName, size: int) -> Csr:
        parts = [each.undirected for each in self.relations_of(entity).values()]
        if len(parts) < 2:
            return parts[0] if parts else Csr.empty(self.backend, (size, size))
        keys = self.backend.xp.concatenate([part.keys for part in parts])
        return replace(Csr.from_edges(*split_keys(keys, size), (size, size)), symmetric=True)

    @cached_property
    def user_links(self) -> Csr:
        """All relations among users as one undirected graph."""
        return self._merged("user", self.user_count)

    @cached_property
    def item_links(self) -> Csr:
        """All relations among items as one undirected graph."""
        return self._merged("item", self.item_count)

    def item_degrees(self) -> dict[str, Array]:
        """Each item's number of users, and of links out and in under each relation."""
        degrees = {"item_degree": self.interactions.T.degrees}
        for name, relation in self.relations_of("item").items():
            degrees[f"{name}:out_degree"] = relation.edges.degrees
            degrees[f"{name}:in_degree"] = relation.edges.T.degrees
        return degrees

    def union(self, choice: GraphChoice = "full", interaction_weight: float = 1.0) -> Csr:
        """One undirected graph over all nodes. Links have weight 1."""
        shift, weight = self.user_count, np.float32(interaction_weight)
        blocks = [
            (replace(matrix, data=matrix.data * weight), down, right)
            for matrix, down, right in (
                (self.interactions, 0, shift),
                (self.interactions.T, shift, 0),
            )
        ]
        if choice in ("full", "ap_aa"):
            blocks.append((self.user_links, 0, 0))
        if choice in ("full", "ap_pp"):
            blocks.append((self.item_links, shift, shift))
        return replace(Csr.from_blocks(blocks, (self.node_count, self.node_count)), symmetric=True)

    @cached_property
    def normalised_union(self) -> Csr:
        return self.union().symmetrically_normalised()

    @cached_property
    def by_popularity(self) -> Array:
        """Every item but the padding node, by falling number of users."""
        return stable_order(-self.interactions.T.degrees[:-1]).astype(np.int32)
