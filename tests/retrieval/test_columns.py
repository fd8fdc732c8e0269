"""The ranker's own columns, and the neighbours that they stand on."""

import numpy as np
import pytest

from rapidsrec.data.graph import Pairs
from rapidsrec.features.common.matrix import Features
from rapidsrec.ops.backend import to_host
from rapidsrec.retrieval.index import ListIndex
from rapidsrec.retrieval.neighbours import Mix
from rapidsrec.retrieval.retriever import RetrievalSettings
from rapidsrec.runtime.settings import Settings
from rapidsrec.training.neighbours import NeighbourFinder, refreshed
from tests.graphs import Toy, context_on, dense

MIX = Mix({"users": 1.0, "links": 0.5, "transitions": 2.0}, half_life=3.0)
USERS = [1, 2, 4]


class Indexed:
    """A toy graph whose events come in random order."""

    def __init__(self, backend, has_times=True):
        self.toy, self.context, self.xp = Toy(backend), context_on(backend), backend.xp
        self.events = np.random.default_rng(0).permutation(np.argwhere(self.toy.R))
        count = len(self.events)
        values = {"weights": np.ones(count)} | ({"times": range(count)} if has_times else {})
        self.graph = self.toy.graph_of(*self.events.T, **values)
        self.neighbours = NeighbourFinder(MIX, {})(self.graph, self.context)
        features = Features({"profiles": Settings()}, {"profiles": []}, self.graph)
        how = RetrievalSettings(), self.context.engine.estimators, has_times
        self.index = ListIndex(features, [], self.neighbours, *how)

    def columns(self, histories):
        """Each has a row for each user, and a column for each item."""
        users, items = histories.users, self.xp.arange(26, dtype=np.int32)
        pairs = Pairs(users.repeat(26), self.xp.tile(items, len(users)))
        found = self.index.for_ranker(histories, pairs, self.context).columns
        return {name: to_host(column).reshape(-1, 26) for name, column in found.items()}

    def of(self, users):
        return self.columns(self.index.histories(self.xp.asarray(users, np.int32)))


@pytest.fixture(scope="module")
def indexed(backend):
    return Indexed(backend)


def test_columns_follow_their_definitions(indexed):
    toy, found, near = indexed.toy, indexed.of(USERS), dense(indexed.neighbours.matrix)
    own, last = toy.R[USERS], [indexed.events[indexed.events[:, 0] == u][-1, 1] for u in USERS]
    scaled = toy.R / np.sqrt(np.outer(toy.R.sum(1), toy.R.sum(0)).clip(1))
    unit = toy.content / np.linalg.norm(toy.content, axis=1, keepdims=True).clip(1e-9)
    due = {
        "list_degrees.weight_in": np.tile(near.sum(0), (3, 1)),
        "list_neighbours.from_all_sum": own @ near,
        "list_neighbours.from_last_sum": near[last],
        "list_users.similar_all_max": ((own @ scaled.T)[:, :, None] * toy.R).max(axis=1),
        "list_users.coauthors:items_coauthors:linked_sum": toy.S[USERS] @ toy.R,
        "list_links.cites:out_all_sum": own @ toy.C,
        "list_links.cites:in_all_sum": own @ toy.C.T,
        "list_vectors.content_last": unit[last] @ unit.T,
    }
    for name, values in due.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-4, atol=1e-6, err_msg=name)


def test_columns_for_histories_with_no_order(backend):
    indexed = Indexed(backend, has_times=False)
    edges, found = indexed.toy.R, indexed.of(USERS)
    own, regression, degrees = edges[USERS], dense(indexed.neighbours.regression), edges.sum(0)
    peers = own @ (edges / np.sqrt(degrees.clip(1))).T / edges.sum(1).clip(1) ** 0.25
    due = {
        "list_neighbours.predicted_all_sum": own @ regression.T,
        "list_neighbours.predicts_all_sum": own @ regression,
        "list_users.peers_all_squares": peers**2 @ edges,
    }
    for name, values in due.items():
        assert values.any()
        np.testing.assert_allclose(found[name], values, rtol=1e-4, atol=1e-6, err_msg=name)


def test_a_history_has_the_same_columns_alone_in_a_batch_and_as_a_visitor(indexed):
    together, alone = indexed.of(USERS), indexed.of([2])
    items = indexed.xp.asarray(indexed.events[indexed.events[:, 0] == 2, 1], np.int32)
    visiting = indexed.columns(indexed.index.visitor(items))
    assert together.keys() == alone.keys() == visiting.keys()
    for name, column in together.items():
        np.testing.assert_allclose(alone[name][0], column[1], rtol=1e-6, err_msg=name)
        if "coauthors" not in name:
            np.testing.assert_array_equal(visiting[name], alone[name], name)


def test_either_device_gives_the_same_columns(cpu, cuda):
    due = Indexed(cpu).of(USERS)
    for name, column in Indexed(cuda).of(USERS).items():
        np.testing.assert_allclose(column, due[name], rtol=1e-3, atol=1e-5, err_msg=name)


def test_a_refresh_changes_only_the_rows_that_it_is_given(indexed):
    graph, context, rows = indexed.graph, indexed.context, [2, 5, 11]
    earlier = graph.with_events(indexed.xp.arange(len(graph.events)) < 40)
    old = NeighbourFinder(MIX, {})(earlier, context)
    new = refreshed(old, graph, indexed.xp.asarray(rows, np.int32), context)
    due = dense(old.matrix)
    due[rows] = dense(indexed.neighbours.matrix)[rows]
    assert not np.allclose(due, dense(old.matrix))
    np.testing.assert_allclose(dense(new.matrix), due, rtol=1e-5)
