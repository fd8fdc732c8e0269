"""The short paths from a history to an item, whose statistics are most of the ranker's columns."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from rapidsrec.data.graph import Graph, Relation
from rapidsrec.features.common.steps import NEXT, SOON, damped
from rapidsrec.features.common.term_rows import at_unit_length, by_rarity
from rapidsrec.features.common.two_hops import cosine_like
from rapidsrec.ops.csr import Csr
from rapidsrec.retrieval.neighbours import Neighbours
from rapidsrec_kernels.portable.two_hop import STATISTICS

# Of one node, about the most edges, neighbours, transitions and terms that are followed.
EDGES, CLOSEST, STEPS, TERMS = 512, 32, 100, 32
SUM, PEAK, MOMENTS = ("sum",), ("sum", "max"), ("sum", "squares")


class Bridge(NamedTuple):
    """Paths from each view of a history, through some nodes in the middle, to the item."""

    views: tuple[str, ...]
    onward: Csr  # from what the views hold to the middle
    back: Csr  # from items to the middle
    statistics: tuple[str, ...] = STATISTICS  # over the item's nodes in the middle
    prunes: bool = False  # whether the pruner sees it, and so every candidate pays for it


def _views(graph: Graph, *with_times: str) -> tuple[str, ...]:
    return ("all", *("strong",) * graph.has_weights, *with_times * graph.has_times)


def _circles(relation: Relation) -> tuple[Csr, Csr]:
    """Factors of how many linked users two users share."""
    return cosine_like(relation.undirected.with_self_loops(), 0.25)


def _by_neighbours(graph: Graph, neighbours: Csr, closest: Csr, same: Csr) -> dict[str, Bridge]:
    every = *_views(graph, "last", "previous", "recent", "long"), "rare", "near"
    return {
        "from": Bridge(every, neighbours, same, SUM, prunes=True),
        "from_closest": Bridge(("mixed",), same, closest.T.strongest(STEPS)),
        "to": Bridge(("mixed",), same, neighbours),
        "to_closest": Bridge(("near",), same, closest, PEAK),
        "shared": Bridge(("mixed",), neighbours, closest),
    }


def _by_regression(graph: Graph, regression: Csr | None, same: Csr) -> dict[str, Bridge]:
    """Only a graph without times has a regression, and these go with it."""
    if regression is None:
        return {}
    users = graph.interactions.T
    return {
        "list_neighbours.predicted": Bridge(("all",), same, regression, PEAK),
        "list_neighbours.predicts": Bridge(("all",), regression, same, SUM),
        "list_users.peers": Bridge(
            ("all",), users.normalised(0.5, 0), users.normalised(0, 0.25), MOMENTS
        ),
        "list_users.small_peers": Bridge(
            ("all",), users.normalised(0.5, 0.75), users.normalised(0, 0.5), MOMENTS
        ),
    }


def _by_users(graph: Graph, closest: Csr, same: Csr) -> dict[str, Bridge]:
    edges, users, links = graph.interactions, graph.interactions.T, graph.item_links
    bridges = {"similar": Bridge(_views(graph, "last"), users.normalised(0.5, 0.5), users)}
    for name, relation in graph.relations_of("user").items():
        bridges[f"{name}:items"] = Bridge((f"{name}:linked",), edges, same, SUM, prunes=True)
        bridges[f"{name}:near"] = Bridge(
            (f"{name}:linked",), edges.normalised(0.5, 0), closest, PEAK
        )
        bridges[f"{name}:circles"] = Bridge((f"{name}:circle",), _circles(relation)[1], users)
        if graph.relations_of("item"):
            bridges[f"{name}:links"] = Bridge(
                (f"{name}:linked",), edges, links.normalised(0.5, 0.5), SUM
            )
    return bridges


def _by_links(graph: Graph, same: Csr) -> dict[str, Bridge]:
    bridges, views = {}, _views(graph, "recent")
    for name, relation in graph.relations_of("item").items():
        ways = {"out": relation.edges} | ({"in": relation.edges.T} if relation.directed else {})
        for way, links in ways.items():
            bridges[f"{name}:{way}"] = Bridge((*views, "near"), links, same, SUM)
            bridges[f"{name}:{way}_share"] = Bridge(views, links.row_normalised(), same, SUM)
            bridges[f"{name}:{way}_covered"] = Bridge(
                views, links.normalised(0, 1, 2), links, prunes=way == "in"
            )
            bridges[f"{name}:{way}_rare"] = Bridge(views, links.normalised(0.5, 0), links)
    if graph.relations_of("item"):
        linked = graph.normalised_union.take(graph.user_count + same.indices)
        bridges["any_edge"] = Bridge(views, linked.normalised(0.5, 0), linked, PEAK)
    return bridges


def _by_steps_and_terms(graph: Graph, same: Csr) -> Iterator[tuple[str, Bridge]]:
    latest = "last", "previous", "recent"
    if graph.has_times:
        near, far = (damped(graph.sequences.transitions(s), graph.sequences) for s in (NEXT, SOON))
        for name, steps in {"next": near, "soon": far, "before": far.T}.items():
            yield f"list_steps.{name}", Bridge(latest, steps.strongest(STEPS), same, SUM)
        before = near.T.strongest(TERMS)
    for number, members in graph.item_terms.items():
        name, terms = f"list_terms.feature{number + 1}", by_rarity(members, TERMS)
        yield name, Bridge(("recent",), terms, terms, SUM, prunes=True)
        if graph.has_times:
            yield f"{name}_more", Bridge(("all", "last", "previous"), terms, terms, SUM)
            # The terms of the items that this one has followed.
            followed = at_unit_length(before @ terms).strongest(TERMS)
            yield f"{name}_followed", Bridge(("last", "recent"), terms, followed, SUM)


def bridges_of(graph: Graph, neighbours: Neighbours) -> dict[str, Bridge]:
    """By name. Where a bridge has `same`, the identity, for one half, its paths are one hop."""
    same = Csr.identity(graph.backend, graph.item_count)
    closest = neighbours.matrix.leading(CLOSEST)
    groups = {
        "neighbours": _by_neighbours(graph, neighbours.matrix, closest, same),
        "users": _by_users(graph, closest, same),
        "links": _by_links(graph, same),
    }
    named = {f"list_{top}.{k}": v for top, group in groups.items() for k, v in group.items()}
    named |= _by_regression(graph, neighbours.regression, same)
    thin = cache(lambda matrix: matrix.thinned(EDGES))
    return {
        name: bridge._replace(onward=thin(bridge.onward), back=thin(bridge.back))
        for name, bridge in (*named.items(), *_by_steps_and_terms(graph, same))
    }


def views_of_users(graph: Graph) -> dict[str, Csr]:
    """The views that hold a user's linked users, and not items."""
    views = {}
    for name, relation in graph.relations_of("user").items():
        views[f"{name}:linked"] = relation.undirected.thinned(EDGES)
        views[f"{name}:circle"] = _circles(relation)[0].thinned(EDGES)
    return views
