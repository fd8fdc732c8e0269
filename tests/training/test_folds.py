"""Folds hide their edges, and draw true non-edges."""

import numpy as np
import pytest

from rapidsrec.engines.sampling import Sampler
from rapidsrec.ops.backend import to_host
from rapidsrec.ops.csr import pair_keys
from rapidsrec.recipes.tables import ValidationSettings
from rapidsrec.training.folds import split_by_pair, split_by_row
from tests.graphs import Toy, dense


def test_the_split_hides_its_positives_and_draws_true_negatives(backend):
    toy = Toy(backend, users=30, items=60)
    split = split_by_row(toy.graph, ValidationSettings(), Sampler(backend))
    users, items, labels = map(to_host, (split.pairs.users, split.pairs.items, split.labels))
    np.testing.assert_array_equal(labels, toy.R[users, items])
    assert labels.sum() == round(toy.R.sum() / 10)
    assert 0.9 * labels.sum() <= (~labels).sum() <= labels.sum()
    rest = toy.R.copy()
    rest[users, items] = 0
    np.testing.assert_array_equal(dense(split.graph.interactions), rest)
    other = split_by_row(toy.graph, ValidationSettings(seed=203), Sampler(backend))
    assert set(to_host(pair_keys(other.pairs.users, other.pairs.items, 60))) != set(
        users * 60 + items
    )


@pytest.mark.parametrize(("wanted", "count"), [(1, 2), (260, 3), (10**6, 10)])
def test_folds_hold_out_disjoint_edges_that_their_graphs_lack(backend, wanted, count):
    toy = Toy(backend, users=30, items=60)
    folds = split_by_pair(toy.graph, ValidationSettings(positives=wanted), Sampler(backend))
    assert len(folds) == count
    times_held = np.zeros_like(toy.R)
    for fold in folds:
        users, items, labels, validation, matched = map(
            to_host,
            (fold.pairs.users, fold.pairs.items, fold.labels, fold.is_validation, fold.is_matched),
        )
        np.testing.assert_array_equal(labels, toy.R[users, items])
        held = np.zeros_like(toy.R)
        held[users, items] = labels
        np.testing.assert_array_equal(dense(fold.graph.interactions), toy.R - held)
        times_held += held
        assert users.max() < 29 and items.max() < 59  # the padding nodes
        assert (validation & labels).sum() == (validation & ~labels).sum() > 0
        assert not labels[matched].any()
        assert set(items[matched]) <= set(items[validation & labels])
    assert times_held.max() == 1
    assert any(int(fold.is_matched.sum()) for fold in folds)


def test_a_large_graph_gets_one_fold_and_a_sample_of_its_users(cpu, monkeypatch):
    monkeypatch.setattr("rapidsrec.recipes.tables.AMPLE_EDGES", 300)
    graph = Toy(cpu, users=400, items=60).graph
    (fold,) = split_by_pair(graph, ValidationSettings(positives=1), Sampler(cpu))
    assert (
        graph.interactions.nnz - fold.graph.interactions.nnz == graph.interactions.nnz // 10 > 1000
    )
    assert fold.labels.sum() == pytest.approx(300, rel=0.3) and len(set(fold.pairs.users)) < 130


@pytest.mark.parametrize("predict", ["later", "next"])
def test_folds_in_time_hold_out_edges_that_come_after_their_graphs(backend, predict):
    toy, times = Toy(backend, users=30, items=60), np.random.default_rng(1).random((30, 60))
    rows = np.argwhere(toy.R)[np.argsort(times[toy.R > 0])].T
    graph = toy.graph_of(*rows, times=times[*rows])
    for fold in split_by_pair(graph, ValidationSettings(predict=predict), Sampler(backend)):
        users, items = (to_host(end[fold.labels]) for end in (fold.pairs.users, fold.pairs.items))
        kept = dense(fold.graph.interactions) > 0
        assert len(set(users)) > 20 and (times[users, items] > (times * kept).max(1)[users]).all()
        if predict == "later":
            assert times[users, items].min() > times[kept].max()
        else:
            assert len(set(users)) == len(users) and kept.any(axis=1)[users].all()
        np.testing.assert_array_equal(to_host(fold.graph.latest_times), times[kept])
