"""Content spread over the graph, so that users have it too, and items have their users'."""

from typing import NamedTuple

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import Columns
from rapidsrec.features.common.similarity import Similarity
from rapidsrec.ops.arrays import Advance, ratio
from rapidsrec.ops.backend import Array
from rapidsrec.ops.tables import padded_width, pair_dots, row_norms, sparse_product, unit_rows
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.settings import Settings

Config = Settings
USES_CONTENT = True

# Hops of smoothing at the user, and at the item.
HOPS = ((1, 0), (1, 1), (1, 2), (2, 0), (3, 0), (3, 1), (3, 2), (4, 2))
_LEVELS = 1 + max(map(max, HOPS))


class Prepared(NamedTuple):
    levels: Array  # one table: all nodes after no hop, then all after one, and so on
    norms: Array
    similarity: Similarity


def memory(config: Config, graph: Graph, content: int) -> int:
    return 4 * (_LEVELS + 2) * graph.node_count * content


def width(config: Config, graph: Graph, content: int) -> int:
    return 2 * len(HOPS) if content else 0


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Prepared | None:
    if graph.content is None:
        return None
    levels = graph.backend.table(_LEVELS, graph.node_count, padded_width(graph.content.shape[1]))
    levels[0, graph.user_count :] = unit_rows(graph.content)
    for hop in range(1, _LEVELS):
        sparse_product(graph.normalised_union, levels[hop - 1 : hop], levels[hop : hop + 1])
    blend = 2 * levels[2]
    for hop in range(_LEVELS):
        blend += levels[hop]
    stacked = levels.reshape(1, _LEVELS * graph.node_count, -1)
    return Prepared(stacked, row_norms(stacked), Similarity(blend, graph))


def space(prepared: Prepared | None) -> Array | None:
    return prepared and prepared.similarity.unit


def item_vectors(prepared: Prepared | None, graph: Graph) -> dict[str, tuple[Array, Array]]:
    if prepared is None:
        return {}
    return {"smoothed": (unit := prepared.similarity.unit[graph.user_count :], unit)}


def columns(prepared: Prepared | None, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    if prepared is None:
        return
    (levels, norms, similarity), nodes = prepared, graph.node_count
    for at_user, at_item in HOPS:
        left = pairs.users + at_user * nodes
        right = pairs.items + (at_item * nodes + graph.user_count)
        cosine = ratio(pair_dots(levels, left, right), norms[left] * norms[right])
        yield f"user{at_user}_item{at_item}", cosine
    yield from similarity.columns(pairs, advance)
