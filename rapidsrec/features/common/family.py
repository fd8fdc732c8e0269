"""What a feature family defines, and how one is found by its name."""

import importlib
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, NamedTuple

from rapidsrec import features
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.engines import Engine
from rapidsrec.errors import check_known
from rapidsrec.ops.arrays import Advance
from rapidsrec.ops.backend import Array
from rapidsrec.ops.paths import Chain
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.settings import Settings

Columns = Iterator[tuple[str, Array]]


class FirstStageModel(NamedTuple):
    """One model to train: a task for a worker, an entry in the cache, and a part of a saved model.

    In the result, "vectors" is (tables, nodes, width) and "loss" is a training curve.
    """

    train: Callable[[Graph, Any, Context], Bundle]  # of a graph and `settings`
    settings: Settings
    uses_content: bool = False


@dataclass(frozen=True)
class Family:
    Config: type[Settings]
    # Named columns for pairs, from what `prepare` returned. A slow family reports the pairs done.
    # Saved models find columns by name, so a column that changes its meaning needs a new name.
    columns: Callable[[Any, Graph, Pairs, Advance], Columns]
    models: Callable[[Any], Sequence[FirstStageModel]] = lambda config: ()
    # The work that does not depend on the pairs, given the result of each model. The graph has
    # the nodes that were trained on, and may have more edges.
    prepare: Callable[[Any, list[Bundle], Graph], Any] = lambda config, trained, graph: trained
    # What `prepare` returned, with the engine given its part of the work.
    on_engine: Callable[[Any, Engine], Any] = lambda prepared, engine: prepared
    # Unit vectors of all nodes, from what `prepare` returned, in which to look for candidates.
    space: Callable[[Any], Array | None] = lambda prepared: None
    # Likewise: chains from users to items whose best ends are candidates.
    chains: Callable[[Any], Sequence[Chain]] = lambda prepared: ()
    # Likewise: a popularity of the items whose highest are candidates for everyone.
    shares: Callable[[Any], Array | None] = lambda prepared: None
    # Likewise: by name, a table of items to sum over a history, and one to compare that sum with.
    item_vectors: Callable[[Any, Graph], dict[str, tuple[Array, Array]]] | None = None
    # About how many bytes the family holds for a graph with content of a given width.
    memory: Callable[[Any, Graph, int], int] = lambda config, graph, content: 0
    # About how many columns it gives for that graph and content.
    width: Callable[[Any, Graph, int], int] = lambda config, graph, content: 12
    USES_CONTENT: bool = False
    # Whether its columns for the padding user will do for a visitor, who is in no graph.
    SERVES_VISITORS: bool = False


def family_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(features.__path__) if not module.ispkg]


@cache
def family(name: str) -> Family:
    check_known("feature family", [name], family_names())
    defined = vars(importlib.import_module(f"{features.__name__}.{name}"))
    return Family(**{f.name: defined[f.name] for f in fields(Family) if f.name in defined})
