"""One walk block, read through skip-gram's own score: an input vector times an output vector."""

from rapidsrec.backend import Array
from rapidsrec.bundle import Bundle
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns, Lesson
from rapidsrec.features._likeness import Likeness
from rapidsrec.features.walks import Block, embed_block
from rapidsrec.ops.tables import pair_dots

Config = Block
Prepared = tuple[Array, Likeness]


def lessons(config: Config) -> list[Lesson]:
    return [Lesson(embed_block, config)]


def memory(config: Config, graph: Graph, content: int) -> int:
    return config.memory(graph, tables=2)


def prepare(config: Config, learnt: list[Bundle], graph: Graph) -> Prepared:
    tables = learnt[0]["vectors"]
    return tables, Likeness(tables[0] - tables[0].mean(axis=0), graph)


def columns(prepared: Prepared, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    nodes, item_nodes = graph.node_count, pairs.items + graph.user_count
    stacked = prepared[0].reshape(1, 2 * nodes, -1)
    forward = pair_dots(stacked, pairs.users, item_nodes + nodes)
    backward = pair_dots(stacked, pairs.users + nodes, item_nodes)
    yield "user_to_item", forward
    yield "item_to_user", backward
    yield "both", forward + backward
    yield from prepared[1].columns(pairs, advance)
