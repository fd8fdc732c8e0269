"""GraphSAGE or HGT, read as one variant of LightGCN is."""

from rapidsrec.bundle import Bundle
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns, Lesson
from rapidsrec.features._gradients import train_encoder
from rapidsrec.features._scores import variant_columns
from rapidsrec.models.factors import EncoderSettings

Config = EncoderSettings


def lessons(config: Config) -> list[Lesson]:
    return [Lesson(train_encoder, config, uses_content=True)]


def memory(config: Config, graph: Graph, content: int) -> int:
    edges = config.fanout * graph.node_count or 2 * (graph.reads.nnz + graph.citations.nnz)
    return config.table_bytes(graph) + 4 * config.dim * config.layers * edges


def columns(learnt: list[Bundle], graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    return variant_columns([learnt[0]["vectors"]], graph, pairs)
