"""Degrees, and support: the number of links that tie a user directly to an item."""

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.ops.backend import Array
from rapidsrec.ops.neighbours import row_dots


def degree_columns(graph: Graph, pairs: Pairs) -> dict[str, Array]:
    of_users = {"user_degree": graph.interactions.degrees}
    of_users |= {f"{k}:degree": r.undirected.degrees for k, r in graph.relations_of("user").items()}
    return {
        name: degrees[nodes].astype(np.float32)
        for named, nodes in ((of_users, pairs.users), (graph.item_degrees(), pairs.items))
        for name, degrees in named.items()
    }


def user_support(graph: Graph, pairs: Pairs) -> dict[str, Array]:
    """For each relation among users: how many of the user's linked users have the item."""
    return {
        name: row_dots(relation.undirected, pairs.users, graph.interactions.T, pairs.items)
        for name, relation in graph.relations_of("user").items()
    }


def item_support(graph: Graph, pairs: Pairs) -> dict[tuple[str, str], Array]:
    """For each relation among items: how many of the user's items are "out" or "in" links of it."""
    return {
        (name, way): row_dots(graph.interactions, pairs.users, links, pairs.items)
        for name, relation in graph.relations_of("item").items()
        for way, links in (("out", relation.edges), ("in", relation.edges.T))
    }
