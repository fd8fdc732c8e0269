"""Fit a recipe's feature families, and gather their columns into one matrix."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rapidsrec.backend import Array, backend_of
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import FitContext, family
from rapidsrec.progress import Stages
from rapidsrec.settings import SettingError, Settings


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    columns: dict[str, Array]  # float32, by `family.column`

    def rows(self, which: Array) -> Array:
        """A (rows, columns) array."""
        xp = backend_of(which).xp
        stacked = xp.stack([column[which] for column in self.columns.values()])
        return xp.ascontiguousarray(stacked.T)


def fit_families(
    configs: Mapping[str, Settings], graph: Graph, context: FitContext
) -> dict[str, Any]:
    return {name: family(name).fit(graph, config, context) for name, config in configs.items()}


def feature_matrix(
    fitted: Mapping[str, Any], graph: Graph, pairs: Pairs, stages: Stages
) -> FeatureMatrix:
    columns = {}
    for name, model in fitted.items():
        with stages.stage(f"{name} features", len(pairs), "pairs") as advance:
            for label, column in family(name).columns(model, graph, pairs, advance):
                columns[f"{name}.{label}"] = column.astype(np.float32, copy=False)
    if not columns:
        raise SettingError("the recipe gives no feature columns for this data")
    return FeatureMatrix(columns)
