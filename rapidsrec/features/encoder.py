"""GraphSAGE or HGT, read as one variant of LightGCN is."""

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.embeddings.factors import EncoderSettings
from rapidsrec.features.common.family import Columns, FirstStageModel
from rapidsrec.features.common.gradients import train_encoder
from rapidsrec.features.common.scores import variant_columns
from rapidsrec.ops.arrays import Advance
from rapidsrec.runtime.bundle import Bundle

Config = EncoderSettings


def models(config: Config) -> list[FirstStageModel]:
    return [FirstStageModel(train_encoder, config, uses_content=True)]


def memory(config: Config, graph: Graph, content: int) -> int:
    edges = config.fanout * graph.node_count or graph.entry_count
    return config.table_bytes(graph) + 4 * config.dim * config.layers * edges


def columns(trained: list[Bundle], graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    return variant_columns([trained[0]["vectors"]], graph, pairs)
