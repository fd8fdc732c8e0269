"""Accuracy where attributes decide: items that nobody has yet, and a graph of one type of node."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas
import scipy.sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

import rapidsrec
from bench.harness import Bench, installed
from bench.results import Results, Row

K = 20
SEEDS = range(1, 6)
TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def _recall(lists: pandas.DataFrame, held: pandas.DataFrame) -> float:
    hits = held.merge(lists, how="left", indicator=True)["_merge"] == "both"
    return float(hits.groupby(held["user_id"].to_numpy()).mean().mean())


def _cosine_lists(
    train: pandas.DataFrame, texts: pandas.Series, users: np.ndarray, new: pandas.Index
) -> pandas.DataFrame:
    """By the cosine of TF-IDF, between an item and the sum of the user's items."""
    vectors, own = TfidfVectorizer().fit_transform(texts), train[train["user_id"].isin(users)]
    ends = pandas.Index(users).get_indexer(own["user_id"]), texts.index.get_indexer(own["item_id"])
    histories = scipy.sparse.csr_matrix((np.ones(len(own)), ends), (len(users), len(texts)))
    cosines = normalize(histories @ vectors) @ vectors[texts.index.get_indexer(new)].T
    best = np.argpartition(-cosines.toarray(), K, axis=1)[:, :K]
    return pandas.DataFrame({"user_id": users.repeat(K), "item_id": new[best.ravel()]})


def new_item_recalls(
    log: pandas.DataFrame, items: pandas.DataFrame, seed: int, **options: Any
) -> dict[str, float]:
    """A tenth of the items lose all their events. Known users' lists hold only those items."""
    about = items.set_index("item_id").fillna("")
    new = about.sample(frac=0.1, random_state=seed).index
    train, held = log[~log["item_id"].isin(new)], log[log["item_id"].isin(new)]
    held = held[held["user_id"].isin(train["user_id"])][["user_id", "item_id"]]
    users = np.array(held["user_id"].unique())
    model = rapidsrec.fit(train, item_features=items, quiet=True, **options)
    lists = model.recommend(users, K, allow=list(new))[["user", "item"]]
    texts = {name: about[name] for name in about} | {"all columns": about.agg(" ".join, axis=1)}
    return {"ours": _recall(lists.set_axis(held.columns, axis=1), held)} | {
        f"cosine, {name}": _recall(_cosine_lists(train, each, users, new), held)
        for name, each in texts.items()
    }


def _beauty(folder: Path) -> tuple[pandas.DataFrame, pandas.DataFrame]:
    """All its events, and its items."""
    log = pandas.concat(pandas.read_csv(folder / f"{part}.csv") for part in ("train", "test"))
    return log, pandas.read_csv(folder / "items.csv")


def new_items(bench: Bench) -> Results:
    if not (folder := bench.data / "beauty").is_dir():
        yield Row("beauty, new items", None)
        return
    recalls = new_item_recalls(*_beauty(folder), 0, **bench.where)
    ours = recalls.pop("ours")
    yield from (Row(f"beauty, new items, {name}: Recall@{K}", r) for name, r in recalls.items())
    yield Row(f"beauty, new items, ours: Recall@{K}", ours, round(1.1 * max(recalls.values()), 4))


def text_model(bench: Bench) -> Results:
    """As `new_items`, with the titles also embedded. The model is fetched from the hub."""
    if not (installed("sentence_transformers") and (folder := bench.data / "beauty").is_dir()):
        yield Row("text model", None)
        return
    log, items = _beauty(folder)
    measure = partial(new_item_recalls, log, items, 0, text_model=TEXT_MODEL, **bench.where)
    seconds, recalls = bench.timed(measure)
    yield Row("beauty, new items, with a text model: embed, fit and list, seconds", seconds)
    yield Row(f"beauty, new items, with a text model: Recall@{K}", recalls["ours"])


def reciprocal_rank(true: np.ndarray, false: np.ndarray) -> float:
    """In percent. `false` has a row for each true score, or one for all. A tie counts as half."""
    above, level = (
        (compare(false, true[:, None])).sum(axis=1) for compare in (np.greater, np.equal)
    )
    return 100 * float(np.mean(1 / (1 + above + level / 2)))


def citeseer(bench: Bench) -> Results:
    if not (folder := bench.data / "citeseer").is_dir():
        yield Row("citeseer", None)
        return
    names = ("test_pos", "test_neg", "test_hard_neg")
    pairs, found = [np.loadtxt(folder / f"{name}.txt", dtype=int) for name in names], []
    files: dict[str, Any] = {
        "edges": folder / "train_pos.txt",
        "node_features": folder / "features.npy",
    }
    for seed in SEEDS:
        fit = partial(rapidsrec.fit, **files, seed=seed, quiet=True, **bench.where)
        seconds, model = bench.timed(fit)
        true, false, hard = (model.score(each[:, 0], each[:, 1]) for each in pairs)
        ranks = (reciprocal_rank(true, each) for each in (false[None], hard.reshape(len(true), -1)))
        found.append((seconds, *ranks))
    means, spreads = np.mean(found, axis=0), np.std(found, axis=0, ddof=1)
    yield Row("citeseer: fit, seconds", float(means[0]))
    for at, title, target in (1, "MRR", 66), (2, "MRR on hard negatives", 26):
        yield Row(f"citeseer: {title}, mean of {len(SEEDS)} seeds", float(means[at]), target)
        yield Row(f"citeseer: {title}, standard deviation", float(spreads[at]))
