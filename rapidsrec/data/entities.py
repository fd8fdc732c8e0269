"""Users and items are entities: a set of ids, and typed attributes of each."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from rapidsrec.data.encoders import AS_GIVEN, EncoderKind, Encoding
from rapidsrec.data.facets import Facet
from rapidsrec.data.ids import NO_IDS, Vocabulary
from rapidsrec.ops.arrays import is_member
from rapidsrec.ops.backend import Array, Backend, backend_of, to_host
from rapidsrec.ops.csr import Csr

EntityName = Literal["user", "item"]


@dataclass(frozen=True, eq=False)
class Attribute:
    kind: EncoderKind
    values: Array  # float32, (rows, width), as its encoder gives them


def as_matrix(attributes: Mapping[str, Attribute]) -> Array | None:
    """The attributes side by side, or None if there are none."""
    parts = [attribute.values for attribute in attributes.values()]
    if len(parts) < 2:
        return parts[0] if parts else None
    return backend_of(parts[0]).xp.concatenate(parts, axis=1)


@dataclass(frozen=True, eq=False)
class AttributeTable:
    """Attributes before their ids are numbered, a row per id."""

    source: Path | str  # what errors call them
    attributes: Mapping[str, Attribute]
    keys: pa.Array | None = None  # each row's id. Without them, row i is for the id i
    encoding: Encoding = AS_GIVEN
    highest_needed_id: int = -1  # by a file that is not part of the graph, such as candidates
    terms: Mapping[int, Csr] = field(default_factory=dict)  # as `Entity.terms`, by row
    facets: Mapping[str, Facet] = field(default_factory=dict)  # likewise

    @classmethod
    def of_matrix(cls, source: Path | str, matrix: np.ndarray) -> "AttributeTable":
        return cls(source, {"features": Attribute("vector", matrix)})

    def __len__(self) -> int:
        return len(self.attributes["features"].values if self.keys is None else self.keys)

    @property
    def ids(self) -> pa.Array:
        return pa.array(np.arange(len(self))) if self.keys is None else self.keys


@dataclass(frozen=True, eq=False)
class Entity:
    """An attribute has a row for each node, including the padding node. Zeros mean not given."""

    vocabulary: Vocabulary = NO_IDS
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    encoding: Encoding = AS_GIVEN
    # Each node's categories or words, by the number of the encoder that has their names.
    terms: Mapping[int, Csr] = field(default_factory=dict)
    facets: Mapping[str, Facet] = field(default_factory=dict)  # by the name of their column

    def __len__(self) -> int:
        return len(self.vocabulary)

    @property
    def ids(self) -> pa.Array:
        return self.vocabulary.ids

    def ids_as_given(self, nodes: Any = None) -> list[Any]:
        """As Python values: of these nodes, or of all."""
        return self.vocabulary.as_given(self.ids if nodes is None else self.ids.take(nodes))

    def extended(
        self, vocabulary: Vocabulary, table: AttributeTable | None, backend: Backend
    ) -> "Entity":
        """`vocabulary` begins with this entity's ids. Rows of `table` replace earlier values."""
        given, attributes = table.attributes if table is not None else {}, {}
        rows = None if table is None else vocabulary.device_nodes(table.ids, backend)
        for name, like in {**self.attributes, **given}.items():
            values = backend.xp.zeros((len(vocabulary) + 1, like.values.shape[1]), np.float32)
            if name in self.attributes:
                values[: len(self)] = self.attributes[name].values[:-1]
            if name in given:
                values[rows] = backend.xp.asarray(given[name].values)
            attributes[name] = replace(like, values=values)
        new_terms = table.terms if table is not None else {}
        terms = {
            number: _with_rows(self.terms.get(number), new_terms.get(number), rows, len(vocabulary))
            for number in (self.terms if len(self) else new_terms)
        }
        if table is None:
            return Entity(vocabulary, attributes, self.encoding, terms, self.facets)
        old = self.facets if len(self) else {k: new.emptied() for k, new in table.facets.items()}
        facets = {k: each.with_rows(to_host(rows), table.facets.get(k)) for k, each in old.items()}
        return Entity(vocabulary, attributes, table.encoding, terms, facets)


def _with_rows(old: Csr | None, new: Csr | None, nodes: Array, count: int) -> Csr:
    """For `count` nodes and the padding node. The rows of `new` replace those of these `nodes`."""
    like, parts = old or new, []
    assert like is not None
    xp = like.backend.xp
    if old:
        old = old.where(~is_member(old.rows, xp.sort(nodes))) if new else old
        parts.append([old.rows, old.indices])
    if new:
        parts.append([nodes[new.rows], new.indices])
    rows, columns = map(xp.concatenate, zip(*parts, strict=True))
    return Csr.from_edges(rows, columns, (count + 1, like.shape[1]))
