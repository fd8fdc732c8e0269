"""Lessons that import PyTorch only when they run: a loaded model may need none of it."""

from rapidsrec.bundle import Bundle
from rapidsrec.data.graph import Graph
from rapidsrec.models.factors import EncoderSettings, LightGCNSettings
from rapidsrec.progress import Stages


def train_lightgcn(graph: Graph, settings: LightGCNSettings, seed: int, stages: Stages) -> Bundle:
    from rapidsrec.models import lightgcn

    return lightgcn.train_lightgcn(graph, settings, seed, stages)


def train_encoder(graph: Graph, settings: EncoderSettings, seed: int, stages: Stages) -> Bundle:
    from rapidsrec.models import encoders

    return encoders.train_encoder(graph, settings, seed, stages)
