"""Degrees, the mean log degrees of neighbours, and direct links from the user to the item."""

import numpy as np

from rapidsrec.backend import Array
from rapidsrec.bundle import Bundle
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns
from rapidsrec.features._support import support
from rapidsrec.ops.csr import Csr
from rapidsrec.settings import Settings

Config = Settings
Prepared = dict[str, tuple[Array, str]]  # a value per node, and whether those are users or items


def prepare(config: Config, learnt: list[Bundle], graph: Graph) -> Prepared:
    reads, readers, links = graph.reads, graph.reads.T, graph.undirected_citations

    def mean_log(neighbours: Csr, counted: Csr) -> Array:
        logs = graph.backend.xp.log1p(counted.degrees.astype(np.float32))
        return neighbours.row_normalised().row_sums(logs)

    return {
        "user_items": (reads.degrees, "users"),
        "coauthors": (graph.coauthors.degrees, "users"),
        "item_readers": (readers.degrees, "items"),
        "references": (graph.citations.degrees, "items"),
        "citers": (graph.citations.T.degrees, "items"),
        "user_items_readers": (mean_log(reads, readers), "users"),
        "user_items_links": (mean_log(reads, links), "users"),
        "readers_items": (mean_log(readers, reads), "items"),
        "links_readers": (mean_log(links, readers), "items"),
        "links_links": (mean_log(links, links), "items"),
    }


def columns(prepared: Prepared, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    for name, (values, side) in prepared.items():
        yield name, values[getattr(pairs, side)]
    yield from support(graph, pairs)._asdict().items()
