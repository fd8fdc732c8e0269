"""Ids as given, and the nodes that stand for them. `7` as text and as an integer are one id."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()


def joined(parts: list[pa.Array]) -> pa.Array:
    """Integers stay integers, unless some of the ids are text."""
    parts = [part for part in parts if len(part)] or [pa.array([], TEXT)]
    same = len({part.type for part in parts}) == 1
    return pa.concat_arrays(parts if same else [part.cast(TEXT) for part in parts])


@dataclass(frozen=True, eq=False)
class Vocabulary:
    ids: pa.Array  # distinct, in the order of their nodes. The spare node comes after them

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def _index(self) -> Any:
        import pandas

        return pandas.Index(self.ids.cast(TEXT).to_pylist(), dtype=object)

    def nodes(self, ids: pa.Array) -> np.ndarray:
        """The spare node for an id that is unknown."""
        encoded = pc.dictionary_encode(ids)
        names = encoded.dictionary.cast(TEXT).to_numpy(zero_copy_only=False)
        found = self._index.get_indexer(names)
        return np.where(found < 0, len(self), found).astype(np.int32)[encoded.indices.to_numpy()]

    def with_ids(self, parts: list[pa.Array]) -> "Vocabulary":
        """New ids follow the old ones: shorter first, so that whole numbers keep their order."""
        distinct = [pc.unique(part) for part in parts]
        new = pc.unique(joined([ids.filter(self.nodes(ids) == len(self)) for ids in distinct]))
        keys = pa.table({"size": pc.binary_length(new.cast(TEXT)), "id": new.cast(TEXT)})
        new = new.take(pc.sort_indices(keys, [("size", "ascending"), ("id", "ascending")]))
        if len(self) and self.ids.type != new.type:  # as when a file adds to ids from Parquet
            try:
                if new.cast(self.ids.type).cast(new.type).equals(new):
                    new = new.cast(self.ids.type)
            except pa.ArrowInvalid:
                pass
        return Vocabulary(joined([self.ids, new]))


NO_IDS = Vocabulary(pa.array([], TEXT))
