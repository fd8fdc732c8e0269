"""Each array operation and dense kernel against plain NumPy, SciPy or scikit-learn."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.stats import rankdata

from rapidsrec.ops import neighbours, paths, pushes, tables
from rapidsrec.ops.backend import to_host
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.ranks import ranks
from rapidsrec.ops.short_paths import ShortProducts
from tests.graphs import Toy, csr, dense, random_rows, untiled

SCORES = st.one_of(st.sampled_from([0.0, -0.0, 1.0, -1.0]), st.floats(width=32, allow_nan=False))


def test_keys_of_large_graphs_do_not_overflow(backend):
    ends = backend.xp.asarray(np.array([79_936, 3, 79_936], dtype=np.int32))
    matrix = Csr.from_edges(ends, ends, (79_937, 79_937))
    assert to_host(matrix.T.rows).tolist() == to_host(matrix.indices).tolist() == [3, 79_936]


@pytest.mark.parametrize(("dim", "tiled"), [(5, True), (160, True), (160, False)])
def test_table_products(backend, dim, tiled):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(20, 20)) * (rng.random((20, 20)) < np.linspace(0, 1, 20)[:, None])
    table = random_rows(backend, 20, dim, 0, tiled)
    rows = untiled(table)
    product = tables.sparse_product(csr(backend, matrix), table)
    np.testing.assert_allclose(untiled(product), matrix @ rows, atol=1e-5)
    left, right = rng.integers(20, size=(2, 37), dtype=np.int32)
    ends = backend.xp.asarray(left), backend.xp.asarray(right)
    dots, gaps = (rows[left] * rows[right]).sum(1), rows[left] - rows[right]
    np.testing.assert_allclose(to_host(tables.pair_dots(table, *ends)), dots, atol=1e-4)
    found = tables.pair_distances(backend.xp.asarray(rows), *ends)
    expected = dots, np.abs(gaps).sum(1), np.linalg.norm(gaps, axis=1)
    np.testing.assert_allclose(list(map(to_host, found)), expected, atol=1e-4)


def test_unit_rows_survive_extreme_values(backend):
    matrix = np.array([[3e30, -4e30], [0, 0], [3e-30, 4e-30]], dtype=np.float32)
    rows = to_host(tables.unit_rows(backend.xp.asarray(matrix)))
    np.testing.assert_allclose(rows[:, :2], [[0.6, -0.8], [0, 0], [0.6, 0.8]], rtol=1e-6)


@pytest.mark.parametrize("method", ["dense", "scattered", "pushed"])
def test_products_are_read_across_blocks_of_users(backend, monkeypatch, method):
    monkeypatch.setattr(paths, "DENSE_CELLS_PER_PATH", 0 if method == "scattered" else 10**9)
    monkeypatch.setitem(pushes.VECTOR_BYTES, backend.name, 1 << 20)
    toy = Toy(backend, users=150, items=12)
    R, S, C = toy.graph.interactions, *(each.edges for each in toy.relations.values())
    nothing = csr(backend, np.zeros((12, 12)))
    chains = [(R, C, C), (R, C), (R, nothing, C), (R, C.T, C), (S, R), (S, R, C, C), (R, R.T, R)]
    chains += [(R, C, C, C, C), (R, C, C.T)]
    products = paths.ExactProducts(chains)
    if method == "pushed":  # within the budget, it is exact
        products = pushes.SampledProducts(chains, backend.xp.full(150, 2000))
    found = to_host(products.read(toy.pairs.users, toy.pairs.items))
    for chain, cells in zip(chains, found, strict=True):
        product = np.linalg.multi_dot([dense(matrix) for matrix in chain])
        np.testing.assert_allclose(cells, product[toy.users, toy.items])


def test_short_chains_are_read_by_their_paths(cpu):
    toy = Toy(cpu, users=12, items=14)
    R, S, C = toy.graph.interactions, *(each.edges for each in toy.relations.values())
    nothing, back = csr(cpu, np.zeros((14, 14))), csr(cpu, toy.C.T * np.arange(14))
    chains = [
        (S, R),
        (S, R, C, back),
        (R, C),
        (R, C, C, back),
        (R, C, C, back, C),
        (R, back),
        (R, nothing, C),
    ]
    products = ShortProducts(chains)
    assert products.suit() and not ShortProducts([(R, *[C] * 5)]).suit()
    for chain, cells in zip(
        chains, to_host(products.read(toy.pairs.users, toy.pairs.items)), strict=True
    ):
        np.testing.assert_allclose(
            cells, np.linalg.multi_dot(list(map(dense, chain)))[toy.users, toy.items]
        )


@pytest.mark.parametrize("method", ["exact", "sampled"])
def test_a_product_is_the_same_to_the_bit_in_any_batch(cpu, method):
    toy = Toy(cpu, users=150, items=60)
    chains = [(toy.graph.normalised_union,) * hops for hops in (2, 3, 4)]
    products = (
        paths.ExactProducts(chains)
        if method == "exact"
        else pushes.SampledProducts(chains, np.full(210, 50))
    )
    users, items = toy.pairs.users, toy.pairs.items
    alone = np.hstack(
        [products.read(users[users == u], items[users == u]) for u in np.unique(users)]
    )
    np.testing.assert_array_equal(products.read(users, items), alone)


def test_sampled_products_keep_the_expectation(cpu):
    """Users with the same row draw independent estimates of one product."""
    links, copies = Toy(cpu, users=20, items=40).graph.normalised_union, 4000
    start = csr(cpu, np.tile(np.arange(60) % 3 == 1, (copies, 1)) * 1.0)
    products = pushes.SampledProducts([(start, links, links, links)], np.full(copies, 80))
    users, items = np.divmod(np.arange(copies * 60, dtype=np.int32), 60)
    found = products.read(users, items).reshape(copies, 60)
    exact = dense(start)[0] @ np.linalg.matrix_power(dense(links), 3)
    assert found.std(axis=0).max() > 0.1 * exact.max()
    np.testing.assert_allclose(found.mean(axis=0), exact, rtol=0.04)


def test_the_best_unseen_columns(backend):
    toy, xp = Toy(backend), backend.xp
    links, factors = (
        csr(backend, toy.C * np.random.default_rng(0).random(toy.C.shape)),
        np.arange(26) % 3,
    )
    products = pushes.SampledProducts([(toy.graph.interactions, links)], xp.full(7, 500))
    best, _ = products.best(
        xp.arange(7, dtype=np.int32), xp.asarray(factors, np.float32), toy.graph.interactions, 4
    )
    values = toy.R @ dense(links) * factors * (1 - toy.R)
    for row, found in zip(values, to_host(best), strict=True):
        assert set(found) - {-1} == {column for column in np.argsort(-row)[:4] if row[column] > 0}
    assert (to_host(best) >= 0).all(axis=1).any()


def test_thinning_cuts_only_long_rows_and_keeps_their_columns_together(backend):
    kept = dense(
        csr(backend, (np.arange(2000) < np.array([[100], [1000], [2000]])) * 1.0).thinned(100)
    )
    assert kept[0].sum() == 100 and np.abs(kept.sum(axis=1) - 100).max() < 30
    assert (kept[1, :1000] >= kept[2, :1000]).all()


@pytest.mark.parametrize("levels", [3, 1000])
def test_similarity_summaries(backend, levels, monkeypatch):
    monkeypatch.setitem(neighbours.SIMILARITIES_PER_SPAN, backend.name, 50)
    sizes = [0, 1, 2, 3, 9, 10, 11, 20, 21, 22, 0, 64, 0]
    vectors = np.zeros((65, 32), dtype=np.float32)
    vectors[:, 0] = np.random.default_rng(0).integers(-levels, levels, size=65) / levels
    vectors[64, 0] = 1
    members = csr(backend, (np.arange(65) < np.array(sizes)[:, None]) * 1.0)
    xp = backend.xp
    rows, partners = xp.arange(13, dtype=np.int32), xp.full(13, 64, dtype=np.int32)
    found = neighbours.summarise_similarities(members, rows, xp.asarray(vectors), partners)
    for row, size in enumerate(sizes):
        best = np.sort(vectors[:size, 0])[::-1] if size else np.zeros(1)
        expected = [best[0], best.mean(), best.std(), np.median(best)]
        expected += [best[:k].mean() for k in (3, 5, 10)] + [(best > t).mean() for t in (0.5, 0.7)]
        np.testing.assert_allclose([to_host(v)[row] for v in found.values()], expected, atol=1e-6)


@given(st.lists(st.tuples(SCORES, st.integers(0, 3)), min_size=1, max_size=30))
@example([(1e-40, 0), (0.0, 0), (2e-40, 0), (-1e-41, 0), (-0.0, 0)])
def test_ranks(backend, rows):
    scores, groups = (
        np.array([s for s, _ in rows], np.float32),
        np.array([g for _, g in rows], np.int32),
    )
    overall, within = map(to_host, ranks(backend.xp.asarray(scores), backend.xp.asarray(groups)))
    np.testing.assert_array_equal(overall, rankdata(scores) - 0.5)
    for group in set(groups):
        np.testing.assert_array_equal(
            within[groups == group], rankdata(scores[groups == group]) - 0.5
        )


def test_a_product_of_sparse_matrices(backend):
    rng = np.random.default_rng(0)
    left, right = (rng.random(shape) * (rng.random(shape) < 0.2) for shape in ((9, 7), (7, 12)))
    np.testing.assert_allclose(dense(csr(backend, left) @ csr(backend, right)), left @ right, 1e-5)
