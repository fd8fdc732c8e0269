"""Ratings and event types: how like the user's disliked, favourite or bought items the item is."""

from typing import NamedTuple

import numpy as np

from rapidsrec.data.events import Events
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.family import Columns
from rapidsrec.features.common.two_hops import Factors, cosine_like, from_items, limited
from rapidsrec.features.common.views import ViewCosines
from rapidsrec.ops.arrays import Advance, ratio
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.settings import Settings

Config = Settings
USES_CONTENT = True
SERVES_VISITORS = True

# A node's mean is drawn towards the overall mean, as if it had this many more events.
PRIOR_EVENTS = 5


class Prepared(NamedTuple):
    means: dict[str, tuple[Array, Array]]  # of each user's events, and of each item's
    factors: Factors
    cosines: ViewCosines


def _view_count(graph: Graph) -> int:
    return (graph.dislikes is not None) + graph.has_ratings + graph.type_count


def memory(config: Config, graph: Graph, content: int) -> int:
    return _view_count(graph) * (4 * graph.user_count * content + 12 * graph.entry_count)


def width(config: Config, graph: Graph, content: int) -> int:
    return _view_count(graph) * (5 + bool(content)) + 6 * (graph.dislikes is not None)


def _means(graph: Graph, events: Events, values: Array) -> tuple[Array, Array]:
    xp, overall = graph.backend.xp, float(values.sum()) / max(len(values), 1)

    def by(nodes: Array, count: int) -> Array:
        if not len(nodes):
            return xp.zeros(count)
        totals, sizes = xp.bincount(nodes, values, count), xp.bincount(nodes, minlength=count)
        return (totals + PRIOR_EVENTS * overall) / (sizes + PRIOR_EVENTS)

    return by(events.users, graph.user_count), by(events.items, graph.item_count)


def _view(graph: Graph, events: Events) -> Csr:
    return Csr.from_edges(events.users, events.items, graph.interactions.shape)


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Prepared | None:
    if not _view_count(graph):
        return None
    xp, edges, likes, means, views = graph.backend.xp, graph.interactions, graph.events, {}, {}
    judged = likes if graph.dislikes is None else likes.joined(graph.dislikes)
    if graph.dislikes is not None:
        views["disliked"] = graph.disliked
        is_dislike = graph.disliked.holds(judged.users, judged.items)
        means["dislikes"] = _means(graph, judged, is_dislike.astype(np.float64))
    if graph.has_ratings:
        rated = judged[~xp.isnan(judged.ratings)]
        means["rating"] = _means(graph, rated, rated.ratings)
        views["favourite"] = _view(graph, likes[likes.ratings > means["rating"][0][likes.users]])
    for code in range(graph.type_count):
        views[f"type{code + 1}"] = _view(graph, likes[is_type := likes.types == code])
        means[f"type{code + 1}"] = _means(graph, likes, 1.0 * is_type)
    by_users = cosine_like(edges.T, 0.25)
    factors = {name: (*by_users, view) for name, view in ({"all": edges} | views).items()}
    if graph.dislikes is not None:
        disliked, by_critics = graph.disliked, cosine_like(graph.disliked.T, 0.25)
        factors["disliked_together"] = (*by_critics, disliked)
        factors["liked_by_fellow_critics"] = (by_users[0], by_critics[1], disliked)
        factors["disliked_by_fellow_fans"] = (by_critics[0], by_users[1], edges)
    return Prepared(means, limited(factors), ViewCosines(graph, views))


def columns(prepared: Prepared | None, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    if prepared is None:
        return
    for name, (of_users, of_items) in prepared.means.items():
        yield f"user_{name}", of_users[pairs.users]
        yield f"item_{name}", of_items[pairs.items]
    found = dict(from_items(prepared.factors, pairs))
    for name in list(prepared.factors)[1:]:
        yield f"{name}_sum", found[f"{name}_sum"]
        yield f"{name}_max", found[f"{name}_max"]
        yield f"{name}_share", ratio(found[f"{name}_sum"], found[f"{name}_sum"] + found["all_sum"])
    yield from prepared.cosines.columns(pairs)
