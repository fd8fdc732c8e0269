import numpy as np
import pytest
from scipy.stats import chisquare

from rapidsrec.ops.backend import to_host
from rapidsrec.ops.sampling import non_edge_keys, ranking_batch
from rapidsrec.ops.tables import random_table
from tests.graphs import Toy, csr, untiled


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
    batches = [ranking_batch(Toy(b).graph.interactions, 20, 3, seed=4) for b in (cpu, cuda)]
    for on_cpu, on_cuda in zip(*batches, strict=True):
        np.testing.assert_array_equal(on_cpu, to_host(on_cuda))
    on_cpu, on_cuda = (untiled(random_table(b, 9, 150, 0.5, 7)) for b in (cpu, cuda))
    np.testing.assert_array_equal(on_cpu[:, :150], on_cuda[:, :150])
    assert np.abs(on_cpu[:, :150]).mean() == pytest.approx(0.25, abs=0.02)
    assert not on_cpu[:, 150:].any()
