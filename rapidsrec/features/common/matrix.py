"""Gather the columns of a recipe's feature families into one matrix."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import family
from rapidsrec.ops.backend import Array, Rebuildable, backend_of
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.settings import Settings

ROWS_AT_ONCE = {"cpu": 1 << 13, "cuda": 1 << 22}


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    columns: dict[str, Array]  # float32, by `family.column`

    def rows(self, which: Array) -> Array:
        """A (rows, columns) array."""
        backend = backend_of(which)
        rows = backend.xp.empty((len(which), len(self.columns)), dtype=np.float32)
        for first in range(0, len(which), step := ROWS_AT_ONCE[backend.name]):
            part = which[first : first + step]
            stacked = backend.xp.stack([column[part] for column in self.columns.values()])
            rows[first : first + step] = stacked.T
        return rows

    def span(self, first: int, last: int) -> Array:
        """As `rows`, for consecutive ones. It is the transpose of a contiguous array."""
        parts = [column[first:last] for column in self.columns.values()]
        return backend_of(parts[0]).xp.concatenate(parts).reshape(len(parts), -1).T

    @classmethod
    def joined(cls, parts: list[dict[str, Array]]) -> "FeatureMatrix":
        """One under another."""
        first = parts[0].items()
        return cls({k: backend_of(v).xp.concatenate([part[k] for part in parts]) for k, v in first})


@dataclass(frozen=True, eq=False)
class Features(Rebuildable):
    """Families, what they have trained, and a graph: the one way from pairs to columns."""

    configs: Mapping[str, Settings]
    trained: Mapping[str, list[Bundle]]
    graph: Graph

    @cached_property
    def _prepared(self) -> dict[str, Any]:
        return {}

    def prepared(self, name: str) -> Any:
        if name not in self._prepared:
            prepare = family(name).prepare
            self._prepared[name] = prepare(self.configs[name], self.trained[name], self.graph)
        return self._prepared[name]

    def matrix(
        self, pairs: Pairs, context: Context, families: Iterable[str] | None = None
    ) -> FeatureMatrix:
        columns = {}
        for name in self.configs if families is None else families:
            with context.stage(f"{name} features", len(pairs), "pairs") as advance:
                prepared = family(name).on_engine(self.prepared(name), context.engine)
                found = family(name).columns(prepared, self.graph, pairs, advance)
                for label, column in found:
                    columns[f"{name}.{label}"] = column.astype(np.float32, copy=False)
        return FeatureMatrix(columns)
