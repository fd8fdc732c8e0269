"""Skip-gram against gensim on the same walks."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from threadpoolctl import threadpool_limits

from bench.harness import Bench, Row, installed
from rapidsrec.backend import Array, to_host
from rapidsrec.data.edges import read_edges
from rapidsrec.metrics import auc
from rapidsrec.models.skipgram import SkipGramSettings, train_skipgram
from rapidsrec.ops.arrays import is_member
from rapidsrec.ops.csr import pair_keys
from rapidsrec.ops.walks import random_walks
from rapidsrec_kernels.cpu.launch import THREADS

DEEPWALK_PUBLISHED = {"micro": 41.5, "macro": 27.7}


def _gensim(
    bench: Bench, walks: np.ndarray, nodes: int, settings: SkipGramSettings
) -> tuple[float, np.ndarray]:
    """Its fastest mode, `corpus_file`. Writing the file and counting words are not timed."""
    from gensim.models import Word2Vec

    corpus = bench.scratch / "walks.txt"
    with corpus.open("w") as file:
        file.writelines(" ".join(map(str, walk[walk >= 0].tolist())) + "\n" for walk in walks)
    model = Word2Vec(
        vector_size=settings.dim,
        window=settings.window,
        sg=1,
        negative=5,
        sample=0,
        min_count=0,
        workers=THREADS,
    )
    model.build_vocab(corpus_file=str(corpus))
    with threadpool_limits(1):
        seconds, _ = bench.timed(
            lambda: model.train(
                corpus_file=str(corpus),
                total_words=model.corpus_total_words,
                epochs=settings.epochs,
            )
        )
    return seconds, model.wv[[str(node) for node in range(nodes)]]


def _both(
    bench: Bench, walks: Array, nodes: int, settings: SkipGramSettings
) -> dict[str, tuple[float, np.ndarray]]:
    """Millions of tokens a second, and the vectors, by trainer."""
    train_skipgram(walks[:64], nodes, replace(settings, epochs=1), seed=1)
    seconds, table = bench.timed(lambda: train_skipgram(walks, nodes, settings, seed=1))
    results = {"ours": (seconds, to_host(table[0])[:, : settings.dim])}
    if installed("gensim"):
        results["gensim"] = _gensim(bench, to_host(walks), nodes, settings)
    tokens = int((walks >= 0).sum()) * settings.epochs / 1e6
    return {name: (tokens / seconds, vectors) for name, (seconds, vectors) in results.items()}


def skipgram(bench: Bench) -> Iterator[Row]:
    """The first walk block of `classic`, judged on held-out edges that are not repeats."""
    graph, pairs = bench.validation.graph, bench.validation.pairs
    new = ~is_member(pair_keys(pairs.users, pairs.items, graph.item_count), graph.read_keys)
    users, items, labels = (
        to_host(array[new]) for array in (pairs.users, pairs.items, bench.validation.labels)
    )
    walks = random_walks(graph.union(), 10, 40, seed=1)
    rates, areas = {}, {}
    for name, (rate, vectors) in _both(bench, walks, graph.node_count, SkipGramSettings()).items():
        unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        rates[name] = rate
        areas[name] = auc(labels, (unit[users] * unit[items + graph.user_count]).sum(axis=1)) or 0
        yield Row(
            f"skip-gram, {name}: M tokens/s", rate, bench.on_gpu(200) if name == "ours" else None
        )
        yield Row(f"skip-gram, {name}: held-out link AUC by cosine", areas[name])
    if "gensim" not in rates:
        yield Row("skip-gram, gensim", None)
        return
    yield Row("skip-gram: speed-up", rates["ours"] / rates["gensim"], at_least=10)
    yield Row("skip-gram: AUC less gensim's", areas["ours"] - areas["gensim"], at_least=-0.003)


def _classify(vectors: np.ndarray, groups: np.ndarray) -> dict[str, float]:
    """DeepWalk's protocol: train on half the nodes, and predict as many labels as a node has."""
    scores: dict[str, list[float]] = {"micro": [], "macro": []}
    for seed in range(10):
        seen, held = np.array_split(np.random.default_rng(seed).permutation(len(groups)), 2)
        model = OneVsRestClassifier(LogisticRegression(max_iter=500)).fit(
            vectors[seen], groups[seen]
        )
        places = np.argsort(np.argsort(-model.predict_proba(vectors[held]), axis=1), axis=1)
        predicted = places < groups[held].sum(axis=1, keepdims=True)
        for average, found in scores.items():
            found.append(100 * f1_score(groups[held], predicted, average=average, zero_division=0))
    return {average: float(np.mean(found)) for average, found in scores.items()}


def blogcatalog(bench: Bench) -> Iterator[Row]:
    folder = bench.data / "blogcatalog"
    if not folder.is_dir():
        yield Row("BlogCatalog", None)
        return
    edges = read_edges(folder / "edges.txt", bench.backend, print)
    members = np.loadtxt(folder / "groups.txt", dtype=int)
    groups = np.zeros(members.max(axis=0) + 1, dtype=bool)
    groups[members[:, 0], members[:, 1]] = True
    groups = groups[np.array(edges.ids.to_pylist(), dtype=int)][:, groups.any(axis=0)]
    walks = random_walks(edges.graph, 80, 40, seed=1)
    found = {}
    for name, (rate, vectors) in _both(
        bench, walks, len(groups), SkipGramSettings(epochs=1)
    ).items():
        yield Row(f"BlogCatalog, {name}: M tokens/s", rate)
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):  # of rare groups
            found[name] = _classify(vectors, groups)
    for average, published in DEEPWALK_PUBLISHED.items():
        theirs = found.get("gensim", {}).get(average)
        floor = None if theirs is None else round(theirs - 1, 2)
        yield Row(f"BlogCatalog, ours: {average}-F1", found["ours"][average], floor)
        yield Row(f"BlogCatalog, gensim: {average}-F1", theirs)
        yield Row(f"BlogCatalog, DeepWalk as published: {average}-F1", published)
