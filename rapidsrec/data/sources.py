"""A user's data after it is read and before it is numbered: columns of ids, as they were given."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rapidsrec.data.entities import AttributeTable, EntityName
from rapidsrec.data.ids import NO_IDS, Ids


@dataclass(frozen=True, eq=False)
class Edges:
    """Rows of two ids."""

    source: Path | str  # what errors call them
    starts: Ids = field(default_factory=lambda: NO_IDS.ids)
    ends: Ids = field(default_factory=lambda: NO_IDS.ids)
    values: dict[str, np.ndarray] = field(default_factory=dict)  # "times" and "weights", if given
    # Ids that are known to exist, with or without edges.
    all_starts: pa.Array = field(default_factory=lambda: NO_IDS.ids)
    all_ends: pa.Array = field(default_factory=lambda: NO_IDS.ids)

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

    def files(self) -> list[Path]:
        parts: list[Edges | AttributeTable] = [self.interactions, *self.attributes.values()]
        parts += [links.edges for links in self.links.values()]
        return [part.source for part in parts if isinstance(part.source, Path)]
