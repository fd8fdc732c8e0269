"""Feature families. A recipe's table `[features.NAME]` configures the module NAME in this package.

A family module defines `Config`, `fit` and `columns`, as `Family` describes. Adding one touches
nothing else. Modules whose names start with an underscore are shared helpers.
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, cast

from rapidsrec.backend import Array
from rapidsrec.cache import StageCache
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.progress import Stages
from rapidsrec.settings import Settings, check_known

Columns = Iterator[tuple[str, Array]]
Advance = Callable[[int], object]


@dataclass(frozen=True)
class FitContext:
    seed: int
    stages: Stages
    cache: StageCache
    graph_identity: object  # all that the graph depends on

    def checkpoint(self, name: str, settings: Settings, train: Callable[[], Array]) -> Array:
        return self.cache.fetch(name, [self.graph_identity, self.seed, settings], train)


class Family(Protocol):
    Config: type[Settings]

    def fit(self, graph: Graph, config: Any, context: FitContext) -> Any:
        """Learn from the graph, and return whatever `columns` needs."""

    def columns(self, fitted: Any, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
        """Named columns for the pairs. `graph` has the fitted nodes, and may have more edges.

        A slow family calls `advance` with the number of pairs done.
        """


def learn_nothing(graph: Graph, config: Settings, context: FitContext) -> Settings:
    """The `fit` of a family that reads everything from the graph."""
    return config


def family(name: str) -> Family:
    modules = [module.name for module in pkgutil.iter_modules(__path__)]
    check_known("feature family", [name], [known for known in modules if known[0] != "_"])
    return cast(Family, importlib.import_module(f"{__name__}.{name}"))
