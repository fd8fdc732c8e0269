"""LightGCN: each variant's score, with its ranks or, where pairs stand alone, its geometry."""

from dataclasses import dataclass

from rapidsrec.bundle import Bundle
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns, Lesson
from rapidsrec.features._gradients import train_lightgcn
from rapidsrec.features._scores import variant_columns
from rapidsrec.models.factors import LightGCNSettings
from rapidsrec.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Config(Settings):
    variants: tuple[LightGCNSettings, ...] = (LightGCNSettings(),)


def lessons(config: Config) -> list[Lesson]:
    return [Lesson(train_lightgcn, v, v.content_weight > 0) for v in config.variants]


def memory(config: Config, graph: Graph, content: int) -> int:
    return sum(variant.table_bytes(graph) for variant in config.variants)


def columns(learnt: list[Bundle], graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    return variant_columns([model["vectors"] for model in learnt], graph, pairs)
