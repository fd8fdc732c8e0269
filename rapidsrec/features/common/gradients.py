"""Training functions that import PyTorch only when called: a loaded model may not need it."""

from rapidsrec.data.graph import Graph
from rapidsrec.embeddings.factors import EncoderSettings, LightGCNSettings
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context


def train_lightgcn(graph: Graph, settings: LightGCNSettings, context: Context) -> Bundle:
    from rapidsrec.embeddings import lightgcn

    return lightgcn.train_lightgcn(graph, settings, context)


def train_encoder(graph: Graph, settings: EncoderSettings, context: Context) -> Bundle:
    from rapidsrec.embeddings import encoders

    return encoders.train_encoder(graph, settings, context)
