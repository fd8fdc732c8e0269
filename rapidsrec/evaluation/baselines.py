"""Simple recommenders for a model to beat. Each is tuned on the model's own training events."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import compress, product

import numpy as np

from rapidsrec.data.graph import Graph
from rapidsrec.data.sequences import NOW
from rapidsrec.data.split import held_rows
from rapidsrec.features.common.paths import sampled_products
from rapidsrec.ops.arrays import distinct, is_member, places_in_runs, stable_order
from rapidsrec.ops.backend import Array, to_host
from rapidsrec.ops.csr import ID_RANGE, Csr, pair_keys
from rapidsrec.ops.metrics import list_metrics
from rapidsrec.ops.paths import Chain
from rapidsrec.ops.ranks import best_first
from rapidsrec.retrieval.sources import PopularSource

TUNING_SHARE, TUNING_USERS = 0.1, 2000
BUDGET = 1500  # edges per hop and item of the user, beyond which paths are sampled
FOLLOWING_EVENTS = 4  # how far after an event another still counts as following it

# From users and a length, to rows of a position among the users and an item, each list best first.
Lister = Callable[[Array, int], tuple[Array, Array]]
Setting = dict[str, float]


def _recently_popular(graph: Graph, half_life: float) -> Lister:
    """An event counts half as much once this share of the log has come after it."""
    return PopularSource(graph, graph.sequences.recent_shares(half_life)).top


def _by_paths(graph: Graph, chain: Chain, repeats: bool = False) -> Lister:
    """The best ends of the chain's paths, and then popular items."""
    xp, paths = graph.backend.xp, sampled_products([chain], graph, BUDGET)
    barred = graph.disliked if repeats else graph.barred
    popular = _recently_popular(graph, NOW) if graph.has_times else PopularSource(graph).top

    def top(users: Array, count: int) -> tuple[Array, Array]:
        every = xp.ones(graph.item_count, dtype=np.float32)
        best, values = paths.best(users, every, barred, count)
        places, slots = xp.nonzero(best >= 0)
        order = best_first(values[places, slots], places)[0]
        places, items = places[order], best[places, slots][order]
        more = popular(users, count)
        found = xp.sort(pair_keys(places, items, ID_RANGE))
        is_new = ~is_member(pair_keys(*more, ID_RANGE), found)
        places = xp.concatenate([places, more[0][is_new]])
        order = stable_order(places)
        order = order[places_in_runs(places[order]) < count]
        return places[order], xp.concatenate([items, more[1][is_new]])[order]

    return top


def _by_shared_users(graph: Graph, item_power: float, user_power: float) -> Lister:
    """Shared users, over these powers of the listed item's degree and of each user's."""
    edges = graph.interactions
    steps = edges.T.normalised(1 - item_power, 0), edges.normalised(user_power, item_power)
    return _by_paths(graph, (edges, *steps))


def _by_transitions(graph: Graph, half_life: float) -> Lister:
    """What followed the user's items. One counts half as much for each `half_life` later events."""
    sequences = graph.sequences
    counts = sequences.transitions(tuple(1 / (gap + 1) for gap in range(FOLLOWING_EVENTS)))
    totals = counts.row_sums(graph.backend.xp.ones(graph.item_count, dtype=np.float32))
    chances = replace(counts, data=counts.data / totals[counts.rows])
    return _by_paths(graph, (sequences.recent(half_life), chances))


def _by_common_neighbours(graph: Graph, power: float) -> Lister:
    """Each over this power of its degree."""
    links = graph.own_relation.undirected
    return _by_paths(graph, (links, links.normalised(power, 0)))


def _by_own_history(graph: Graph, half_life: float) -> Lister:
    """The user's own items. An event counts half as much for each `half_life` later ones."""
    events, shape = graph.events, graph.interactions.shape
    own = Csr.from_edges(events.users, events.items, shape, graph.backend.xp.ones(len(events)))
    return _by_paths(graph, (graph.sequences.recent(half_life) if graph.has_times else own,), True)


def _grid(**values: tuple[float, ...]) -> list[Setting]:
    return [dict(zip(values, each, strict=True)) for each in product(*values.values())]


Baselines = Mapping[str, tuple[Callable[..., Lister], list[Setting]]]
ALWAYS: Baselines = {
    "popularity": (lambda graph: PopularSource(graph).top, [{}]),
    "item_knn": (_by_shared_users, _grid(item_power=(0, 0.25, 0.5), user_power=(0, 1))),
}
WITH_TIMES: Baselines = {
    "recent_popularity": (_recently_popular, _grid(half_life=(0.002, 0.01, 0.05, 0.25))),
    "transitions": (_by_transitions, _grid(half_life=(0.5, 1.5, 5))),
}
ONE_TYPE: Baselines = {"common_neighbours": (_by_common_neighbours, _grid(power=(0, 0.5, 1)))}
WITH_REPEATS: Baselines = {"own_history": (_by_own_history, _grid(half_life=(2, 10, 1000)))}


def _recall_within(graph: Graph, split: str, k: int, repeats: bool) -> Callable[..., float]:
    """A function that gives a baseline's recall on events that are cut from the graph's own."""
    xp, events = graph.backend.xp, graph.events
    columns = {name: to_host(column) for name, column in events.columns().items()}
    ends = columns["users"], columns["items"]
    if graph.kind == "undirected" and split != "last":
        ends = np.minimum(*ends), np.maximum(*ends)
    elif repeats:
        ends = ends[0], np.arange(len(events))
    held = xp.asarray(held_rows(*ends, columns.get("times"), split, TUNING_SHARE))
    rest, test = graph.with_events(~held), events[held]
    test = test if repeats else test[~rest.interactions.holds(test.users, test.items)]
    users = distinct(test.users)
    users = users[:: len(users) // TUNING_USERS + 1]
    keys = to_host(distinct(pair_keys(test.users, test.items, ID_RANGE)))
    relevant = np.bincount(keys // ID_RANGE)

    def recall(build: Callable[..., Lister], setting: Setting) -> float:
        if not (len(users) and len(rest.events)):
            return 0.0
        places, items = map(to_host, build(rest, **setting)(users, k))
        listed = to_host(users)[places]
        hits = is_member(pair_keys(listed, items, ID_RANGE), keys)
        return list_metrics(places, hits, relevant[listed], len(users), k)["recall"]

    return recall


def tuned_baselines(
    graph: Graph, split: str, k: int, repeats: bool = False
) -> dict[str, tuple[Lister, Setting]]:
    """Those that the graph allows, each with the setting that has the best recall at `k`."""
    recall, tuned = _recall_within(graph, split, k, repeats), {}
    groups = ALWAYS, WITH_TIMES, ONE_TYPE, WITH_REPEATS
    suited = compress(groups, (True, graph.has_times, graph.is_one_type, repeats))
    for name, (build, grid) in (each for group in suited for each in group.items()):
        setting = max(grid, key=partial(recall, build)) if len(grid) > 1 else grid[0]
        tuned[name] = build(graph, **setting), setting
    return tuned
