"""Cosines in a space of node vectors: each end of a pair against the other end's neighbours."""

from rapidsrec.backend import Array
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns
from rapidsrec.ops.neighbours import summarise_similarities
from rapidsrec.ops.tables import pair_dots, unit_rows


def likeness_columns(vectors: Array, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    unit, users = unit_rows(vectors), graph.user_count
    yield "cosine", pair_dots(unit[None], pairs.users, pairs.items + users)
    to_items = summarise_similarities(graph.reads, pairs.users, unit[users:], pairs.items, advance)
    for statistic in ("max", "mean", "top3", "top10"):
        yield f"user_items_{statistic}", to_items[statistic]
    to_readers = summarise_similarities(graph.reads.T, pairs.items, unit, pairs.users)
    for statistic in ("max", "mean", "top3"):
        yield f"readers_{statistic}", to_readers[statistic]
