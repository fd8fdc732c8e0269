"""The automatic cut when the false candidates are not uniform."""

import shutil
from pathlib import Path

import numpy as np
import scipy.sparse

import rapidsrec
from bench.harness import Bench
from bench.results import Results, Row
from rapidsrec.competition import SCORES, SUBMISSION
from rapidsrec.competition.submission import read_flags
from rapidsrec.io.course import CANDIDATES, TRAIN

# The least F1 on `citeulike-t`, and how far the estimates may be from the truth.
F1_TARGETS = {"popular": 0.88, "near": 0.755}
SHARE_ERROR, F1_ERROR = 0.08, 0.05


def _keys(pairs: np.ndarray) -> np.ndarray:
    return pairs[:, 0].astype(np.int64) << 32 | pairs[:, 1]


def is_among(pairs: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.isin(_keys(pairs), _keys(others))


def _matrix(train: np.ndarray) -> scipy.sparse.csr_array:
    return (scipy.sparse.csr_array((np.ones(len(train)), train.T)) > 0).astype(np.float32)


def with_false_pairs(kind: str, train: np.ndarray, true: np.ndarray, seed: int = 0) -> np.ndarray:
    """The true pairs, then as many false ones of the same users.

    Their items are drawn by popularity or, if "near", by three steps of a walk from the user.
    If "mixed", half are near, and the rest are any user with any item.
    """
    rng, edges = np.random.default_rng(seed), _matrix(train)
    users = rng.choice(true[np.isin(true[:, 0], train[:, 0]), 0], 5 * len(true))
    items = rng.choice(edges.indices, len(users))
    if kind != "popular":
        items = users
        for step in (edges, edges.T.tocsr(), edges):
            items = step.indices[step.indptr[items] + rng.integers(np.diff(step.indptr)[items])]
    false = np.column_stack([users, items])
    if kind == "mixed":
        false[::2] = rng.integers(edges.shape, size=false[::2].shape)
    false = false[np.sort(np.unique(_keys(false), return_index=True)[1])]
    return np.r_[true, false[~is_among(false, np.r_[train, true])][: len(true)]]


def shortlist(train: np.ndarray, length: int = 10) -> np.ndarray:
    """Each user's best new items by item-kNN."""
    edges, lists = _matrix(train), []
    unit = edges @ scipy.sparse.diags_array(np.maximum(edges.sum(axis=0), 1) ** -0.5)
    active = np.unique(train[:, 0])
    for users in np.array_split(active, len(active) // 256 + 1):
        scores = (unit[users] @ unit.T @ edges).toarray() * (edges[users].toarray() == 0)
        best = np.argpartition(-scores, length, axis=1)[:, :length]
        lists.append(np.column_stack([np.repeat(users, length), best.ravel()]))
    return np.concatenate(lists)


def _one_file(bench: Bench, folder: Path, title: str, recipe: str, labels: np.ndarray) -> Results:
    out, floor = bench.scratch / "harder-out", F1_TARGETS.get(title.split()[-1])
    title = f"{title}, {recipe}"
    try:
        metrics = rapidsrec.run(folder, out, recipe=recipe, quiet=True, **bench.where)
    except rapidsrec.RapidsrecError:
        if (out / SUBMISSION).exists() or not (out / SCORES).exists():
            raise
        yield Row(f"{title}: asks for --share", 1, at_most=None if "shortlist" in title else 0)
        return
    marked, estimates = read_flags(out / SUBMISSION, "prediction"), metrics["estimates"]
    f1 = 2 * (marked & labels).sum() / (marked.sum() + labels.sum())
    yield Row(f"{title}: F1", f1, floor if title.startswith("citeulike-t") else None)
    share_error = estimates["new_pairs"]["share"] - labels.mean()
    yield Row(f"{title}: error of the share", share_error, -SHARE_ERROR, SHARE_ERROR)
    f1_error = estimates["all_pairs"]["f1"] - f1
    yield Row(f"{title}: error of the expected F1", f1_error, -F1_ERROR, F1_ERROR)


def candidates(bench: Bench) -> Results:
    source = bench.data / "citeulike-t" if (bench.data / "citeulike-t").is_dir() else bench.subject
    if not bench.labels(source).is_file():
        yield Row(f"{source.name}: labels", None)
        return
    folder = Path(shutil.copytree(source, bench.scratch / "harder", copy_function=shutil.copyfile))
    train, given = (np.loadtxt(source / name, np.int64) for name in (TRAIN, CANDIDATES))
    true = np.unique(given[read_flags(bench.labels(source), "label")], axis=0)
    true = true[~is_among(true, train)]
    files = {kind: with_false_pairs(kind, train, true) for kind in (*F1_TARGETS, "mixed")}
    for kind, pairs in (files | {"shortlist": shortlist(train)}).items():
        np.savetxt(folder / CANDIDATES, pairs, "%d")
        for recipe in ("fast", "default"):
            yield from _one_file(
                bench, folder, f"{source.name}, {kind}", recipe, is_among(pairs, true)
            )
