"""One walk block, read through skip-gram's own score: an input vector times an output vector."""

from functools import partial

from rapidsrec.backend import Array
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns, FitContext
from rapidsrec.features._likeness import likeness_columns
from rapidsrec.features.walks import Block, embed_block
from rapidsrec.ops.tables import pair_dots

Config = Block


def fit(graph: Graph, config: Config, context: FitContext) -> Array:
    return context.checkpoint("contexts", config, partial(embed_block, graph, config, context))


def columns(fitted: Array, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    nodes, item_nodes = graph.node_count, pairs.items + graph.user_count
    stacked = fitted.reshape(1, 2 * nodes, -1)
    forward = pair_dots(stacked, pairs.users, item_nodes + nodes)
    backward = pair_dots(stacked, pairs.users + nodes, item_nodes)
    yield "user_to_item", forward
    yield "item_to_user", backward
    yield "both", forward + backward
    yield from likeness_columns(fitted[0] - fitted[0].mean(axis=0), graph, pairs, advance)
