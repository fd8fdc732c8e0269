"""BPR matrix factorisation (Rendle et al., 2009), on the user-item edges alone."""

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.embeddings.factors import FactorSettings, LightGCNSettings
from rapidsrec.features.common.family import Columns, FirstStageModel
from rapidsrec.features.common.gradients import train_lightgcn
from rapidsrec.features.common.scores import node_scores, score_columns
from rapidsrec.ops.arrays import Advance
from rapidsrec.runtime.bundle import Bundle


class Config(FactorSettings):
    pass


def models(config: Config) -> list[FirstStageModel]:
    settings = LightGCNSettings(**dict(config), layers=0, degree_features=False)
    return [FirstStageModel(train_lightgcn, settings)]


def memory(config: Config, graph: Graph, content: int) -> int:
    return config.table_bytes(graph)


def columns(trained: list[Bundle], graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    return score_columns("score", node_scores(trained[0]["vectors"], graph, pairs), pairs)
