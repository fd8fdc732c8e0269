"""BPR matrix factorisation (Rendle et al., 2009), on the user-item edges alone."""

from dataclasses import asdict, dataclass
from functools import partial

from rapidsrec.backend import Array
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns, FitContext
from rapidsrec.features._scores import score_columns
from rapidsrec.models.lightgcn import (
    FactorSettings,
    LightGCNSettings,
    node_scores,
    train_lightgcn,
)


@dataclass(frozen=True, kw_only=True)
class Config(FactorSettings):
    pass


def fit(graph: Graph, config: Config, context: FitContext) -> Array:
    settings = LightGCNSettings(**asdict(config), layers=0, degree_features=False)
    train = partial(train_lightgcn, graph, settings, context.seed, context.stages, "BPR-MF")
    return context.checkpoint("bpr", settings, train)


def columns(fitted: Array, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    return score_columns("score", node_scores(fitted, graph, pairs), pairs)
