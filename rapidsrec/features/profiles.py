"""Content spread over the graph, so that users have it too, and items have their readers'."""

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns, learn_nothing
from rapidsrec.features._likeness import likeness_columns
from rapidsrec.ops.arrays import ratio
from rapidsrec.ops.tables import padded_width, pair_dots, row_norms, sparse_product, unit_rows
from rapidsrec.settings import Settings

Config = Settings
fit = learn_nothing

# Hops of smoothing at the user, and at the item.
HOPS = ((1, 0), (1, 1), (1, 2), (2, 0), (3, 0), (3, 1), (3, 2), (4, 2))
_LEVELS = 1 + max(map(max, HOPS))


def columns(fitted: Config, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    if graph.content is None:
        return
    union, nodes = graph.union().symmetrically_normalised(), graph.node_count
    levels = graph.backend.table(_LEVELS, nodes, padded_width(graph.content.shape[1]))
    levels[0, graph.user_count :] = unit_rows(graph.content)
    for hop in range(1, _LEVELS):
        levels[hop] = sparse_product(union, levels[hop - 1 : hop])[0]
    stacked = levels.reshape(1, _LEVELS * nodes, -1)
    norms = row_norms(stacked)
    for at_user, at_item in HOPS:
        left = pairs.users + at_user * nodes
        right = pairs.items + (at_item * nodes + graph.user_count)
        cosine = ratio(pair_dots(stacked, left, right), norms[left] * norms[right])
        yield f"user{at_user}_item{at_item}", cosine
    blend = levels.sum(axis=0) + 2 * levels[2]
    yield from likeness_columns(blend, graph, pairs, advance)
