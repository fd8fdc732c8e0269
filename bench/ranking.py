"""Recommendation lists: their speed, and their recall beside implicit's and published figures."""

import itertools
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas
import scipy.sparse
import torch
from threadpoolctl import threadpool_limits

import rapidsrec
from bench.harness import Bench, installed, to_scipy
from bench.results import Results, Row
from rapidsrec.competition.submission import read_flags
from rapidsrec.data.dataset import Dataset, build_dataset
from rapidsrec.data.sources import Edges, Sources
from rapidsrec.data.split import hold_out
from rapidsrec.embeddings.factors import LightGCNSettings
from rapidsrec.embeddings.lightgcn import train_lightgcn
from rapidsrec.evaluation.comparison import evaluate_lists
from rapidsrec.evaluation.holdout import HeldOut, Lists, cut_test, model_lists
from rapidsrec.io.layout import Layout
from rapidsrec.io.logs import read_interactions
from rapidsrec.io.sources import Inputs, read_sources
from rapidsrec.model.fitted import FittedModel, fit_model
from rapidsrec.ops.autograd import to_tensor
from rapidsrec.ops.backend import to_host
from rapidsrec.recipes.recipe import Recipe, load_recipe

K = 20
QUICK_USERS = 1000
COMMON = 10
# As published: 64 dimensions and 3 layers. The rest was chosen on a tenth of the training file.
GOWALLA_LIGHTGCN = LightGCNSettings(
    dim=64,
    layers=3,
    negatives=8,
    steps=1200,
    learning_rate=0.15,
    cooldown=0.5,
    l2=0,
    batch_l2=2e-4,
    degree_features=False,
)
GRIDS: dict[str, dict[str, list[Any]]] = {
    "ALS": {
        "factors": [128, 256, 512],
        "regularization": [150, 500, 1500],
        "alpha": [120, 400, 1200],
        "iterations": [8],
    },
    "BPR": {
        "factors": [256],
        "regularization": [0.003, 0.01, 0.03],
        "learning_rate": [0.05, 0.15],
        "iterations": [120, 400],
    },
}


def true_candidates(bench: Bench, folder: Path) -> Edges:
    edges = read_interactions(folder / "bipartite_test_ann.txt", "test", Layout(), bench.context)
    return edges.where(read_flags(bench.labels(folder), "label"))


def _sources(bench: Bench, source: Path, **layout: Any) -> Sources:
    return read_sources(Inputs(source), bench.context, Layout(**layout))


def _fit(bench: Bench, sources: Sources, recipe: Recipe) -> FittedModel:
    return fit_model(build_dataset(sources, bench.backend), recipe, bench.context)[0]


def _metrics(data: Dataset, test: Edges, lists: Any) -> dict[str, float]:
    """`lists` gives the top items of an array of users."""
    held = HeldOut(data, test)
    known = np.flatnonzero(held.nodes < len(data.users))
    found = held.by_user(Lists(np.repeat(known, K), lists(held.nodes[known]).ravel()), K)
    return {name: float(values.mean()) for name, values in found.items()}


def _implicit(kind: str, data: Dataset, **settings: Any) -> Any:
    """A function from users to their top items."""
    import implicit

    reads = scipy.sparse.csr_matrix(to_scipy(data.graph.interactions)[:-1, :-1])
    with threadpool_limits(1, "blas"):  # as implicit asks: it has its own threads
        build = (
            implicit.als.AlternatingLeastSquares
            if kind == "ALS"
            else implicit.bpr.BayesianPersonalizedRanking
        )
        model = build(random_state=0, **settings)
        model.fit(reads, show_progress=False)

    def lists(users: np.ndarray) -> np.ndarray:
        with threadpool_limits(1, "blas"):
            return model.recommend(users, reads[users], K)[0]

    return lists


def recommend(bench: Bench) -> Results:
    """With the `fast` recipe, on a fifth of the training edges held out."""
    rest, test = cut_test(_sources(bench, bench.subject), "random", 0.2, seed=1)
    fitted = _fit(bench, rest, load_recipe("fast", {} if bench.full else {"ranking.lists": 4000}))
    data, model = fitted.dataset, rapidsrec.Model(fitted, bench.context.engine)
    users = data.users.ids[:QUICK_USERS]
    cells = len(users) * data.graph.normalised_union.nnz * 4
    yield (
        ours := bench.measure(
            "recommend",
            partial(model.recommend, users, K),
            len(users),
            "users",
            4 * cells,
            2 * cells,
            repeats=2,
        )
    )
    test = test.where(data.users.vocabulary.nodes(test.starts) < len(users))
    yield Row(
        "recommend, ours: Recall@20",
        evaluate_lists(fitted, test, [K], bench.context)["model"]["recall"],
    )
    if not installed("implicit"):
        yield Row("recommend, implicit", None)
        return
    lists = _implicit("ALS", data, factors=128, regularization=50, alpha=40, iterations=8)
    rate = len(users) / bench.median_seconds(partial(lists, np.arange(len(users))))
    yield from bench.against(ours, {"implicit ALS, which does not rerank": rate}, None)
    yield Row("recommend, implicit ALS: Recall@20", _metrics(data, test, lists)["recall"])


def latency(bench: Bench) -> Results:
    folder, is_course = bench.scratch / "model", bench.subject.name == "course"
    seconds, _ = bench.timed(
        partial(rapidsrec.fit, bench.subject, model=folder, quiet=True, **bench.where)
    )
    yield Row("default model: fit, seconds", seconds)
    seconds, model = bench.timed(partial(rapidsrec.load, folder, **bench.where))
    yield Row("default model: load, seconds", seconds)
    users = model.users
    times = [
        1000 * bench.timed(partial(model.recommend, user))[0]
        for user in users[:: len(users) // 200 + 1]
    ]
    for name, share in (("median", 0.5), ("99th percentile", 0.99)):
        yield Row(
            f"one user's top 20: {name}, ms",
            float(np.quantile(times, share)),
            at_most=50 if is_course else None,
        )
    yield Row(
        "a new user's top 20: seconds",
        bench.timed(partial(model.recommend_for, model.items[:20]))[0],
    )
    yield Row(
        "all users' top 20, API: seconds",
        bench.timed(model.recommend)[0],
        at_most=60 if is_course else None,
    )
    words = [
        "-m",
        "rapidsrec",
        "recommend",
        folder,
        "--out",
        bench.scratch / "lists.csv",
        "--quiet",
    ]
    yield Row(
        "all users' top 20, command with loading: seconds",
        bench.command(*words, "--device", bench.backend.name)[0],
    )


def _of_common_items(data: Dataset, test: Edges) -> Edges:
    """Where a set keeps only common items, one that is rare in training must be in the test."""
    degrees = to_host(data.graph.interactions.T.degrees)
    return test.where(degrees[data.items.vocabulary.nodes(test.ends)] >= COMMON)


def _common_rows(title: str, found: dict[str, float]) -> Results:
    for name, key in ("Recall", "recall"), ("NDCG", "ndcg"):
        yield Row(f"{title}: {name}@{K} of items with {COMMON} or more users", found[key])


def _ours(bench: Bench, name: str, sources: Sources, test: Edges, *floors: float | None) -> Results:
    """`floors` are those of Recall@20 and NDCG@20."""
    seconds, fitted = bench.timed(partial(_fit, bench, sources, load_recipe("default")))
    yield Row(f"{name}, default: fit, seconds", seconds)
    held = HeldOut(fitted.dataset, test)
    seconds, _ = bench.timed(partial(model_lists, fitted, held, K, bench.context))
    yield Row(f"{name}, default: all lists, seconds", seconds)
    measured = evaluate_lists(fitted, test, [K], bench.context)
    yield Row(f"{name}, default: Recall@20", measured["model"]["recall"], floors[0])
    yield Row(f"{name}, default: NDCG@20", measured["model"]["ndcg"], floors[1])
    common = HeldOut(fitted.dataset, _of_common_items(fitted.dataset, test))
    found = common.by_user(model_lists(fitted, common, K, bench.context), K)
    yield from _common_rows(f"{name}, default", {k: float(v.mean()) for k, v in found.items()})
    for baseline in ("item_knn", "popularity"):
        yield Row(f"{name}, {baseline}: Recall@20", measured[baseline]["recall"])
        yield Row(f"{name}, {baseline}: NDCG@20", measured[baseline]["ndcg"])


def gowalla(bench: Bench) -> Results:
    if not (folder := bench.data / "gowalla").is_dir():
        yield Row("Gowalla", None)
        return
    sources, test = (
        _sources(bench, folder / f"{part}.txt", format="adjacency") for part in ("train", "test")
    )
    data = build_dataset(sources, bench.backend)
    seconds, trained = bench.timed(
        partial(train_lightgcn, data.graph, GOWALLA_LIGHTGCN, replace(bench.context, seed=1))
    )
    vectors, reads = to_tensor(trained["vectors"])[0], to_scipy(data.graph.interactions)

    def top(users: np.ndarray) -> np.ndarray:
        scores = vectors[users.tolist()] @ vectors[data.graph.user_count : -1].T
        scores[tuple(map(torch.from_numpy, reads[users].nonzero()))] = -torch.inf
        return scores.topk(K).indices.cpu().numpy()

    def lists(users: np.ndarray) -> np.ndarray:
        return np.vstack([*map(top, np.array_split(users, 30))])

    found = _metrics(data, test.interactions, lists)
    yield Row("Gowalla, LightGCN alone: seconds", seconds)
    yield Row("Gowalla, LightGCN alone: Recall@20", found["recall"], 0.1824 - 0.003, 0.1824 + 0.003)
    yield Row("Gowalla, LightGCN alone: NDCG@20", found["ndcg"])
    found = _metrics(data, _of_common_items(data, test.interactions), lists)
    yield from _common_rows("Gowalla, LightGCN alone", found)
    yield from _ours(bench, "Gowalla", sources, test.interactions, 0.2, 0.165)


def citeulike(bench: Bench) -> Results:
    """implicit is tuned on a fifth of the training file, and then fitted on all of it."""
    if not (folder := bench.data / "citeulike-t").is_dir():
        yield Row("citeulike-t", None)
        return
    sources, test, best = _sources(bench, folder), true_candidates(bench, folder), 0.0
    held = hold_out(sources.interactions, "random", 0.2, seed=1)
    part, whole = (
        build_dataset(Sources(edges), bench.backend)
        for edges in (sources.interactions.where(~held), sources.interactions)
    )
    tuning = sources.interactions.where(held)
    for kind, grid in GRIDS.items() if installed("implicit") else ():
        tried = [
            dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())
        ]
        chosen = tried[
            np.argmax(
                [_metrics(part, tuning, _implicit(kind, part, **each))["recall"] for each in tried]
            )
        ]
        recall = _metrics(whole, test, _implicit(kind, whole, **chosen))["recall"]
        yield Row(f"citeulike-t, implicit {kind} {list(chosen.values())}: Recall@20", recall)
        best = max(best, recall)
    if not best:
        yield Row("citeulike-t, implicit", None)
    yield from _ours(bench, "citeulike-t", sources, test, round(1.15 * best, 4) or None, None)


def beauty(bench: Bench) -> Results:
    """Each user's next review, and the latest tenth of all reviews."""
    if not (folder := bench.data / "beauty").is_dir():
        yield Row("beauty", None)
        return
    train, test = (pandas.read_csv(folder / f"{part}.csv") for part in ("train", "test"))
    jobs: dict[str, dict[str, Any]] = {
        "next": {"interactions": train, "test": test, "predict": "next", "k": 10},
        "later": {"interactions": pandas.concat([train, test]), "split": "time", "held_out": 0.1},
    }
    for name, job in jobs.items():
        call = partial(rapidsrec.evaluate, item_features=folder / "items.csv", quiet=True, **job)
        seconds, found = bench.timed(partial(call, **bench.where))
        best, k = found["lead"]["over"], found["k"]
        floors = (0.135, 0.082) if name == "next" else (1.15 * found[best]["recall"], None)
        yield Row(f"beauty, {name}: fit and evaluate, seconds", seconds)
        groups = [g for key, g in found["by_popularity"].items() if int(key.split()[0]) >= 5]
        for method, least in ("model", floors), (best, (None, None)):
            title = f"beauty, {name}, {method}"
            yield Row(f"{title}: Recall@{k}", found[method]["recall"], least[0])
            yield Row(f"{title}: NDCG@{k}", found[method]["ndcg"], least[1])
            hits = np.average([g[method] for g in groups], weights=[g["held_out"] for g in groups])
            yield Row(f"{title}: found, of items with five or more users", float(hits))
        if new := found["by_history"].get("0"):
            title = f"beauty, {name}, new users: Recall@{k}"
            yield Row(f"{title}, recent popularity", new["recent_popularity"])
            yield Row(f"{title}, model", new["model"], new["recent_popularity"])
