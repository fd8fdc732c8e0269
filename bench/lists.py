"""Both qualities of list beside implicit's tuned ALS, through each one's Python API."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas
import scipy.sparse
from threadpoolctl import threadpool_limits

import rapidsrec
from bench.harness import Bench, installed, to_scipy
from bench.ranking import K, true_candidates
from bench.results import Results, Row
from rapidsrec.api.keywords import Quality
from rapidsrec.data.dataset import Dataset, build_dataset
from rapidsrec.data.sources import Edges, Sources
from rapidsrec.evaluation.holdout import HeldOut, Lists, cut_test
from rapidsrec.io.course import CONTENT
from rapidsrec.io.layout import Layout
from rapidsrec.io.logs import read_interactions
from rapidsrec.io.typed_table import to_arrow

# Regularisation and alpha, tried with the first of FACTORS. The best is then tried with the others.
PENALTIES = ((10, 10), (50, 10), (50, 40), (150, 40), (150, 120), (500, 120), (500, 400))
FACTORS = (128, 256)
TUNING_USERS, QUERIES = 3000, 200
# For each quality: the least rate, and the most time for one query, over those of ALS.
TARGETS: dict[Quality, tuple[float, float]] = {"quick": (2, 1), "full": (0.3, 10)}
MILLION, UNTUNED = "a million items", (128, 50, 40)
# Less training, at the same widths: it changes a list's quality, but not its cost.
SHORTENED = {
    "validation.share": 0.06,
    "features.contexts.walks": 1,
    "features.lightgcn.variants.steps": 4,
    "features.lightgcn.variants.min_epochs": 0,
    "features.propagation.budget": 10,
    "stacker.trees": 10,
    "stacker.network_steps": 0,
    "ranking.lists": 8000,
}

type Medians = dict[tuple[str, str, str], float]


class Als:
    def __init__(self, data: Dataset, factors: int, regularization: float, alpha: float) -> None:
        from implicit.als import AlternatingLeastSquares

        self.rows = scipy.sparse.csr_matrix(to_scipy(data.graph.interactions)[:-1, :-1])
        self.model = AlternatingLeastSquares(
            factors, regularization, alpha=alpha, iterations=8, random_state=0
        )
        self.model.fit(self.rows, show_progress=False)

    def for_users(self, users: Any) -> np.ndarray:
        return self.model.recommend(users, self.rows[users], K)[0]

    def for_history_of(self, user: int) -> np.ndarray:
        return self.model.recommend(0, self.rows[user], K, recalculate_user=True)[0]

    def recall(self, data: Dataset, test: Edges) -> float:
        held = HeldOut(data, test)
        known = np.flatnonzero(held.nodes < len(data.users))
        found = Lists(known.repeat(K), self.for_users(held.nodes[known]).ravel())
        return float(held.by_user(found, K)["recall"].mean())


def _tuned(bench: Bench, whole: Dataset, rows: Edges) -> tuple[tuple[int, int, int], Als]:
    rest, test = cut_test(Sources(rows), "random", 0.2, seed=1)
    part = build_dataset(rest, bench.backend)
    test = test.where(part.users.vocabulary.nodes(test.starts) < TUNING_USERS)
    found = {(FACTORS[0], *each): 0.0 for each in PENALTIES}
    found = {each: Als(part, *each).recall(part, test) for each in found}
    _, *best = max(found, key=found.__getitem__)
    for factors in FACTORS[1:]:
        found[factors, best[0], best[1]] = Als(part, factors, *best).recall(part, test)
    chosen = max(found, key=found.__getitem__)
    return chosen, Als(whole, *chosen)


def _sets(bench: Bench) -> Iterator[tuple[str, dict[str, Any], Edges, Edges]]:
    """Each one's name, the keywords of `fit`, and its training and test rows."""

    def read(path: Any, **layout: Any) -> Edges:
        return read_interactions(path, "rows", Layout(**layout), bench.context)

    for name in ("course", "citeulike-t"):
        if (folder := bench.data / name).is_dir():
            train = read(folder / "bipartite_train_ann.txt")
            yield name, {"interactions": folder}, train, true_candidates(bench, folder)
    if (folder := bench.data / "gowalla").is_dir():
        train, test = (
            read(folder / f"{part}.txt", format="adjacency") for part in ("train", "test")
        )
        yield "gowalla", {"interactions": folder / "train.txt", "format": "adjacency"}, train, test
    if (folder := bench.data / "beauty").is_dir():
        given = {"interactions": folder / "train.csv", "item_features": folder / "items.csv"}
        yield (
            "beauty",
            given | {"predict": "next"},
            read(given["interactions"]),
            read(folder / "test.csv"),
        )
    if (bench.data / "course").is_dir():
        folder = bench.generated("million", users=40_000, items=1_000_000, reads=5_000_000)
        (folder / CONTENT).unlink()  # `course` has none in use
        train = read(folder / "bipartite_train_ann.txt")
        test = true_candidates(bench, folder)
        yield MILLION, {"interactions": folder, "settings": SHORTENED}, train, test


def _recall(data: Dataset, test: Edges, lists: pandas.DataFrame) -> float:
    held = HeldOut(data, test)
    places = held.users.nodes(to_arrow(lists["user"]))
    order = np.argsort(places, kind="stable")[: int((places < len(held.users)).sum())]
    items = data.items.vocabulary.nodes(to_arrow(lists["item"]))
    return float(held.by_user(Lists(places[order], items[order]), K)["recall"].mean())


def _milliseconds(
    bench: Bench, call: Callable[[Any], object], queries: Iterable[Any]
) -> np.ndarray:
    """The median, and the 99th percentile."""
    return 1000 * np.quantile([bench.timed(partial(call, q))[0] for q in queries], [0.5, 0.99])


def _start_up(bench: Bench, als: Als, user: object) -> float:
    """From a new process to the first quick list, over importing implicit and loading its model."""
    als.model.save(path := bench.scratch / "als.npz")
    theirs = f"from implicit.cpu.als import AlternatingLeastSquares as A; A.load({str(path)!r})"
    load = f"rapidsrec.load({str(bench.scratch / 'model')!r}, quality='quick')"
    ours = f"import rapidsrec; print({load}.recommend({user!r}))"
    seconds = [[bench.command("-c", script)[0] for script in (ours, theirs)] for _ in range(5)]
    return float(np.divide(*np.median(seconds, axis=0)))


def _compare(
    bench: Bench, medians: Medians, name: str, given: dict[str, Any], train: Edges, test: Edges
) -> Results:
    saved: dict[str, Any] = {"model": bench.scratch / "model", "cache": False, "quiet": True}
    seconds, model = bench.timed(partial(rapidsrec.fit, **given | saved | bench.where))
    yield Row(f"{name}: fit, seconds", seconds)
    data, ids = model._fitted.dataset, np.array(model.items, dtype=object)
    active = np.flatnonzero(to_scipy(data.graph.interactions).sum(axis=1))
    nodes = active[:: len(active) // QUERIES + 1].tolist()
    with threadpool_limits(1, "blas"):  # as implicit asks: it has its own threads
        if name == MILLION:  # where tuning it, and listing for all, would take many minutes
            settings, als = UNTUNED, Als(data, *UNTUNED)
            test = test.where(data.users.vocabulary.nodes(test.starts) < TUNING_USERS)
        else:
            settings, als = _tuned(bench, data, train)
        listed = np.arange(TUNING_USERS if name == MILLION else len(data.users))
        rate = len(listed) / bench.timed(partial(als.for_users, listed))[0]
        theirs = [_milliseconds(bench, call, nodes) for call in (als.for_users, als.for_history_of)]
        recall = als.recall(data, test)
    yield Row(f"{name}, ALS {settings}: Recall@{K}", recall)
    yield Row(f"{name}, ALS: users a second", rate)
    users, histories = data.users.ids_as_given(nodes), [[*ids[als.rows[n].indices]] for n in nodes]
    for quality, (least, most) in TARGETS.items():
        title, recommend = f"{name}, {quality}", partial(model.recommend, k=K, quality=quality)
        recommend(users[0])
        taken, found = bench.timed(recommend)
        floor = round(recall, 4) if quality == "quick" else None
        yield Row(f"{title}: Recall@{K}", _recall(data, test, found), floor)
        yield Row(f"{title}: users a second", len(data.users) / taken)
        yield Row(f"{title}: users a second, over ALS's", len(data.users) / taken / rate, least)
        visit = partial(model.recommend_for, k=K, quality=quality)
        ours = _milliseconds(bench, recommend, users), _milliseconds(bench, visit, histories)
        for kind, own, peer in zip(("one user", "one history"), ours, theirs, strict=True):
            yield Row(f"{title}, {kind}: median, ms", float(own[0]))
            yield Row(f"{title}, {kind}: 99th percentile, ms", float(own[1]))
            yield Row(f"{title}, {kind}: median over ALS's", float(own[0] / peer[0]), at_most=most)
            medians[name, quality, kind] = float(own[0])
            if name == MILLION and (small := medians.get(("course", quality, kind))):
                yield Row(f"{title}, {kind}: median over course's", own[0] / small, at_most=3)
    yield Row(f"{name}, quick: start-up over ALS's", _start_up(bench, als, users[0]), at_most=1.5)


def lists(bench: Bench) -> Results:
    medians: Medians = {}
    for each in _sets(bench) if installed("implicit") else ():
        yield from _compare(bench, medians, *each)
    if not medians:
        yield Row("lists", None)
