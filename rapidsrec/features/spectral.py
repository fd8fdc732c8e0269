"""Long walks between the two ends, from the graph's leading eigenvectors: a low-pass filter.

It says what the high powers of `diffusion` do, at a cost that is linear in the edges.
"""

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.embeddings.eigenvectors import leading_eigenvectors
from rapidsrec.features.common.family import Columns, FirstStageModel
from rapidsrec.ops.arrays import Advance, ratio
from rapidsrec.ops.backend import Array
from rapidsrec.ops.tables import pair_dots, row_norms
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.settings import MAX_DIM, Settings, within

HOPS = (8, 32)
# Added to each degree, or small islands would take the eigenvectors (Qin and Rohe, 2013).
SMOOTHING = 5

Prepared = dict[int, tuple[Array, Array]]  # by hops: each node's vector, and its length


class Config(Settings):
    dim: int = within(1, MAX_DIM, default=128)
    rounds: int = within(1, 100, default=4)


def solve(graph: Graph, config: Config, context: Context) -> Bundle:
    with context.stage("eigenvectors", graph.node_count, "nodes"):
        matrix = graph.union().normalised(0.5, 0.5, SMOOTHING)
        table, values = leading_eigenvectors(matrix, config.dim, config.rounds, context.seed)
        return {"vectors": table[None], "values": values}


def models(config: Config) -> list[FirstStageModel]:
    return [FirstStageModel(solve, config)]


def memory(config: Config, graph: Graph, content: int) -> int:
    return 4 * config.dim * graph.node_count


def width(config: Config, graph: Graph, content: int) -> int:
    return 3 * len(HOPS)


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Prepared:
    vectors, values = trained[0]["vectors"], trained[0]["values"].clip(0, None)
    gains, prepared = ratio(values, values[:1]), {}
    for hops in HOPS:
        table = graph.backend.table(*vectors.shape, zeroed=False)
        graph.backend.xp.multiply(vectors, gains ** (hops // 2), out=table)
        prepared[hops] = table, row_norms(table)
    return prepared


def item_vectors(prepared: Prepared, graph: Graph) -> dict[str, tuple[Array, Array]]:
    return {f"hop{HOPS[0]}": (table := prepared[HOPS[0]][0][0, graph.user_count :], table)}


def columns(prepared: Prepared, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    ends, degrees = (pairs.users, pairs.items + graph.user_count), graph.normalised_union.degrees
    user_root, item_root = (degrees[nodes].astype(np.float32) ** 0.5 for nodes in ends)
    for hops, (table, norms) in prepared.items():
        dots = pair_dots(table, *ends)
        yield f"lift{hops}", ratio(dots, user_root * item_root)
        yield f"cosine{hops}", ratio(dots, norms[ends[0]] * norms[ends[1]])
        yield f"item_norm{hops}", ratio(norms[ends[1]], item_root)
