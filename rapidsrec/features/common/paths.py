"""The choice between exact and sampled path products."""

from collections.abc import Sequence
from typing import Literal

from rapidsrec.data.graph import Graph
from rapidsrec.ops.paths import Chain, ExactProducts
from rapidsrec.ops.pushes import SampledProducts
from rapidsrec.ops.short_paths import ShortProducts
from rapidsrec.runtime.settings import Settings, within

Products = ExactProducts | ShortProducts | SampledProducts


class PathSettings(Settings):
    method: Literal["auto", "exact", "sampled"] = "auto"
    budget: int = within(1, 100_000, default=200)  # edges per hop and item of the user, if sampled


def sampled_products(chains: Sequence[Chain], graph: Graph, budget: int) -> SampledProducts:
    return SampledProducts(chains, graph.budgeted_degrees * budget)


def may_sample(settings: PathSettings, graph: Graph) -> bool:
    return settings.method == "sampled" or (settings.method == "auto" and bool(graph.is_large))


def products(chains: Sequence[Chain], graph: Graph, settings: PathSettings) -> Products:
    if settings.method != "sampled" and (short := ShortProducts(chains)).suit():
        return short
    if not may_sample(settings, graph):
        return ExactProducts(chains)
    return sampled_products(chains, graph, settings.budget)
