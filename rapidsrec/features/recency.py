"""With times: whether the item is popular now, and how like the user's latest items it is."""

from typing import NamedTuple

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import Columns
from rapidsrec.features.common.steps import latest_views
from rapidsrec.features.common.views import ViewCosines
from rapidsrec.ops.arrays import Advance, ratio
from rapidsrec.ops.backend import Array
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.settings import Settings

Config = Settings
USES_CONTENT = True

# As shares of the log.
HALF_LIVES = {"latest": 0.003, "short": 0.015, "long": 0.08}
VIEWS = 3


class Prepared(NamedTuple):
    of_items: dict[str, Array]
    cosines: ViewCosines


def memory(config: Config, graph: Graph, content: int) -> int:
    return 4 * (graph.item_count + VIEWS * graph.user_count) * content * graph.has_times


def width(config: Config, graph: Graph, content: int) -> int:
    return (2 * len(HALF_LIVES) + 1 + VIEWS * bool(content)) * graph.has_times


def item_columns(graph: Graph) -> dict[str, Array]:
    overall, of_items = graph.sequences.recent_shares(np.inf), {}
    for name, half_life in HALF_LIVES.items():
        of_items[f"{name}_share"] = recent = graph.sequences.recent_shares(half_life)
        of_items[f"{name}_trend"] = ratio(recent, overall)
    last = graph.sequences.events.items[graph.sequences.later == 0]
    ends = graph.backend.xp.bincount(last, minlength=graph.item_count).astype(np.int32)
    return of_items | {"ends_histories": ratio(ends, graph.interactions.T.degrees + 1)}


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Prepared | None:
    if not graph.has_times:
        return None
    return Prepared(item_columns(graph), ViewCosines(graph, latest_views(graph.sequences)))


def shares(prepared: Prepared | None) -> Array | None:
    return prepared and prepared.of_items["short_share"]


def columns(prepared: Prepared | None, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    if prepared is not None:
        yield from ((name, values[pairs.items]) for name, values in prepared.of_items.items())
        yield from prepared.cosines.columns(pairs)
