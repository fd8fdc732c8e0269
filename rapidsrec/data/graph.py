"""The user-item graph with its side information, and pairs to be judged against it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from rapidsrec.backend import Array, Backend, Rebuildable
from rapidsrec.ops.csr import Csr, split_keys

# Which links join the user-item edges: both kinds, none, coauthors, or citations.
GraphChoice = Literal["full", "ap_only", "ap_aa", "ap_pp"]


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
class Graph(Rebuildable):
    """Edges have weight 1, with no repeats or self-loops. As nodes, users come before items.

    The last user and the last item are spare: they have no edges, and stand for unknown ids.
    """

    reads: Csr  # user to item
    coauthors: Csr  # user to user, symmetric
    citations: Csr  # citing item to cited item
    content: Array | None  # a row per item
    details: dict[str, Array] = field(default_factory=dict)  # "weight" and "time" of each read
    # Users times edges when the graph was read. Graphs made from it keep that, and so its methods.
    scale: int = 0

    def __post_init__(self) -> None:
        if not self.scale:
            edges = 2 * (self.reads.nnz + self.citations.nnz) + self.coauthors.nnz
            object.__setattr__(self, "scale", self.user_count * edges)

    @property
    def backend(self) -> Backend:
        return self.reads.backend

    @property
    def user_count(self) -> int:
        return self.reads.shape[0]

    @property
    def item_count(self) -> int:
        return self.reads.shape[1]

    @property
    def node_count(self) -> int:
        return self.user_count + self.item_count

    @property
    def non_edge_count(self) -> int:
        return (self.user_count - 1) * (self.item_count - 1) - self.reads.nnz

    @cached_property
    def undirected_citations(self) -> Csr:
        return self.citations.undirected()

    @cached_property
    def normalised_union(self) -> Csr:
        return self.union().symmetrically_normalised()

    def with_reads(self, kept: Array) -> "Graph":
        """Only the reads that a mask keeps."""
        details = {name: values[kept] for name, values in self.details.items()}
        return replace(self, reads=self.reads.where(kept), details=details)

    def union(self, choice: GraphChoice = "full", read_weight: float = 1.0) -> Csr:
        """One undirected graph over all nodes. Links have weight 1."""
        shift = self.user_count
        blocks = [
            (replace(matrix, data=matrix.data * np.float32(read_weight)), down, right)
            for matrix, down, right in ((self.reads, 0, shift), (self.reads.T, shift, 0))
        ]
        if choice in ("full", "ap_aa"):
            blocks.append((self.coauthors, 0, 0))
        if choice in ("full", "ap_pp"):
            blocks.append((self.undirected_citations, shift, shift))
        return replace(Csr.from_blocks(blocks, (self.node_count, self.node_count)), symmetric=True)


def link_matrix(ends: Array, size: int) -> Csr:
    """From the links' sources and targets, less self-loops and repeats."""
    kept = ends[0] != ends[1]
    return Csr.from_edges(ends[0][kept], ends[1][kept], (size, size))
