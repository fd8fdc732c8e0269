"""The folds teach only what still holds when the model is used, whatever the histories' lengths."""

import numpy as np
import pandas
import pytest
import scipy.sparse
from hypothesis import example, given, settings
from hypothesis import strategies as st

import rapidsrec
from rapidsrec.io import course
from rapidsrec.ops.metrics import auc, classification
from rapidsrec.training.weights import node_weights

OPTIONS = {"recipe": "fast", "device": "cpu", "quiet": True}
TASTES = 20

# Each gives `count` history lengths around `size`.
SHAPES = {
    "equal": lambda rng, size, count: np.full(count, size),
    "capped": lambda rng, size, count: np.minimum(rng.geometric(0.5 / size, count), size),
    "mostly equal": lambda rng, size, count: size + (rng.random(count) < 0.05),
    "two sizes": lambda rng, size, count: rng.choice([size, 2 * size + 3], count),
    "Poisson": lambda rng, size, count: 1 + rng.poisson(size - 1, count),
    "heavy tail": lambda rng, size, count: np.minimum(size * (1 + rng.pareto(1.5, count)), 40),
}
histories = st.sampled_from(list(SHAPES))


def lengths(shape, size, seed, edges=9000):
    found = SHAPES[shape](np.random.default_rng(seed), size, edges).astype(int)
    return found[found.cumsum() <= edges]


def tasteful(sizes, rng, items=1000):
    """Each user takes nine in ten items from one taste. Rows are in order of user."""
    users = np.repeat(np.arange(len(sizes)), sizes)
    own = np.concatenate([rng.permutation(items // TASTES)[:size] for size in sizes])
    taste = np.where(rng.random(len(users)) < 0.9, users, rng.integers(TASTES, size=len(users)))
    return pandas.DataFrame({"user": users, "item": own * TASTES + taste % TASTES})


def non_edges(log, count, rng):
    drawn = pandas.DataFrame({k: rng.integers(log[k].max() + 1, size=2 * count) for k in log})
    return drawn.merge(log, how="left", indicator=True).query("_merge != 'both'")[list(log)][:count]


def run(tmp_path, train, true, false):
    (folder := tmp_path / "course").mkdir()
    np.savetxt(folder / course.TRAIN, train, "%d")
    np.savetxt(folder / course.CANDIDATES, np.r_[true, false], "%d")
    np.savetxt(tmp_path / "labels", np.arange(len(true) + len(false)) < len(true), "%d")
    metrics = rapidsrec.run(folder, tmp_path / "out", cache=False, **OPTIONS)
    return metrics, rapidsrec.evaluate(tmp_path / "out", tmp_path / "labels")["f1"]


def test_a_rate_that_rises_needs_no_weights_and_one_that_falls_is_levelled(backend):
    def weights(degrees, held_out):
        """Of a hundred copies, so that no difference is chance."""
        ends = np.tile(degrees, 100), np.add.outer(np.arange(100) * len(degrees), held_out).ravel()
        return node_weights(*map(backend.xp.asarray, ends))[: len(degrees)].tolist()

    assert weights([1, 1, 2, 2, *[0] * 9], [0, 2, 3]) == [1, 1, 1, 1, *[0] * 9]
    assert weights([8, 9, 10, 10], [0, 0, 1]) == pytest.approx([8 / 3, 4 / 3, 0, 0])
    assert weights([0, 0, 1, 1], [0]) == [1, 0, 0, 0]


@settings(max_examples=8)
@given(histories, st.integers(1, 14), st.booleans(), st.integers(0, 99))
@example("mostly equal", 1, False, 0)
@example("mostly equal", 1, True, 0)
@example("equal", 12, False, 0)
@example("equal", 3, True, 0)
@example("heavy tail", 2, False, 0)
def test_noise_validates_at_chance(shape, size, of_items, seed):
    if of_items and shape not in ("equal", "mostly equal"):
        return  # an item's popularity is no noise
    sizes = lengths(shape, size, seed)
    others = np.random.default_rng(seed).integers(600, size=sizes.sum())
    ends = np.repeat(np.arange(len(sizes)), sizes), others
    users, items = ends[::-1] if of_items else ends
    model = rapidsrec.fit({"user": users, "item": items}, **OPTIONS)
    assert model.metrics["validation"]["auc"] < 0.6
    known = model.score(users[:500], np.roll(items, 777)[:500])
    made_up = model.score(users[:500], -1) if of_items else model.score(-1, items[:500])
    assert made_up.mean() <= known[known < 1].mean() + 0.05


@settings(max_examples=6)
@given(histories, st.integers(6, 14), st.booleans(), st.integers(0, 99))
@example("equal", 10, True, 0)
@example("capped", 10, True, 0)
def test_the_reported_f1_is_that_of_unseen_edges(tmp_path_factory, shape, size, is_even, seed):
    """Every user has two more edges, or has more in proportion to those so far."""
    rng, sizes = np.random.default_rng(seed), lengths(shape, size, seed, 15_000)
    more = np.full(len(sizes), 2) if is_even else np.minimum(rng.poisson(sizes / 5), 10)
    log = tasteful(sizes + more, rng)
    is_seen = log.groupby("user").cumcount() < sizes[log.user]
    true = log[~is_seen]
    metrics, f1 = run(
        tmp_path_factory.mktemp("f1"), log[is_seen], true, non_edges(log, len(true), rng)
    )
    assert metrics["validation"]["f1"] == pytest.approx(f1, abs=0.03) and f1 > 0.8
    assert metrics["estimates"]["all_pairs"]["f1"] == pytest.approx(f1, abs=0.03)


def test_empty_rows_and_columns_do_not_flatter_validation():
    log = tasteful(lengths("Poisson", 3, 0), np.random.default_rng(0))
    found = []
    for gap in (1, 10):
        matrix = scipy.sparse.coo_array((np.ones(len(log)), (log.user * gap, log["item"] * gap)))
        found.append(rapidsrec.fit(matrix > 0, **OPTIONS).metrics["validation"]["f1"])
    assert found[1] == pytest.approx(found[0], abs=0.02)


@pytest.mark.parametrize("recipe", ["fast", "default"])
def test_items_with_only_features_are_listed_well_whenever_they_come(recipe):
    log = tasteful(np.full(400, 10), np.random.default_rng(0), items=300)
    features, new = pandas.DataFrame(np.eye(TASTES)[np.arange(400) % TASTES]), range(300, 400)
    features = features.rename_axis("item")
    options = OPTIONS | {"recipe": recipe, "settings": {"validation.positives": 1200}}
    at_fit = rapidsrec.fit(log, item_features=features, **options)
    later = rapidsrec.fit(log, item_features=features[:300], **options)
    for model in (at_fit, later.extended(item_features=features[300:].iloc[:, ::-1])):
        lists = model.recommend(k=3, allow=new)
        assert (lists.user % TASTES == lists["item"] % TASTES).mean() > 0.9


@pytest.mark.parametrize("both_ways", [False, True])
def test_an_edge_list_that_is_also_the_links_does_not_give_held_out_edges_away(both_ways):
    rng = np.random.default_rng(0)
    log = tasteful(np.full(1000, 5), rng).query("user < item" if both_ways else "user != item")
    is_seen = rng.random(len(log)) < 0.9
    seen, true = log[is_seen], log[~is_seen]
    seen = pandas.DataFrame(np.r_[seen, seen.values[:, ::-1]] if both_ways else seen.values)
    options = OPTIONS | {"item_links": seen, "user_links": seen}
    model = rapidsrec.fit(seen, **options)
    scores = model.score(pandas.concat([true, non_edges(log, len(true), rng)]))
    labels = np.arange(len(scores)) < len(true)
    validation = model.metrics["validation"]
    assert validation["auc_across_users"] == pytest.approx(auc(labels, scores), abs=0.04)
    assert validation["f1"] == pytest.approx(classification(labels, scores >= 0.5)["f1"], abs=0.05)
    assert rapidsrec.evaluate(interactions=seen, **options)["model"]["recall"] < 0.6
