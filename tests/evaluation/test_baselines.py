"""The baselines of `evaluate`, against dense matrices."""

import numpy as np
import pytest

from rapidsrec.data.events import Events
from rapidsrec.data.graph import Graph
from rapidsrec.evaluation.baselines import ALWAYS, FOLLOWING_EVENTS, WITH_TIMES, tuned_baselines
from rapidsrec.ops.backend import to_host

USERS, ITEMS, COUNT = 30, 40, 240
RNG = np.random.default_rng(0)
LOG = RNG.integers(USERS, size=COUNT), RNG.integers(ITEMS, size=COUNT), np.arange(COUNT) // 3.0


def graph_of(backend, users, items, times):
    columns = users.astype(np.int32), items.astype(np.int32), times
    events = Events(*(None if each is None else backend.xp.asarray(each) for each in columns))
    return Graph.from_events(events, (users.max() + 2, items.max() + 2), {}, None)


def dense_edges():
    edges = np.zeros((USERS, ITEMS))
    edges[LOG[:2]] = 1
    return edges


def item_knn(item_power, user_power):
    edges = dense_edges()
    of_items, of_users = np.maximum(edges.sum(0), 1), edges.sum(1, keepdims=True)
    shared = edges.T @ (edges / of_users**user_power)
    return edges @ (shared / of_items[:, None] ** (1 - item_power) / of_items**item_power)


def recent_popularity(half_life):
    later = (LOG[2] > LOG[2][:, None]).mean(axis=1)
    return np.tile(np.bincount(LOG[1], 0.5 ** (later / half_life), ITEMS), (USERS, 1))


def transitions(half_life):
    counts, histories = np.zeros((ITEMS, ITEMS)), np.zeros((USERS, ITEMS))
    for user in range(USERS):
        for at, item in enumerate(items := LOG[1][LOG[0] == user]):
            if (later := len(items) - at - 1) < 8 * half_life:
                histories[user, item] += 0.5 ** (later / half_life)
            for gap, follower in enumerate(items[at + 1 :][:FOLLOWING_EVENTS], 1):
                counts[item, follower] += 1 / gap
    return histories @ (counts / np.maximum(counts.sum(1, keepdims=True), 1e-9))


@pytest.mark.parametrize("oracle", [item_knn, recent_popularity, transitions])
def test_a_baseline_lists_the_best_new_items_in_order(backend, oracle):
    build, grid = {**ALWAYS, **WITH_TIMES}[oracle.__name__]
    graph, users = graph_of(backend, *LOG), backend.xp.arange(USERS, dtype=np.int32)
    for setting in grid[1], grid[-1]:
        places, items = map(to_host, build(graph, **setting)(users, 5))
        scores = np.where(dense_edges(), -1, oracle(**setting))
        assert len({*zip(places, items, strict=True)}) == 5 * USERS
        best = -np.sort(-scores)[:, :5].ravel()
        np.testing.assert_allclose(scores[places, items], best, rtol=1e-3, atol=1e-6)


def test_unknown_users_get_full_lists_and_times_add_two_baselines(backend):
    strangers = backend.xp.full(2, USERS, dtype=np.int32)
    tuned = tuned_baselines(graph_of(backend, *LOG), "time", 5)
    assert set(tuned) == {*ALWAYS, *WITH_TIMES}
    assert all(top(strangers, 5)[0].tolist() == [0] * 5 + [1] * 5 for top, _ in tuned.values())
    assert set(tuned_baselines(graph_of(backend, *LOG[:2], None), "random", 5)) == set(ALWAYS)


@pytest.mark.parametrize(("pace", "is_short"), [(0.02, True), (0, False)])
def test_the_half_life_follows_how_quickly_tastes_change(backend, pace, is_short):
    rng, times = np.random.default_rng(0), np.arange(4000.0)
    spread = rng.geometric(0.2 if pace else 0.01, len(times))
    graph = graph_of(
        backend, rng.integers(800, size=4000), spread + (pace * times).astype(int), times
    )
    assert (
        tuned_baselines(graph, "time", 10)["recent_popularity"][1]["half_life"] < 0.25
    ) == is_short
