"""Negative evidence: support that is missing, and how surprising that is."""

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns
from rapidsrec.features._support import support
from rapidsrec.settings import Settings

Config = Settings


def columns(prepared: object, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    links, log1p = support(graph, pairs), graph.backend.xp.log1p
    no_coauthor = links.coauthor_readers == 0
    no_citation = links.references_read + links.citers_read == 0
    unsupported = no_coauthor & no_citation
    yield "no_citation", no_citation
    yield "unsupported", unsupported
    for name, flag, matrix, nodes in (
        ("popular_unsupported", unsupported, graph.reads.T, pairs.items),
        ("active_unsupported", unsupported, graph.reads, pairs.users),
        ("coauthors_passed", no_coauthor, graph.coauthors, pairs.users),
        ("citations_missed", no_citation, graph.undirected_citations, pairs.items),
    ):
        yield name, flag * log1p(matrix.degrees.astype(np.float32))[nodes]
