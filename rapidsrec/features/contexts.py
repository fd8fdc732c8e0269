"""One walk block, read through skip-gram's own score: an input vector times an output vector."""

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import Columns, FirstStageModel
from rapidsrec.features.common.similarity import Similarity
from rapidsrec.features.walks import Block, embed_block
from rapidsrec.ops.arrays import Advance
from rapidsrec.ops.backend import Array
from rapidsrec.ops.tables import pair_dots
from rapidsrec.runtime.bundle import Bundle

Config = Block
Prepared = tuple[Array, Similarity]


def models(config: Config) -> list[FirstStageModel]:
    return [FirstStageModel(embed_block, config)]


def memory(config: Config, graph: Graph, content: int) -> int:
    return config.memory(graph, tables=2)


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Prepared:
    tables = trained[0]["vectors"]
    return tables, Similarity(tables[0] - tables[0].mean(axis=0), graph)


def item_vectors(prepared: Prepared, graph: Graph) -> dict[str, tuple[Array, Array]]:
    inputs, outputs, unit = (t[graph.user_count :] for t in (*prepared[0], prepared[1].unit))
    return {"forward": (inputs, outputs), "backward": (outputs, inputs), "centred": (unit, unit)}


def columns(prepared: Prepared, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    nodes, item_nodes = graph.node_count, pairs.items + graph.user_count
    stacked = prepared[0].reshape(1, 2 * nodes, -1)
    forward = pair_dots(stacked, pairs.users, item_nodes + nodes)
    backward = pair_dots(stacked, pairs.users + nodes, item_nodes)
    yield "user_to_item", forward
    yield "item_to_user", backward
    yield "both", forward + backward
    yield from prepared[1].columns(pairs, advance)
