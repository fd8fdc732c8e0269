"""Weights and times: how like the item the user's strongest, or latest, items are."""

from dataclasses import replace

import numpy as np

from rapidsrec.bundle import Bundle
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features import Advance, Columns
from rapidsrec.features._two_hops import Factors, cosine_like, from_items, limited
from rapidsrec.ops.arrays import distinct_with_inverse, ratio
from rapidsrec.ops.ranks import ranks
from rapidsrec.settings import Settings

Config = Settings

# A read counts half as much for each this many later reads of its user.
HALF_LIVES = (2, 10)


def prepare(config: Config, learnt: list[Bundle], graph: Graph) -> Factors:
    reads, strengths = graph.reads, {}
    for name, values in graph.details.items():
        below = ranks(distinct_with_inverse(values)[1].astype(np.float32), reads.rows)[1]
        degrees = reads.degrees[reads.rows]
        if name == "weight":
            strengths["strong"] = ratio(below, degrees) ** 2
        else:
            strengths |= {f"last{life}": 0.5 ** ((degrees - below) / life) for life in HALF_LIVES}
    if not strengths:
        return {}
    coread = cosine_like(reads.T, 0.25)
    members = {name: replace(reads, data=s.astype(np.float32)) for name, s in strengths.items()}
    return limited({name: (*coread, matrix) for name, matrix in ({"all": reads} | members).items()})


def columns(prepared: Factors, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    found = dict(from_items(prepared, pairs)) if prepared else {}
    for name in list(prepared)[1:]:
        yield f"{name}_sum", found[f"{name}_sum"]
        yield f"{name}_max", found[f"{name}_max"]
        yield f"{name}_share", ratio(found[f"{name}_sum"], found["all_sum"])
