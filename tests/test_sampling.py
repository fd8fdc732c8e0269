from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chisquare

from rapidsrec.backend import to_host
from rapidsrec.data.split import ValidationSettings, split_by_pair, split_by_row
from rapidsrec.engines.builtin import Engine
from rapidsrec.ops.csr import pair_keys
from rapidsrec.ops.sampling import non_edge_keys, ranking_batch
from rapidsrec.ops.tables import random_table
from tests.graphs import Toy, csr, dense, untiled


def test_non_edges_are_uniform_over_exactly_the_gaps(backend):
    edges = np.array([0, 1, 4, 5, 6, 9])
    counts = np.bincount(to_host(non_edge_keys(backend.xp.asarray(edges), 12, 6000, seed=1)))
    assert np.flatnonzero(counts).tolist() == [2, 3, 7, 8, 10, 11]
    assert chisquare(counts[counts > 0]).pvalue > 1e-3


def test_non_edges_reach_past_32_bits(backend):
    keys = to_host(non_edge_keys(backend.xp.asarray(np.array([5])), 10**13, 2000, seed=1))
    assert keys.min() >= 0
    assert keys.mean() / 10**13 == pytest.approx(0.5, abs=0.03)


def test_batches_are_uniform_over_edges_and_unread_items(cpu):
    reads = np.array([[1, 0, 1, 0], [0, 0, 0, 0], [0, 1, 1, 1], [1, 1, 1, 1], [0, 0, 0, 1]])
    positives, negatives = np.zeros((2, *reads.shape))
    for seed in range(1500):
        users, items = ranking_batch(csr(cpu, reads), 5, 3, seed)
        np.add.at(positives, (users, items[:, 0]), 1)
        np.add.at(negatives, (users[:, None], items[:, 1:]), 1)
        assert (items[users == 3] == items[users == 3, :1]).all()  # nothing is left unread
    assert not positives[reads == 0].any()
    assert chisquare(positives[reads == 1]).pvalue > 1e-3
    for user in (0, 2, 4):
        np.testing.assert_array_equal(negatives[user] > 0, reads[user] == 0)
    assert chisquare(negatives[4, :3]).pvalue > 1e-3


def test_both_devices_draw_the_same_batch_and_table(cpu, cuda):
    batches = [ranking_batch(Toy(b).graph.reads, 20, 3, seed=4) for b in (cpu, cuda)]
    for on_cpu, on_cuda in zip(*batches, strict=True):
        np.testing.assert_array_equal(on_cpu, to_host(on_cuda))
    on_cpu, on_cuda = (untiled(random_table(b, 9, 150, 0.5, 7)) for b in (cpu, cuda))
    np.testing.assert_array_equal(on_cpu[:, :150], on_cuda[:, :150])
    assert np.abs(on_cpu[:, :150]).mean() == pytest.approx(0.25, abs=0.02)
    assert not on_cpu[:, 150:].any()


def test_the_split_hides_its_positives_and_draws_true_negatives(backend):
    toy = Toy(backend, users=30, items=60)
    split = split_by_row(toy.graph, toy.graph.reads.keys, ValidationSettings(), Engine(backend))
    users, items, labels = map(to_host, (split.pairs.users, split.pairs.items, split.labels))
    np.testing.assert_array_equal(labels, toy.R[users, items])
    assert labels.sum() == round(toy.R.sum() / 10)
    assert 0.9 * labels.sum() <= (~labels).sum() <= labels.sum()
    rest = toy.R.copy()
    rest[users, items] = 0
    np.testing.assert_array_equal(dense(split.graph.reads), rest)
    other = split_by_row(
        toy.graph, toy.graph.reads.keys, ValidationSettings(seed=203), Engine(backend)
    )
    assert set(to_host(pair_keys(other.pairs.users, other.pairs.items, 60))) != set(
        users * 60 + items
    )


@pytest.mark.parametrize(("wanted", "count"), [(1, 2), (260, 3), (10**6, 10)])
def test_folds_hold_out_disjoint_edges_that_their_graphs_lack(backend, wanted, count):
    toy = Toy(backend, users=30, items=60)
    folds = split_by_pair(toy.graph, ValidationSettings(positives=wanted), Engine(backend))
    assert len(folds) == count
    times_held = np.zeros_like(toy.R)
    for fold in folds:
        users, items, labels, judged, matched = map(
            to_host, (fold.pairs.users, fold.pairs.items, fold.labels, fold.judged, fold.matched)
        )
        np.testing.assert_array_equal(labels, toy.R[users, items])
        held = np.zeros_like(toy.R)
        held[users, items] = labels
        np.testing.assert_array_equal(dense(fold.graph.reads), toy.R - held)
        times_held += held
        assert users.max() < 29 and items.max() < 59  # the spare nodes
        assert (judged & labels).sum() == (judged & ~labels).sum() > 0
        assert not labels[matched].any()
        assert set(items[matched]) <= set(items[judged & labels])
    assert times_held.max() == 1
    assert any(int(fold.matched.sum()) for fold in folds)


def test_a_large_graph_gets_one_fold_and_a_sample_of_its_users(cpu, monkeypatch):
    monkeypatch.setattr("rapidsrec.data.split.AMPLE_EDGES", 300)
    graph = Toy(cpu, users=400, items=60).graph
    (fold,) = split_by_pair(graph, ValidationSettings(positives=1), Engine(cpu))
    assert graph.reads.nnz - fold.graph.reads.nnz == graph.reads.nnz // 10 > 1000
    assert fold.labels.sum() == pytest.approx(300, rel=0.3) and len(set(fold.pairs.users)) < 130


def test_folds_in_time_hold_out_edges_that_come_after_their_graphs(backend):
    toy, times = Toy(backend, users=30, items=60), np.random.default_rng(0).random((30, 60))
    graph = replace(toy.graph, details={"time": backend.xp.asarray(times[toy.R > 0])})
    for fold in split_by_pair(graph, ValidationSettings(), Engine(backend)):
        users, items = (to_host(end[fold.labels]) for end in (fold.pairs.users, fold.pairs.items))
        kept = dense(fold.graph.reads) > 0
        assert len(set(users)) > 20 and (times[users, items] > (times * kept).max(1)[users]).all()
        np.testing.assert_array_equal(to_host(fold.graph.details["time"]), times[kept])
