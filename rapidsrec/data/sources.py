"""A user's data after it is read and before it is numbered: columns of ids, as they were given."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from rapidsrec.data.entities import AttributeTable, EntityName
from rapidsrec.data.ids import NO_IDS, Ids, joined
from rapidsrec.ops.arrays import distinct
from rapidsrec.ops.csr import ID_RANGE, pair_keys

# Users and items, or one type of node, which then stands on both sides of the interactions.
GraphKind = Literal["bipartite", "undirected", "directed"]


@dataclass(frozen=True, eq=False)
class Edges:
    """Rows of two ids."""

    source: Path | str  # what errors call them
    starts: Ids = field(default_factory=lambda: NO_IDS.ids)
    ends: Ids = field(default_factory=lambda: NO_IDS.ids)
    values: dict[str, np.ndarray] = field(default_factory=dict)  # as the columns of `Events`
    # Ids that are known to exist, with or without edges.
    all_starts: pa.Array = field(default_factory=lambda: NO_IDS.ids)
    all_ends: pa.Array = field(default_factory=lambda: NO_IDS.ids)
    type_names: tuple[str, ...] = ()  # of the codes in the values "types"

    @classmethod
    def of_numbers(
        cls, source: str, ends: Any, shape: tuple[int, int], values: dict[str, np.ndarray]
    ) -> "Edges":
        """Entries of a matrix, all of whose rows and columns exist."""
        starts, stops = (pa.array(np.asarray(end, dtype=np.int64)) for end in ends)
        return cls(source, starts, stops, values, *(pa.array(np.arange(size)) for size in shape))

    def __len__(self) -> int:
        return len(self.starts)

    def where(self, kept: np.ndarray) -> "Edges":
        values = {name: column[kept] for name, column in self.values.items()}
        starts, ends = self.starts.filter(kept), self.ends.filter(kept)
        return replace(self, starts=starts, ends=ends, values=values)

    def as_nodes(self) -> tuple[np.ndarray, np.ndarray]:
        """Both ends on the host, numbered as nodes of one type."""
        known = NO_IDS.with_ids([self.starts, self.ends])
        return known.nodes(self.starts), known.nodes(self.ends)

    def is_symmetric(self) -> bool:
        """Whether each row's reverse is a row too."""
        ends = self.as_nodes()
        return np.array_equal(*(distinct(pair_keys(*way, ID_RANGE)) for way in (ends, ends[::-1])))

    def both_ways(self) -> "Edges":
        """These rows, and then each one's reverse."""
        values = {name: np.tile(column, 2) for name, column in self.values.items()}
        starts, ends = joined([self.starts, self.ends]), joined([self.ends, self.starts])
        return replace(self, starts=starts, ends=ends, values=values)


def default_relation(entity: EntityName) -> str:
    """The name of a relation that was given without one."""
    return f"{entity}_links"


class Links(NamedTuple):
    """The rows of one relation."""

    entity: EntityName
    edges: Edges

    @property
    def directed(self) -> bool:
        return self.entity == "item"


@dataclass(frozen=True, eq=False)
class Sources:
    interactions: Edges
    links: Mapping[str, Links] = field(default_factory=dict)  # by the name of the relation
    attributes: Mapping[EntityName, AttributeTable] = field(default_factory=dict)
    kind: GraphKind = "bipartite"

    def files(self) -> list[Path]:
        parts: list[Edges | AttributeTable] = [self.interactions, *self.attributes.values()]
        parts += [links.edges for links in self.links.values()]
        return [part.source for part in parts if isinstance(part.source, Path)]
