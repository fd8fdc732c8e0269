"""BPR matrix factorisation (Rendle et al., 2009), on the user-item edges alone."""

from dataclasses import asdict, dataclass

from rapidsrec.bundle import Bundle
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns, Lesson
from rapidsrec.features._gradients import train_lightgcn
from rapidsrec.features._scores import node_scores, score_columns
from rapidsrec.models.factors import FactorSettings, LightGCNSettings


@dataclass(frozen=True, kw_only=True)
class Config(FactorSettings):
    pass


def lessons(config: Config) -> list[Lesson]:
    settings = LightGCNSettings(**asdict(config), layers=0, degree_features=False)
    return [Lesson(train_lightgcn, settings)]


def memory(config: Config, graph: Graph, content: int) -> int:
    return config.table_bytes(graph)


def columns(learnt: list[Bundle], graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    return score_columns("score", node_scores(learnt[0]["vectors"], graph, pairs), pairs)
