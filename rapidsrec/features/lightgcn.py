"""LightGCN: four columns per variant, and the mean and spread of the variants' z-scores."""

from dataclasses import dataclass
from functools import partial

from rapidsrec.backend import Array
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns, FitContext
from rapidsrec.features._scores import across, score_columns, z_scores
from rapidsrec.models.lightgcn import LightGCNSettings, node_scores, train_lightgcn
from rapidsrec.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Config(Settings):
    variants: tuple[LightGCNSettings, ...] = (LightGCNSettings(),)


def fit(graph: Graph, config: Config, context: FitContext) -> list[Array]:
    fitted = []
    for number, variant in enumerate(config.variants, 1):
        context.stages.subject = f"variant {number} of {len(config.variants)}"
        train = partial(train_lightgcn, graph, variant, context.seed, context.stages, "LightGCN")
        fitted.append(context.checkpoint("lightgcn", variant, train))
    return fitted


def columns(fitted: list[Array], graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    scores = [node_scores(vectors, graph, pairs) for vectors in fitted]
    for number, variant in enumerate(scores, 1):
        yield from score_columns(f"variant{number}", variant, pairs)
    yield from across("z", [z_scores(variant) for variant in scores], ("mean", "std"))
