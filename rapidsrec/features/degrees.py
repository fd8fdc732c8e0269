"""Degrees, the mean log degrees of neighbours, and direct links from the user to the item."""

from typing import NamedTuple

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import Columns
from rapidsrec.features.common.support import degree_columns, item_support, user_support
from rapidsrec.ops.arrays import Advance
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.settings import Settings

Config = Settings


class Prepared(NamedTuple):
    of_users: dict[str, Array]
    of_items: dict[str, Array]


def width(config: Config, graph: Graph, content: int) -> int:
    of_users, of_items = len(graph.relations_of("user")), len(graph.relations_of("item"))
    return 4 + 2 * of_users + 4 * of_items + 3 * bool(of_items)


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Prepared:
    histories, item_users, links = graph.interactions, graph.interactions.T, graph.item_links

    def mean_log(neighbours: Csr, counted: Csr) -> Array:
        logs = graph.backend.xp.log1p(counted.degrees.astype(np.float32))
        return neighbours.row_normalised().row_sums(logs)

    of_users = {"user_items_mean_degree": mean_log(histories, item_users)}
    of_items = {"item_users_mean_degree": mean_log(item_users, histories)}
    if graph.relations_of("item"):
        of_users["user_items_mean_links"] = mean_log(histories, links)
        of_items["linked_items_mean_degree"] = mean_log(links, item_users)
        of_items["linked_items_mean_links"] = mean_log(links, links)
    return Prepared(of_users, of_items)


def columns(prepared: Prepared, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    yield from degree_columns(graph, pairs).items()
    yield from ((name, values[pairs.users]) for name, values in prepared.of_users.items())
    yield from ((name, values[pairs.items]) for name, values in prepared.of_items.items())
    for name, count in user_support(graph, pairs).items():
        yield f"{name}:support", count
    for (name, way), count in item_support(graph, pairs).items():
        yield f"{name}:{way}_support", count
