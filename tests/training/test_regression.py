import numpy as np

from rapidsrec.ops.backend import to_host
from rapidsrec.retrieval.neighbours import Mix
from rapidsrec.training import regression
from rapidsrec.training.neighbours import NeighbourFinder, refreshed
from tests.graphs import Toy, context_on, csr, dense

FINDER = NeighbourFinder(Mix({"users": 1.0, "links": 0.5}), {})


def test_each_item_gets_its_ridge_regression(backend):
    rng = np.random.default_rng(0)
    edges, items = (rng.random((40, 9)) < 0.3) * 1.0, np.array([1, 4, 5, 8], np.int32)
    edges[:, 5] = 0
    near = np.zeros((4, 9))
    near[0, [0, 2, 3]] = near[1, [5, 7]] = near[2, [0]] = 1  # three steps solve for three exactly
    found = regression.coefficients(
        csr(backend, edges), backend.xp.asarray(items), csr(backend, near)
    )
    weighted = edges / np.sqrt(edges.sum(1, keepdims=True).clip(1))
    gram, due = edges.T @ weighted, []
    for item, own in zip(items, map(np.flatnonzero, near), strict=True):
        ridge = regression.RIDGE * np.sqrt(gram[own, own] * weighted[edges > 0].mean())
        due += [*np.linalg.lstsq(gram[np.ix_(own, own)] + np.diag(ridge), gram[own, item])[0]]
    assert np.count_nonzero(due) == 4
    np.testing.assert_allclose(to_host(found), due, rtol=1e-3, atol=1e-6)


def test_a_refresh_gives_its_rows_new_coefficients(backend):
    graph, context, rows = Toy(backend).graph, context_on(backend), [2, 5, 11]
    old = FINDER(graph.with_events(backend.xp.arange(len(graph.events)) < 40), context)
    new = refreshed(old, graph, backend.xp.asarray(rows, np.int32), context)
    due = dense(old.regression)
    due[rows] = dense(FINDER(graph, context).regression)[rows]
    assert not np.allclose(due, dense(old.regression))
    np.testing.assert_allclose(dense(new.regression), due, rtol=1e-4, atol=1e-7)
