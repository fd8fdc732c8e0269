"""Views of a user: matrices from users to items, such as the latest items or the disliked ones."""

from collections.abc import Mapping

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import Columns
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.tables import padded_width, pair_dots, sparse_product, unit_rows


class ViewCosines:
    """Between an item's content and the sum of each view's. There are none without content."""

    def __init__(self, graph: Graph, views: Mapping[str, Csr]) -> None:
        items, users = self._sizes = graph.item_count, graph.user_count
        self._names = [] if graph.content is None else list(views)
        if graph.content is None or not views:
            return
        # One table: the items, and then each view of the users.
        shape = items + len(views) * users, padded_width(graph.content.shape[1])
        self._table = table = graph.backend.table(1, *shape)
        table[0, :items] = unit_rows(graph.content)
        for number, view in enumerate(views.values()):
            sums = sparse_product(view, table[:, :items])[0]
            table[0, items + number * users :][:users] = unit_rows(sums)

    def columns(self, pairs: Pairs) -> Columns:
        items, users = self._sizes
        for number, name in enumerate(self._names):
            rows = pairs.users + (items + number * users)
            yield f"{name}_cosine", pair_dots(self._table, rows, pairs.items)
