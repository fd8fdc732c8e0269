"""Cosines in a space of node vectors: each end of a pair against the other end's neighbours."""

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import Columns
from rapidsrec.ops.arrays import Advance
from rapidsrec.ops.backend import Array
from rapidsrec.ops.neighbours import summarise_similarities
from rapidsrec.ops.tables import pair_dots, unit_rows

# A node with more neighbours than this is compared through a sample of them.
COMPARED = 512


class Similarity:
    def __init__(self, vectors: Array, graph: Graph) -> None:
        self.unit = unit_rows(vectors)
        self._items, self._users = (
            graph.interactions.thinned(COMPARED),
            graph.interactions.T.thinned(COMPARED),
        )

    def columns(self, pairs: Pairs, advance: Advance) -> Columns:
        yield "cosine", pair_dots(self.unit[None], pairs.users, pairs.items + self._items.shape[0])
        yield from self.to_neighbours(pairs, advance)

    def to_neighbours(self, pairs: Pairs, advance: Advance) -> Columns:
        unit, users = self.unit, self._items.shape[0]
        to_items = summarise_similarities(
            self._items, pairs.users, unit[users:], pairs.items, advance
        )
        for statistic in ("max", "mean", "top3", "top10"):
            yield f"user_items_{statistic}", to_items[statistic]
        to_users = summarise_similarities(self._users, pairs.items, unit, pairs.users)
        for statistic in ("max", "mean", "top3"):
            yield f"item_users_{statistic}", to_users[statistic]
