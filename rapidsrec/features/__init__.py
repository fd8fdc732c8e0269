"""Feature families. A recipe's table `[features.NAME]` configures the module NAME in this package.

A family module defines `Config` and `columns`, and overrides what else it needs of `Family`.
Adding one touches nothing else. Modules whose names start with an underscore are shared helpers.
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, NamedTuple

from rapidsrec.backend import Array
from rapidsrec.bundle import Bundle
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.engines.builtin import Engine
from rapidsrec.progress import Stages
from rapidsrec.settings import Settings, check_known

Columns = Iterator[tuple[str, Array]]
Advance = Callable[[int], object]


class Lesson(NamedTuple):
    """One model: a task for a worker, an entry in the cache, and a part of a saved model.

    In the result, "vectors" is (tables, nodes, width) and "loss" a training curve.
    """

    train: Callable[[Graph, Any, int, Stages], Bundle]  # of a graph, the settings and a seed
    settings: Settings
    uses_content: bool = False


@dataclass(frozen=True)
class Family:
    Config: type[Settings]
    # Named columns for pairs, from what `prepare` returned. A slow family reports the pairs done.
    columns: Callable[[Any, Graph, Pairs, Advance], Columns]
    lessons: Callable[[Any], Sequence[Lesson]] = lambda config: ()
    # The work that does not depend on the pairs, given the result of each lesson. The graph has
    # the nodes that were trained on, and may have more edges.
    prepare: Callable[[Any, list[Bundle], Graph], Any] = lambda config, learnt, graph: learnt
    # What `prepare` returned, with the engine given its part of the work.
    on_engine: Callable[[Any, Engine], Any] = lambda prepared, engine: prepared
    # Unit vectors of all nodes, from what `prepare` returned, in which to look for candidates.
    space: Callable[[Any], Array | None] = lambda prepared: None
    # About how many bytes the family holds for a graph with content of a given width.
    memory: Callable[[Any, Graph, int], int] = lambda config, graph, content: 0
    USES_CONTENT: bool = False


@cache
def family(name: str) -> Family:
    modules = [module.name for module in pkgutil.iter_modules(__path__)]
    check_known("feature family", [name], [known for known in modules if known[0] != "_"])
    defined = vars(importlib.import_module(f"{__name__}.{name}"))
    return Family(**{f.name: defined[f.name] for f in fields(Family) if f.name in defined})
