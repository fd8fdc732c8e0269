"""LightGCN: each variant's score, with its ranks or, where pairs stand alone, its geometry."""

from collections.abc import Callable
from functools import cache

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.embeddings.factors import LightGCNSettings
from rapidsrec.features.common.family import Columns, FirstStageModel
from rapidsrec.features.common.gradients import train_lightgcn
from rapidsrec.features.common.scores import variant_columns
from rapidsrec.features.common.similarity import Similarity
from rapidsrec.ops.arrays import Advance
from rapidsrec.ops.backend import Array
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.settings import Settings, table_list

# Each variant's vectors, and the first one's cosines, which only some pairs need.
Prepared = tuple[list[Array], Callable[[], Similarity]]


class Config(Settings):
    variants: tuple[LightGCNSettings, ...] = table_list(LightGCNSettings())


def models(config: Config) -> list[FirstStageModel]:
    return [FirstStageModel(train_lightgcn, v, v.content_weight > 0) for v in config.variants]


def memory(config: Config, graph: Graph, content: int) -> int:
    return sum(variant.table_bytes(graph) for variant in config.variants)


def width(config: Config, graph: Graph, content: int) -> int:
    return 4 * len(config.variants) + 7


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Prepared:
    tables = [model["vectors"] for model in trained]
    return tables, cache(lambda: Similarity(tables[0][0], graph))


def item_vectors(prepared: Prepared, graph: Graph) -> dict[str, tuple[Array, Array]]:
    tables = (vectors[0, graph.user_count :] for vectors in prepared[0])
    return {f"variant{number}": (table, table) for number, table in enumerate(tables, 1)}


def columns(prepared: Prepared, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    tables, similarity = prepared
    yield from variant_columns(tables, graph, pairs)
    if not pairs.comparable:
        yield from similarity().to_neighbours(pairs, advance)
