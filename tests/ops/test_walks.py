import importlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2

from rapidsrec.ops.backend import to_host
from rapidsrec_kernels.portable.walks import fill_aliases
from tests.graphs import csr, random_walks

WEIGHTS = np.array(
    [[0, 3, 1, 0, 0], [3, 0, 1, 2, 0], [1, 1, 0, 0, 5], [0, 2, 0, 0, 1], [0, 0, 5, 1, 0]], float
)
KINDS = [
    {},
    {"weighted": True},
    {"p": 0.25, "q": 4.0},
    {"weighted": True, "p": 2.0, "q": 1.0},
    {"weighted": True, "p": 3.0, "q": 0.5},
    {"weighted": True, "p": 100.0, "q": 300.0},  # most proposals fail, so rows are scanned
]


def exact_transition(previous, node, weighted=False, p=1.0, q=1.0):
    odds = WEIGHTS[node].copy() if weighted else (WEIGHTS[node] > 0) * 1.0
    if previous is not None:
        bias = np.where(WEIGHTS[previous] > 0, 1, 1 / q)
        bias[previous] = 1 / p
        odds *= bias
    return odds / odds.sum()


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_steps_follow_the_exact_transition_probabilities(cpu, kind):
    walks = random_walks(csr(cpu, WEIGHTS), 20_000, 5, seed=3, **kind)
    observed = {(None, node): walks[walks[:, 0] == node, 1] for node in range(5)}
    for previous, node in np.argwhere(WEIGHTS):
        arrived = (walks[:, :-2] == previous) & (walks[:, 1:-1] == node)
        observed[previous, node] = walks[:, 2:][arrived]
    statistic = freedom = 0
    for state, steps in observed.items():
        expected, counts = (
            exact_transition(*state, **kind) * len(steps),
            np.bincount(steps, None, 5),
        )
        possible = expected > 0
        assert counts[~possible].sum() == 0
        statistic += ((counts - expected)[possible] ** 2 / expected[possible]).sum()
        freedom += possible.sum() - 1
    assert chi2.sf(statistic, freedom) > 1e-3


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_both_devices_walk_the_same_walks(cpu, cuda, kind):
    on_cpu, on_cuda = (random_walks(csr(b, WEIGHTS), 8, 9, seed=5, **kind) for b in (cpu, cuda))
    np.testing.assert_array_equal(on_cpu, to_host(on_cuda))
    assert (on_cpu != random_walks(csr(cpu, WEIGHTS), 8, 9, seed=6, **kind)).any()


@pytest.mark.parametrize("kind", [{}, {"weighted": True, "p": 0.5, "q": 2.0}], ids=str)
def test_dead_ends_and_isolated_nodes_are_padded(backend, kind):
    chain = np.zeros((5, 5))
    chain[1, 2] = chain[2, 3] = 1
    walks = to_host(random_walks(csr(backend, chain), 1, 4, seed=0, **kind))
    assert sorted(walks.tolist()) == [
        [0, -1, -1, -1], [1, 2, 3, -1], [2, 3, -1, -1], [3, -1, -1, -1], [4, -1, -1, -1],
    ]  # fmt: skip


@given(st.lists(st.one_of(st.integers(1, 3), st.floats(1e-6, 1e6)), min_size=1, max_size=40))
def test_alias_tables_hold_the_weights(cpu, weights):
    row, aliases = csr(cpu, np.array([weights])), np.empty((len(weights), 2), dtype=np.uint32)
    cpu.launch(fill_aliases, 1, row.indptr, row.indices, row.data, aliases)
    kept = aliases[:, 0] / 2**32
    chances = (kept + np.bincount(aliases[:, 1], 1 - kept, len(weights))) / len(weights)
    np.testing.assert_allclose(chances, np.array(weights) / sum(weights), atol=1e-6)


def test_walks_do_not_depend_on_the_thread_count(cpu, monkeypatch):
    runs = []
    for threads in (1, 7):
        monkeypatch.setattr(
            importlib.import_module(cpu.kernels.launch.__module__), "THREADS", threads
        )
        runs.append(random_walks(csr(cpu, WEIGHTS), 5000, 6, seed=1, weighted=True, q=2.0))
    np.testing.assert_array_equal(*runs)
