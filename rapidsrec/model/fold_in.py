"""Vectors for nodes that no model was trained on."""

from rapidsrec.data.graph import Graph
from rapidsrec.engines.estimators import Estimators
from rapidsrec.features.common.nearest import NearestItems
from rapidsrec.ops.arrays import ratio
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr, pair_keys
from rapidsrec.ops.tables import row_norms, sparse_product, unit_rows

# How many trained nodes stand in for a new one: for its direction by content, and for its length.
NEIGHBOURS = 10


def _nearest_by_content(content: Array, cold: Array, warm: Array, estimators: Estimators) -> Csr:
    """From each `cold` item to the `warm` ones that are nearest in content."""
    unit = unit_rows(content)
    nearest = NearestItems(unit, warm, estimators)(unit[cold], NEIGHBOURS)
    return Csr.from_edges(cold.repeat(nearest.shape[1]), nearest.ravel(), (len(content),) * 2)


def _peers(graph: Graph, trained: Array, nodes: Array) -> Array:
    """For each node, trained ones of its own side and about its degree."""
    xp = graph.backend.xp
    is_item = xp.arange(graph.node_count) >= graph.user_count
    keys = pair_keys(is_item, graph.normalised_union.degrees, graph.node_count)
    peers = xp.flatnonzero(trained)
    peers = peers[xp.argsort(keys[peers], kind="stable")]
    first = xp.searchsorted(keys[peers], keys[nodes])
    return peers[xp.minimum(first[:, None] + xp.arange(NEIGHBOURS), len(peers) - 1)]


class FoldIn:
    """Gives each node that had no edges its neighbours' mean direction, at a usual length."""

    def __init__(self, old: Graph, new: Graph, estimators: Estimators) -> None:
        xp, union, users = new.backend.xp, new.normalised_union, new.user_count
        old_users, old_items = xp.arange(old.user_count - 1), xp.arange(old.item_count - 1)
        self._old, self._new = old, new
        self._was = xp.concatenate([old_users, old_items + old.user_count])
        self._now = xp.concatenate([old_users, old_items + users])
        trained = xp.zeros(new.node_count, dtype=bool)
        trained[self._now] = old.normalised_union.degrees[self._was] > 0
        self._edges = union.where(~trained[union.rows] & trained[union.indices])
        if new.content is not None:
            cold = xp.flatnonzero(self._edges.degrees[users:] == 0)
            cold = cold[cold >= len(old_items)]
            if len(cold := cold[(new.content[cold] != 0).any(axis=1)]):
                alike = _nearest_by_content(
                    new.content, cold, xp.flatnonzero(trained[users:]), estimators
                )
                blocks = [(self._edges, 0, 0), (alike, users, users)]
                self._edges = Csr.from_blocks(blocks, union.shape)
        self._folded = xp.flatnonzero(self._edges.degrees > 0)
        self._peers = _peers(new, trained, self._folded)

    def __call__(self, vectors: Array) -> Array:
        """From (tables, old nodes, width). A node with no edges or content is like padding."""
        new, padding_user = self._new, self._old.user_count - 1
        out = new.backend.table(len(vectors), new.node_count, vectors.shape[2], zeroed=False)
        out[:, : new.user_count] = vectors[:, padding_user : padding_user + 1]
        out[:, new.user_count :] = vectors[:, -1:]
        out[:, self._now] = vectors[:, self._was]
        for table in range(len(out) if len(self._folded) else 0):
            sums = sparse_product(self._edges, out[table : table + 1])[0][self._folded]
            lengths = row_norms(out[table])[self._peers].mean(axis=1)
            out[table][self._folded] = sums * ratio(lengths, row_norms(sums))[:, None]
        return out
