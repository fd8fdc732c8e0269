"""LightGCN: each variant's score, with its ranks or, where pairs stand alone, its geometry."""

from dataclasses import dataclass
from functools import partial

from rapidsrec.backend import Array
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns, FitContext
from rapidsrec.features._scores import across, score_columns, z_scores
from rapidsrec.models.lightgcn import LightGCNSettings, node_scores, train_lightgcn
from rapidsrec.ops.arrays import ratio
from rapidsrec.ops.tables import row_norms
from rapidsrec.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Config(Settings):
    variants: tuple[LightGCNSettings, ...] = (LightGCNSettings(),)


def fit(graph: Graph, config: Config, context: FitContext) -> list[Array]:
    fitted = []
    for variant in context.stages.each("variant", config.variants):
        train = partial(train_lightgcn, graph, variant, context.seed, context.stages, "LightGCN")
        fitted.append(context.checkpoint("lightgcn", variant, train))
    return fitted


def columns(fitted: list[Array], graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    scores = [node_scores(vectors, graph, pairs) for vectors in fitted]
    for number, variant in enumerate(scores, 1):
        yield from score_columns(f"variant{number}", variant, pairs)
    if pairs.comparable:
        yield from across("z", [z_scores(variant) for variant in scores], ("mean", "std"))
        return
    for number, (vectors, dot) in enumerate(zip(fitted, scores, strict=True), 1):
        norms = row_norms(vectors)
        user_norm, item_norm = norms[pairs.users], norms[pairs.items + graph.user_count]
        yield f"variant{number}_cosine", ratio(dot, user_norm * item_norm)
        yield f"variant{number}_user_norm", user_norm
        yield f"variant{number}_item_norm", item_norm
