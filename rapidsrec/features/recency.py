"""With times: whether the item is popular now, and how like the user's latest items it is."""

from typing import NamedTuple

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.data.sequences import Sequences, recent_shares
from rapidsrec.features.common.family import Columns
from rapidsrec.features.common.steps import RECENT
from rapidsrec.ops.arrays import Advance, ratio
from rapidsrec.ops.backend import Array
from rapidsrec.ops.tables import padded_width, pair_dots, sparse_product, unit_rows
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.settings import Settings

Config = Settings
USES_CONTENT = True

# As shares of the log.
HALF_LIVES = {"latest": 0.003, "short": 0.015, "long": 0.08}
VIEWS = ("last", "previous", "recent")


class Prepared(NamedTuple):
    of_items: dict[str, Array]
    vectors: Array | None  # unit content: of the items, and then of each view of the users


def memory(config: Config, graph: Graph, content: int) -> int:
    return 4 * (graph.item_count + len(VIEWS) * graph.user_count) * content * graph.has_times


def width(config: Config, graph: Graph, content: int) -> int:
    return (2 * len(HALF_LIVES) + 1 + len(VIEWS) * bool(content)) * graph.has_times


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Prepared:
    if not graph.has_times:
        return Prepared({}, None)
    sequences, overall, of_items = Sequences(graph), recent_shares(graph, np.inf), {}
    for name, half_life in HALF_LIVES.items():
        of_items[f"{name}_share"] = shares = recent_shares(graph, half_life)
        of_items[f"{name}_trend"] = ratio(shares, overall)
    last, previous = (sequences.histories(1.0 * (sequences.later == n)) for n in (0, 1))
    of_items["ends_histories"] = ratio(last.T.degrees, graph.interactions.T.degrees + 1)
    if graph.content is None:
        return Prepared(of_items, None)
    items, users = graph.item_count, graph.user_count
    vectors = graph.backend.table(
        1, items + len(VIEWS) * users, padded_width(graph.content.shape[1])
    )
    vectors[0, :items] = unit_rows(graph.content)
    for number, view in enumerate((last, previous, sequences.recent(RECENT))):
        sums = sparse_product(view, vectors[:, :items])[0]
        vectors[0, items + number * users :][:users] = unit_rows(sums)
    return Prepared(of_items, vectors)


def columns(prepared: Prepared, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    yield from ((name, values[pairs.items]) for name, values in prepared.of_items.items())
    for number, view in enumerate(VIEWS if prepared.vectors is not None else ()):
        rows = pairs.users + (graph.item_count + number * graph.user_count)
        yield f"{view}_cosine", pair_dots(prepared.vectors, rows, pairs.items)
