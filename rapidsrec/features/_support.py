"""Counts of the links that tie a user to an item."""

from typing import NamedTuple

from rapidsrec.backend import Array
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.ops.neighbours import count_common


class Support(NamedTuple):
    coauthor_readers: Array  # the user's coauthors who read the item
    references_read: Array  # the user's items that the item cites
    citers_read: Array  # the user's items that cite the item


def support(graph: Graph, pairs: Pairs) -> Support:
    return Support(
        count_common(graph.coauthors, pairs.users, graph.reads.T, pairs.items),
        count_common(graph.reads, pairs.users, graph.citations, pairs.items),
        count_common(graph.reads, pairs.users, graph.citations.T, pairs.items),
    )
