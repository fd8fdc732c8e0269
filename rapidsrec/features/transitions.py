"""With times: how often the item comes just after the user's latest items, or just before them."""

from typing import NamedTuple

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import Columns
from rapidsrec.features.common.paths import PathSettings, Products, products
from rapidsrec.features.common.steps import LONG, NEXT, SOON, damped, either_way, latest_views
from rapidsrec.ops.arrays import Advance, ratio
from rapidsrec.ops.backend import Array
from rapidsrec.ops.paths import Chain
from rapidsrec.runtime.bundle import Bundle

Config = PathSettings


class Prepared(NamedTuple):
    paths: list[tuple[list[str], Products]]  # with the name of each chain
    totals: dict[str, Array]  # for some chains, each user's sum over all items
    leads: list[Chain]


def memory(config: Config, graph: Graph, content: int) -> int:
    return 16 * (4 * len(SOON) + 2 * len(NEXT)) * len(graph.events) * graph.has_times


def width(config: Config, graph: Graph, content: int) -> int:
    return 28 * graph.has_times


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Prepared:
    if not graph.has_times:
        return Prepared([], {}, [])
    sequences = graph.sequences
    views = latest_views(sequences) | {"long": sequences.recent(LONG)}
    near, far = (damped(sequences.transitions(each), sequences) for each in (NEXT, SOON))
    steps = {"next": near, "soon": far, "just_before": near.T, "before": far.T}
    one: dict[str, Chain] = {f"{v}_{s}": (views[v], steps[s]) for v in views for s in steps}
    around = either_way(far)
    two: dict[str, Chain] = {
        f"{v}_two_steps": (views[v], around, around) for v in ("last", "recent")
    }
    totals = {}
    for name, chain in (one | two).items():
        if name.startswith(("last", "recent")):
            totals[name] = graph.backend.xp.ones(graph.item_count, dtype=np.float32)
            for matrix in chain[::-1]:
                totals[name] = matrix.row_sums(totals[name])
    paths = [(list(each), products(list(each.values()), graph, config)) for each in (one, two)]
    return Prepared(paths, totals, [(views["recent"], around), two["recent_two_steps"]])


def chains(prepared: Prepared) -> list[Chain]:
    return prepared.leads


def columns(prepared: Prepared, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    for names, paths in prepared.paths:
        for name, values in zip(names, paths.read(pairs.users, pairs.items), strict=True):
            yield name, values
            if name in prepared.totals:
                yield f"{name}_share", ratio(values, prepared.totals[name][pairs.users])
