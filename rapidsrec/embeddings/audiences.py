"""Each item's audience: the mean features of its users, as far as that is not chance.

With the features whitened, an item is `1 + user . audience` times as likely for a user as for
anyone, which is the least-squares fit. The mean of a few users is mostly noise, so along each axis
it is shrunk by how much audiences truly differ there (empirical Bayes). An item with few users
keeps instead the audience that its content predicts.
"""

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.ops.backend import Array, backend_of, to_host
from rapidsrec.ops.tables import padded_width, pair_dots, sparse_product, unit_rows

RIDGE = 1e-3  # of the largest variance
LOWEST_LIFT = 0.01


def _moments(left: Array, right: Array, weights: Array) -> Array:
    return (left.T @ (right * weights[:, None].astype(np.float32))).astype(np.float64)


def _whitened(rows: Array, weights: Array) -> Array:
    """Centred, with unit variance. Rows of zeros, which are not given, stay so."""
    xp, is_given = backend_of(rows).xp, rows.any(axis=1)
    shares = weights * is_given / max(float(weights[is_given].sum()), 1)
    centred = (rows - shares.astype(np.float32) @ rows) * is_given[:, None]
    variances, axes = xp.linalg.eigh(_moments(centred, centred, shares))
    scales = (variances + RIDGE * variances[-1] + 1e-12) ** -0.5
    return centred @ (axes * scales @ axes.T).astype(np.float32)


def _predicted(content: Array, means: Array, weights: Array) -> Array:
    """`means` as a ridge regression on the content gives them, item by item without its own."""
    xp = backend_of(content).xp
    gram = _moments(content, content, weights)
    gram += xp.eye(len(gram)) * (xp.trace(gram) / len(gram) * 0.1 + 1e-9)
    solved = content @ xp.asarray(np.linalg.inv(to_host(gram)), dtype=np.float32)
    own = ((solved * content).sum(axis=1) * weights).astype(np.float32)[:, None]
    fitted = solved @ _moments(content, means, weights).astype(np.float32)
    return (fitted - own * means) / xp.maximum(1 - own, 0.1)


class Audiences:
    def __init__(self, graph: Graph) -> None:
        backend, xp, edges = graph.backend, graph.backend.xp, graph.interactions
        given: Array = graph.user_content
        self.is_described, self._first_item = given.any(axis=1), graph.user_count
        self._table = backend.table(1, graph.node_count, padded_width(given.shape[1]))
        self.users, self.items = xp.split(self._table[0], [graph.user_count])
        self.users[:, : given.shape[1]] = _whitened(given, edges.degrees)
        counts = edges.T.row_sums(self.is_described)
        means = sparse_product(edges.T, self.users[None])[0] / xp.maximum(counts, 1)[:, None]
        weights = xp.minimum(counts, 30)  # or a few hits would decide everything
        if graph.content is not None:
            self.items[...] = _predicted(unit_rows(graph.content), means, weights)
        gaps = means - self.items
        # The covariance of the gaps, less what sampling so few users explains.
        pairs = weights * xp.maximum(weights - 1, 0)
        noise = edges.row_sums(pairs / xp.maximum(counts, 1) ** 2)
        spread = _moments(gaps, gaps, pairs) - _moments(self.users, self.users, noise)
        variances, axes = xp.linalg.eigh(spread / max(float(pairs.sum()), 1))
        trust = counts[:, None] * xp.maximum(variances, 0).astype(np.float32)
        axes = axes.astype(np.float32)
        self.items += (gaps @ axes * (trust / (1 + trust))) @ axes.T

    def lifts(self, pairs: Pairs) -> Array:
        dots = pair_dots(self._table, pairs.users, pairs.items + self._first_item)
        return (1 + dots).clip(LOWEST_LIFT, None)

    def all_lifts(self, users: Array, items: Array) -> Array:
        """A row for each of `users`, and a column for each of `items`."""
        return (1 + self.users[users] @ self.items[items].T).clip(LOWEST_LIFT, None)
