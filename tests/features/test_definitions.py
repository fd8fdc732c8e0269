"""Every column of every family, against its definition on dense matrices."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import rankdata

from rapidsrec.data.graph import Pairs
from rapidsrec.features.common.family import family
from rapidsrec.features.common.matrix import Features
from rapidsrec.features.common.paths import PathSettings
from rapidsrec.features.profiles import HOPS
from rapidsrec.features.spectral import SMOOTHING
from rapidsrec.ops.backend import to_host
from tests.graphs import Toy, context_on, dense, random_rows, untiled


@pytest.fixture
def toy(backend):
    return Toy(backend)


def divide(a, b):
    return np.divide(a, b, out=np.zeros(np.broadcast(a, b).shape), where=b > 0)


def by_degrees(matrix, by_row, by_column):
    rows, columns = (np.maximum(matrix.sum(axis), 1) for axis in (1, 0))
    return matrix / rows[:, None] ** by_row / columns**by_column


def unit(rows):
    return divide(rows, np.linalg.norm(rows, axis=1, keepdims=True))


def computed(name, toy, vectors=None, config=None):
    module, graph = family(name), toy.graph
    config = config or module.Config()
    if vectors is None:
        context = context_on(graph.backend)
        trained = [each.train(graph, each.settings, context) for each in module.models(config)]
    else:
        trained = [{"vectors": table} for table in vectors]
    columns = module.columns(
        module.prepare(config, trained, graph), graph, toy.pairs, lambda n: None
    )
    return {label: to_host(column) for label, column in columns}


def test_spectral_columns_are_powers_of_the_positive_eigenvalues(toy):
    """The table is wider than the graph, and a smaller eigenvalue fades in so high a power."""
    edges = dense(toy.graph.union())
    roots = np.sqrt(edges.sum(1) + SMOOTHING)
    values, vectors = np.linalg.eigh(edges / np.outer(roots, roots))
    power = vectors * (values.clip(0) / values[-1]) ** 8 @ vectors.T
    users, items, degrees = toy.users, toy.items + len(toy.R), edges.sum(1)
    lifts = divide(power, np.sqrt(np.outer(degrees, degrees)))[users, items]
    np.testing.assert_allclose(computed("spectral", toy)["lift8"], lifts, atol=1e-3 * lifts.max())


def assert_columns(found, expected):
    assert found.keys() == expected.keys()
    for name, column in expected.items():
        assert np.ptp(column * 1.0) > 0, f"{name} is constant, so the toy does not test it"
        np.testing.assert_allclose(found[name] * 1.0, column, atol=2e-5, rtol=1e-4, err_msg=name)


def rank_columns(toy, name, scores):
    from_top, percentile = np.empty((2, len(scores)))
    for user in set(toy.users):
        own = toy.users == user
        from_top[own] = rankdata(-scores[own]) - 0.5
        percentile[own] = (rankdata(scores[own]) - 0.5) / own.sum()
    return {
        f"{name}_rank": (rankdata(scores) - 0.5) / len(scores),
        f"{name}_user_rank": from_top / (len(scores) / len(toy.R)),
        f"{name}_user_percentile": percentile,
    }


def four_columns(toy, name, scores):
    columns = rank_columns(toy, name, scores)
    del columns[f"{name}_user_rank"]
    return columns | {name: scores, f"{name}_z": (scores - scores.mean()) / scores.std()}


def embedding(toy, dim, tiled):
    table = random_rows(toy.graph.backend, toy.graph.node_count, dim, dim, tiled)
    rows = untiled(table)[:, :dim].astype(float)
    return table, rows[toy.users], rows[toy.items + len(toy.R)]


def test_lightgcn_and_bpr(toy):
    variants = [embedding(toy, dim, tiled=True) for dim in (8, 140)]
    scores = [(users * items).sum(1) for _, users, items in variants]
    expected = four_columns(toy, "variant1", scores[0]) | four_columns(toy, "variant2", scores[1])
    z = [expected["variant1_z"], expected["variant2_z"]]
    expected |= {"z_mean": np.mean(z, 0), "z_std": np.std(z, 0)}
    assert_columns(computed("lightgcn", toy, [table for table, _, _ in variants]), expected)
    assert_columns(computed("bpr", toy, [variants[0][0]]), four_columns(toy, "score", scores[0]))


def test_walks(toy):
    tables, expected = [], {}
    for number, dim in enumerate((8, 40, 20), 1):
        table, a, b = embedding(toy, dim, tiled=False)
        tables.append(table)
        dot = (a * b).sum(1)
        cosine = dot / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
        own = {"dot": dot, "cosine": cosine, "mean_product": (a * b).mean(1)}
        own |= {"mean_gap": np.abs(a - b).mean(1), "l2": np.linalg.norm(a - b, axis=1)}
        own |= rank_columns(toy, "dot", dot) | rank_columns(toy, "cosine", cosine)
        expected |= {f"block{number}_{name}": column for name, column in own.items()}
    for name, source, statistics in (
        ("cosine", "cosine", "mean std max min"),
        ("dot", "dot", "mean std"),
        ("percentile", "cosine_user_percentile", "mean std max min"),
    ):
        blocks = np.array([expected[f"block{number}_{source}"] for number in (1, 2, 3)])
        expected |= {f"{name}_{s}": getattr(np, s)(blocks, axis=0) for s in statistics.split()}
    expected["agree"] = (blocks >= 0.5).sum(0)
    assert len(expected) == 3 * 11 + 11
    config = family("walks").Config(blocks=[{"dim": dim} for dim in (8, 40, 20)])
    assert_columns(computed("walks", toy, tables, config), expected)


def test_explicit_and_negative(toy):
    R, S, C, u, i = toy.R, toy.S, toy.C, toy.users, toy.items
    user_degree, item_degree, coauthors = R.sum(1)[u], R.sum(0)[i], S.sum(1)[u]
    readers, app, apap = (S @ R)[u, i], (R @ (C + C.T))[u, i], (R @ R.T @ R)[u, i]
    expected = {
        "user_degree": user_degree,
        "item_degree": item_degree,
        "coauthors:degree": coauthors,
    }
    expected |= {
        "coauthors:support": readers,
        "coauthors:support_share": divide(readers, coauthors),
    }
    expected |= {"coauthors:any_support": readers > 0, "item_support": app, "three_hop_paths": apap}
    expected["three_hop_share"] = divide(apap, user_degree * item_degree)
    for name, links in (("cites:out", C[i]), ("cites:in", C.T[i])):
        shared = (R[u] * links).sum(1)
        expected |= {f"{name}_degree": links.sum(1), f"{name}_support": shared}
        expected[f"{name}_jaccard"] = divide(shared, np.maximum(R[u], links).sum(1))
    assert_columns(computed("explicit", toy), expected)

    unsupported = (readers == 0) & (app == 0)
    expected = {
        "no_item_support": app == 0,
        "unsupported": unsupported,
        "popular_unsupported": unsupported * np.log1p(item_degree),
        "active_unsupported": unsupported * np.log1p(user_degree),
        "linked_user_unsupported": (readers == 0) * np.log1p(coauthors),
        "linked_item_unsupported": (app == 0) * np.log1p(np.maximum(C, C.T).sum(1)[i]),
    }
    assert_columns(computed("negative", toy), expected)


def test_content(toy):
    vectors = unit(toy.content.astype(float))
    rows = []
    for user, item in zip(toy.users, toy.items, strict=True):
        own = vectors[toy.R[user] > 0] if toy.R[user].any() else np.zeros((1, 5))
        centre, best = own.mean(0), np.sort(own @ vectors[item])[::-1]
        between = (own @ own.T)[np.triu_indices(len(own), 1)]
        row = {"centre_cosine": divide(centre @ vectors[item], np.linalg.norm(centre))}
        row["centre_l2"] = np.linalg.norm(centre - vectors[item])
        row["user_dispersion"] = np.sqrt(((own - centre) ** 2).sum(1).mean())
        row["user_pairwise_cosine"] = between.mean() if len(between) else 0
        row |= {name: getattr(np, name)(best) for name in ("max", "mean", "std", "median")}
        row |= {f"top{k}": best[:k].mean() for k in (3, 5, 10)}
        rows.append(row | {f"above_{cut}": (best > cut).mean() for cut in (0.5, 0.7)})
    expected = {name: np.array([row[name] for row in rows], float) for name in rows[0]}
    found = computed("content", toy)
    # Rank the computed scores: rounding decides the order of mathematically equal ones.
    top3 = rank_columns(toy, "top3", found["top3"])
    del top3["top3_rank"]
    expected = four_columns(toy, "centre_cosine", found["centre_cosine"]) | top3 | expected
    assert_columns(found, expected)


def test_propagation(toy):
    R, S, C = by_degrees(toy.R, 1, 0), by_degrees(toy.S, 1, 0), toy.C
    products = {"coauthors:items": S @ R}
    for direction, links, hops in (
        ("forward", C, 3), ("backward", C.T, 3), ("undirected", np.maximum(C, C.T), 4),
    ):  # fmt: skip
        for hop in range(1, hops + 1):
            products[f"cites:{direction}{hop}"] = R @ np.linalg.matrix_power(
                by_degrees(links, 1, 0), hop
            )
            products[f"coauthors:cites:{direction}{hop}"] = S @ products[f"cites:{direction}{hop}"]
    damping = np.log(1 + toy.R.sum(0) + C.sum(0) + C.sum(1))
    products |= {f"{name}_damped": divide(matrix, damping) for name, matrix in products.items()}
    expected = {name: matrix[toy.users, toy.items] for name, matrix in products.items()}
    assert_columns(computed("propagation", toy), expected)


def normalised_union(toy):
    return by_degrees(np.block([[toy.S, toy.R], [toy.R.T, np.maximum(toy.C, toy.C.T)]]), 0.5, 0.5)


def test_degrees(toy):
    R, S, C, U, u, i = toy.R, toy.S, toy.C, np.maximum(toy.C, toy.C.T), toy.users, toy.items

    def mean_log(neighbours, counted):
        return divide(neighbours @ np.log1p(counted.sum(1)), neighbours.sum(1))

    expected = {
        "user_degree": R.sum(1)[u],
        "coauthors:degree": S.sum(1)[u],
        "item_degree": R.sum(0)[i],
    }
    expected |= {"cites:out_degree": C.sum(1)[i], "cites:in_degree": C.sum(0)[i]}
    expected |= {
        "user_items_mean_degree": mean_log(R, R.T)[u],
        "user_items_mean_links": mean_log(R, U)[u],
    }
    expected |= {
        "item_users_mean_degree": mean_log(R.T, R)[i],
        "linked_items_mean_degree": mean_log(U, R.T)[i],
    }
    expected |= {"linked_items_mean_links": mean_log(U, U)[i], "coauthors:support": (S @ R)[u, i]}
    expected |= {"cites:out_support": (R @ C.T)[u, i], "cites:in_support": (R @ C)[u, i]}
    assert_columns(computed("degrees", toy), expected)


def test_overlap(toy):
    R, C, u, i = toy.R, toy.C, toy.users, toy.items

    def alike(matrix, rare):
        return by_degrees(matrix, 0.5, rare) @ by_degrees(matrix, 0.5, rare).T

    everything = np.hstack([R.T, np.maximum(C, C.T) + np.eye(len(C))])
    terms = {
        "similar_users": alike(R, 0.25)[u] * R.T[i],
        "coauthors:similar_users": alike(toy.S + np.eye(len(R)), 0.25)[u] * R.T[i],
        "cites:sources_covered": (R @ C.T / (C.sum(1) + 2))[u] * C.T[i],
        "cites:sources_rare": (by_degrees(R, 0, 0.5) @ C.T)[u] * C.T[i],
        "cites:targets_covered": (R @ C / (C.sum(0) + 2))[u] * C[i],
        "similar_items": alike(R.T, 0.25)[i] * R[u],
        "cites:similar_items": alike(C.T, 0)[i] * R[u],
        "similar_neighbourhoods": alike(everything, 0.25)[i] * R[u],
    }
    expected = {}
    for name, values in terms.items():
        expected |= {f"{name}_sum": values.sum(1), f"{name}_squares": (values**2).sum(1)}
        expected |= {f"{name}_max": values.max(1), f"{name}_second": np.sort(values)[:, -2]}
        expected[f"{name}_hits"] = (values > 0).sum(1)
    assert_columns(computed("overlap", toy), expected)


def test_history(toy):
    rng, read = np.random.default_rng(0), toy.R > 0
    values = {"weight": rng.integers(3, size=read.shape), "time": rng.random(read.shape) + 2e9}
    degrees = toy.R.sum(1, keepdims=True)
    toy.graph = toy.graph_of(*np.nonzero(read), **{f"{k}s": v[read] for k, v in values.items()})
    below = {name: rankdata(np.where(read, v, np.inf), axis=1) - 0.5 for name, v in values.items()}
    strengths = {"strong": divide(below["weight"], degrees) ** 2}
    strengths |= {f"last{life}": 0.5 ** ((degrees - below["time"]) / life) for life in (2, 10)}
    items = by_degrees(toy.R.T, 0.5, 0.25)
    alike, expected = (items @ items.T)[toy.items] * toy.R[toy.users], {}
    for name, strength in strengths.items():
        terms = alike * strength[toy.users]
        expected |= {f"{name}_sum": terms.sum(1), f"{name}_max": terms.max(1)}
        expected[f"{name}_share"] = divide(terms.sum(1), alike.sum(1))
    assert_columns(computed("history", toy), expected)


def test_diffusion(toy):
    union, u, i = normalised_union(toy), toy.users, toy.items + len(toy.R)
    roots, expected = np.sqrt((union > 0).sum(1)), {}
    hop = {k: np.linalg.matrix_power(union, k)[u, i] for k in range(2, 8)}
    for k, values in hop.items():
        expected |= {f"hop{k}": values, f"lift{k}": divide(values, roots[u] * roots[i])}
    total = sum(hop.values())
    expected |= {"total": total, "total_lift": divide(total, roots[u] * roots[i])}
    expected |= {"total_per_user": divide(total, roots[u]), "last_step": divide(hop[7], hop[6])}
    expected["decay"] = divide(hop[7] + hop[6], hop[5] + hop[4])
    assert_columns(computed("diffusion", toy), expected)


def similarities(toy, vectors):
    cosines, u, i = unit(vectors) @ unit(vectors).T, toy.users, toy.items
    users, expected = len(toy.R), {"cosine": cosines[u, i + len(toy.R)]}
    for name, rows, members, tops in (
        ("user_items", cosines[i + users, users:], toy.R[u], (3, 10)),
        ("item_users", cosines[u, :users], toy.R.T[i], (3,)),
    ):
        best = [
            np.sort(r[m > 0])[::-1] if m.any() else [0] for r, m in zip(rows, members, strict=True)
        ]
        for label, count in {"max": 1, "mean": None, **{f"top{k}": k for k in tops}}.items():
            expected[f"{name}_{label}"] = np.array([np.mean(values[:count]) for values in best])
    return expected


def test_profiles(toy):
    start = np.vstack([np.zeros((len(toy.R), 5)), unit(toy.content)])
    levels = [np.linalg.matrix_power(normalised_union(toy), k) @ start for k in range(5)]
    expected = similarities(toy, sum(levels) + 2 * levels[2])
    for a, b in HOPS:
        ends = unit(levels[a])[toy.users], unit(levels[b])[toy.items + len(toy.R)]
        expected[f"user{a}_item{b}"] = (ends[0] * ends[1]).sum(1)
    assert_columns(computed("profiles", toy), expected)


def test_contexts(toy):
    tables = np.random.default_rng(0).normal(size=(2, toy.graph.node_count, 32)).astype(np.float32)
    scores, u, i = tables[0] @ tables[1].T, toy.users, toy.items + len(toy.R)
    expected = {"user_to_item": scores[u, i], "item_to_user": scores[i, u]}
    expected |= {"both": (scores + scores.T)[u, i]} | similarities(
        toy, tables[0] - tables[0].mean(0)
    )
    assert_columns(computed("contexts", toy, [toy.graph.backend.xp.asarray(tables)]), expected)


@pytest.mark.parametrize("count", [4, 100])
def test_ease_is_a_ridge_regression_of_each_active_user_on_the_others(toy, count):
    active = np.argsort(-toy.R.sum(1), kind="stable")[:count]
    rows = by_degrees(toy.R[active], 0, 0.5)
    ridge, scores = 0.5 * (rows**2).sum() / (len(active) + 1), np.zeros_like(toy.R)
    for at, user in enumerate(active):
        others = np.delete(rows, at, axis=0)
        weights = np.linalg.solve(
            others @ others.T + ridge * np.eye(len(others)), others @ rows[at]
        )
        scores[user] = weights @ toy.R[np.delete(active, at)]
    found = computed("ease", toy, config=family("ease").Config(users=count))
    assert_columns(found, {"score": scores[toy.users, toy.items]})


def test_lightgcn_of_pairs_that_stand_alone(toy):
    table, a, b = embedding(toy, 140, tiled=False)
    toy.pairs = replace(toy.pairs, comparable=False)
    expected = {"variant1": (a * b).sum(1), "variant1_cosine": (unit(a) * unit(b)).sum(1)}
    expected["variant1_user_norm"], expected["variant1_item_norm"] = np.linalg.norm([a, b], axis=2)
    found, cosines = computed("lightgcn", toy, [table]), unit(a) @ unit(untiled(table)[:7, :140]).T
    assert_columns({name: found[name] for name in expected}, expected)
    own = toy.R[:, toy.items].T
    means = divide((cosines * own).sum(1), own.sum(1))
    np.testing.assert_allclose(found["item_users_mean"], means, atol=1e-5)


def test_transitions_count_what_follows_the_last_item_and_what_precedes_it(backend):
    toy, visits = Toy(backend), [[1, 2, 3], [1, 2], [3, 1], [4, 1]]
    users = np.repeat(np.arange(4), list(map(len, visits)))
    graph = toy.graph_of(users, np.concatenate(visits), times=np.zeros(len(users)))
    pairs = Pairs(*backend.xp.asarray([[3, 3], [2, 3]], np.int32))
    features = Features({"transitions": PathSettings()}, {"transitions": []}, graph)
    found = features.matrix(pairs, context_on(backend)).columns
    roots = (4 * 2) ** 0.5  # item 1 has four users, and items 2 and 3 have two
    assert found["transitions.last_next"].tolist() == pytest.approx([2 / roots, 0.37 / roots])
    assert found["transitions.last_just_before"].tolist() == pytest.approx([0, 1 / roots])
    assert found["transitions.last_next_share"].tolist() == pytest.approx([2 / 2.37, 0.37 / 2.37])
