"""Candidates from each source, and from any number of them."""

import numpy as np
import pytest

from rapidsrec.engines.estimators import Estimators
from rapidsrec.ops.tables import unit_rows
from rapidsrec.retrieval.histories import Histories, Views
from rapidsrec.retrieval.retriever import Retriever
from rapidsrec.retrieval.sources import NearestSource, PathSource, PopularSource
from tests.graphs import Toy


def found_by(toy, sources, count, allowed=None):
    xp = toy.graph.backend.xp
    users, mask = xp.arange(1, 6, dtype=np.int32), None if allowed is None else xp.asarray(allowed)
    histories = Histories.of_users(toy.graph, Views.of_graph(toy.graph, None), users)
    pairs = Retriever(toy.graph, sources).candidates(histories, count, mask)
    return list(zip(pairs.users.tolist(), pairs.items.tolist(), strict=True))


def sources_of(toy):
    graph = toy.graph
    space = unit_rows(graph.backend.xp.concatenate([graph.content[:7], graph.content]))
    nearest = NearestSource.in_space(graph, space, 9, Estimators(graph.backend))
    return {"paths": PathSource(graph, 100), "popular": PopularSource(graph), "nearest": nearest}


@pytest.mark.parametrize("name", ["paths", "popular", "nearest"])
def test_a_source_gives_only_allowed_items_that_the_user_lacks(backend, name):
    toy, allowed = Toy(backend), np.arange(26) % 3 > 0
    found = found_by(toy, [sources_of(toy)[name]], 4, allowed)
    assert len(found) > 5 and all(allowed[item] and not toy.R[user, item] for user, item in found)


def test_any_number_of_sources_give_the_sorted_union(cpu):
    toy = Toy(cpu)
    paths, _, nearest = sources_of(toy).values()

    def own(query, counts):
        return np.arange(len(counts)), np.zeros_like(counts)

    singly = {pair for each in (paths, nearest, own) for pair in found_by(toy, [each], 3)}
    assert found_by(toy, [paths, nearest, own, paths], 3) == sorted(singly)
    assert (1, 0) in singly and found_by(toy, [], 3) == []


def test_popular_items_fill_only_the_lists_that_are_short(cpu):
    toy = Toy(cpu)

    def one_user(query, counts):
        return np.array([1, 1], np.int32), np.array([0, 25], np.int32)

    found = found_by(toy, [one_user, PopularSource(toy.graph)], 2)
    assert [item for user, item in found if user == 2] == [0, 25]
    best = [item for item in np.argsort(-toy.R.sum(0), kind="stable") if not toy.R[1, item]]
    assert [item for user, item in found if user == 1] == sorted(best[:2])
