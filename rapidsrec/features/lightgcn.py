"""LightGCN: each variant's score, with its ranks or, where pairs stand alone, its geometry."""

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.embeddings.factors import LightGCNSettings
from rapidsrec.features.common.family import Columns, FirstStageModel
from rapidsrec.features.common.gradients import train_lightgcn
from rapidsrec.features.common.scores import variant_columns
from rapidsrec.ops.arrays import Advance
from rapidsrec.ops.backend import Array
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.settings import Settings, table_list


class Config(Settings):
    variants: tuple[LightGCNSettings, ...] = table_list(LightGCNSettings())


def models(config: Config) -> list[FirstStageModel]:
    return [FirstStageModel(train_lightgcn, v, v.content_weight > 0) for v in config.variants]


def memory(config: Config, graph: Graph, content: int) -> int:
    return sum(variant.table_bytes(graph) for variant in config.variants)


def width(config: Config, graph: Graph, content: int) -> int:
    return 4 * len(config.variants)


def item_vectors(trained: list[Bundle], graph: Graph) -> dict[str, tuple[Array, Array]]:
    tables = (model["vectors"][0, graph.user_count :] for model in trained)
    return {f"variant{number}": (table, table) for number, table in enumerate(tables, 1)}


def columns(trained: list[Bundle], graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    return variant_columns([model["vectors"] for model in trained], graph, pairs)
