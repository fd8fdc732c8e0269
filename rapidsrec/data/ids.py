"""Ids as given, and the nodes that stand for them. `7` as text and as an integer are one id."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.ops.arrays import distinct, positions_in
from rapidsrec.ops.backend import Array, Backend, Rebuildable, backend_of, to_host

TEXT, INTEGER = pa.large_string(), pa.int64()
FEW_IDS = 1000  # which Python handles sooner than Arrow does


@dataclass(frozen=True, eq=False)
class Integers:
    """A column that stays on the device. Of its ids, only the distinct ones go to the host."""

    values: Array
    type: pa.DataType  # TEXT if they were read as plain digits, and otherwise int64

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, row: int) -> pa.Scalar:
        return pa.scalar(int(self.values[row])).cast(self.type)

    def filter(self, kept: np.ndarray) -> "Integers":
        return Integers(self.values[backend_of(self.values).xp.asarray(kept)], self.type)

    @cached_property
    def distinct(self) -> "Integers":
        return Integers(distinct(self.values), self.type)


type Ids = pa.Array | Integers


def on_host(ids: Ids) -> pa.Array:
    return pa.array(to_host(ids.values)).cast(ids.type) if isinstance(ids, Integers) else ids


def _encoded(ids: Ids) -> tuple[pa.Array, Array]:
    """The distinct ids, and each row's position among them, on the device if the rows are."""
    if isinstance(ids, Integers):
        return distinct_ids(ids), positions_in(ids.distinct.values, ids.values)
    found = pc.dictionary_encode(ids)
    return found.dictionary, found.indices.to_numpy()


def distinct_ids(ids: Ids) -> pa.Array:
    return on_host(ids.distinct) if isinstance(ids, Integers) else pc.unique(ids)


def joined(parts: list[Ids]) -> Ids:
    """Integers stay integers, unless some of the ids are text."""
    parts = [part for part in parts if len(part)] or [pa.array([], TEXT)]
    same = len({part.type for part in parts}) == 1
    if same and all(isinstance(part, Integers) for part in parts):
        join = backend_of(parts[0].values).xp.concatenate
        return Integers(join([part.values for part in parts]), parts[0].type)
    return pa.concat_arrays([part if same else part.cast(TEXT) for part in map(on_host, parts)])


def respelt(ids: pa.Array) -> pa.Array:
    """Without what exports add or lose: letter case, leading zeros, and a float's `.0`."""
    return pc.replace_substring_regex(pc.utf8_lower(ids.cast(TEXT)), r"^0+|\.0+$", "")


def _in_order(ids: pa.Array) -> pa.Array:
    """As text, shorter first, so that whole numbers keep their order."""
    if ids.type == INTEGER and (pc.min(ids).as_py() or 0) >= 0:
        return ids.sort()
    keys = pa.table({"size": pc.binary_length(text := ids.cast(TEXT)), "id": text})
    return ids.take(pc.sort_indices(keys, [("size", "ascending"), ("id", "ascending")]))


@dataclass(frozen=True, eq=False)
class Vocabulary(Rebuildable):
    """Maps ids to nodes, which count from 0. The padding node follows the last id's."""

    ids: pa.Array  # distinct, in the order of their nodes
    is_mixed: bool = False  # whether text joined ids that were integers. All are then held as text

    def __len__(self) -> int:
        return len(self.ids)

    def as_given(self, ids: pa.Array) -> list[Any]:
        """Some of these ids as Python values, in which integers are integers again."""
        values = ids.to_pylist()
        if not self.is_mixed:
            return values
        is_integer = pc.match_substring_regex(ids, r"^(0|-?[1-9]\d{0,19})$").to_pylist()
        return [int(v) if flag else v for v, flag in zip(values, is_integer, strict=True)]

    @cached_property
    def respelt(self) -> pa.Array:
        return respelt(self.ids)

    @cached_property
    def _node_of(self) -> dict[str, int]:
        return {id: node for node, id in enumerate(self.ids.cast(TEXT).to_pylist())}

    def _looked_up(self, ids: pa.Array) -> np.ndarray:
        node_of, padding = self._node_of.get, len(self)
        return np.array([node_of(str(id), padding) for id in ids.to_pylist()], dtype=np.int32)

    def _nodes_of_distinct(self, ids: pa.Array) -> np.ndarray:
        if len(ids) > len(self) // 16:  # quicker than the index, though it hashes every known id
            shared = INTEGER if ids.type == self.ids.type == INTEGER else TEXT
            found = pc.index_in(ids.cast(shared), self.ids.cast(shared))
            return pc.fill_null(found, len(self)).to_numpy()
        return self._looked_up(ids)

    def nodes(self, ids: Ids) -> np.ndarray:
        """On the host. An unknown id gets the padding node."""
        if isinstance(ids, pa.Array) and len(ids) <= min(FEW_IDS, len(self) // 16):
            return self._looked_up(ids)
        distinct, positions = _encoded(ids)
        return self._nodes_of_distinct(distinct)[to_host(positions)]

    def node(self, id: object) -> int | None:
        """None if the id is unknown."""
        return self._node_of.get(str(id))

    def device_nodes(self, ids: Ids, backend: Backend) -> Array:
        if isinstance(ids, pa.Array) and len(ids) <= FEW_IDS:
            return backend.xp.asarray(self.nodes(ids))
        if isinstance(ids, Integers) and self.ids.type == pa.int64():
            return positions_in(backend.xp.asarray(self.ids.to_numpy()), ids.values)
        distinct, positions = _encoded(ids)
        return backend.xp.asarray(self._nodes_of_distinct(distinct))[backend.xp.asarray(positions)]

    def with_ids(self, parts: list[Ids]) -> "Vocabulary":
        """New ids follow the old ones, in order."""
        distinct = [distinct_ids(part) for part in parts]
        unknown = [ids.filter(self._nodes_of_distinct(ids) == len(self)) for ids in distinct]
        new = _in_order(pc.unique(joined(unknown)))
        if len(self) and self.ids.type != new.type:  # as when a file adds to ids from Parquet
            try:
                if new.cast(self.ids.type).cast(new.type).equals(new):
                    new = new.cast(self.ids.type)
            except pa.ArrowInvalid:
                pass
        ids = joined([self.ids, new])
        return Vocabulary(
            ids, self.is_mixed or (len(self) > 0 and ids.type != self.ids.type == INTEGER)
        )


NO_IDS = Vocabulary(pa.array([], TEXT))
