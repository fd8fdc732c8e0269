"""Skip-gram against gensim and PyG's Node2Vec, on the same walks."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from threadpoolctl import threadpool_limits

from bench.harness import Bench, installed
from bench.results import Results, Row
from rapidsrec.embeddings.skipgram import SkipGramSettings, train_skipgram
from rapidsrec.io.edge_lists import read_edges
from rapidsrec.ops.autograd import to_tensor
from rapidsrec.ops.backend import Array, to_host
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.metrics import auc
from rapidsrec.ops.walks import random_walks, walk_starts
from rapidsrec.training.folds import Fold
from rapidsrec_kernels.cpu.launch import THREADS

DEEPWALK_PUBLISHED = {"micro": 41.5, "macro": 27.7}
# A slow peer is timed on about this many tokens, and its rate taken for the whole.
PEER_TOKENS = 600_000
PYG_BATCH = {"cpu": 128, "cuda": 4096}

Trained = tuple[float, np.ndarray]  # seconds and vectors


def _gensim(bench: Bench, walks: Array, nodes: int, settings: SkipGramSettings) -> Trained:
    """Its fastest mode, `corpus_file`. Writing the file and counting words are not timed."""
    from gensim.models import Word2Vec

    corpus = bench.scratch / "walks.txt"
    with corpus.open("w") as file:
        file.writelines(
            " ".join(map(str, walk[walk >= 0].tolist())) + "\n" for walk in to_host(walks)
        )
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
    vectors = np.zeros((nodes, settings.dim), dtype=np.float32)
    vectors[list(map(int, model.wv.index_to_key))] = model.wv.vectors
    return seconds, vectors


def _pyg(bench: Bench, walks: Array, nodes: int, settings: SkipGramSettings) -> Trained:
    """Its loss, with sparse gradients and its default of one negative, on its kind of window."""
    from torch_geometric.nn import Node2Vec

    model = Node2Vec.__new__(Node2Vec)  # its constructor insists on a library for walks
    torch.nn.Module.__init__(model)
    model.embedding = torch.nn.Embedding(nodes, settings.dim, sparse=True).to(bench.backend.name)
    model.embedding_dim, model.EPS = settings.dim, 1e-15
    with torch.no_grad():
        model.embedding.weight /= settings.dim
    optimizer = torch.optim.SparseAdam(list(model.parameters()), lr=0.01)
    batches = to_tensor(walks[walks[:, -1] >= 0]).long().split(PYG_BATCH[bench.backend.name])

    def train() -> None:
        for batch in batches * settings.epochs:
            positive = batch.unfold(1, settings.window, 1).flatten(0, 1)
            negative = torch.randint_like(positive, nodes)
            negative[:, 0] = positive[:, 0]
            model.loss(positive, negative).backward()
            optimizer.step()
            optimizer.zero_grad()

    return bench.timed(train)[0], model.embedding.weight.detach().cpu().numpy()


def _ours(bench: Bench, walks: Array, nodes: int, settings: SkipGramSettings) -> Trained:
    train_skipgram(walks[:64], nodes, settings, seed=1)
    seconds, table = bench.timed(lambda: train_skipgram(walks, nodes, settings, seed=1))
    return seconds, to_host(table[0])[:, : settings.dim]


def _trainers(*names: str) -> dict[str, Callable[..., Trained]]:
    """Those that are installed."""
    known = {
        "ours": (_ours, "rapidsrec"),
        "gensim": (_gensim, "gensim"),
        "PyG": (_pyg, "torch_geometric"),
    }
    return {name: known[name][0] for name in names if installed(known[name][1])}


def _walks(graph: Csr, per_node: int) -> Array:
    return random_walks(graph, walk_starts(graph.backend, graph.shape[0], per_node, 1), 40, 1)


def _link_areas(
    bench: Bench, title: str, split: Fold, settings: SkipGramSettings, *names: str
) -> Results:
    """By cosine, on held-out edges that are not repeats."""
    graph, walks, areas = split.graph, _walks(split.graph.union(), 10), {}
    new = ~graph.interactions.holds(split.pairs.users, split.pairs.items)
    users, items, labels = (
        to_host(array[new]) for array in (split.pairs.users, split.pairs.items, split.labels)
    )
    for name, train in _trainers(*names).items():
        vectors = train(bench, walks, graph.node_count, settings)[1]
        unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        areas[name] = auc(labels, (unit[users] * unit[items + graph.user_count]).sum(axis=1)) or 0
        yield Row(f"{title}, {name}: held-out link AUC", areas[name])
    yield Row(
        f"{title}: AUC less gensim's",
        areas["ours"] - areas["gensim"] if "gensim" in areas else None,
        at_least=-0.003,
    )


def skipgram(bench: Bench) -> Results:
    graph = bench.validation.graph
    walks, nodes = _walks(graph.union(), 10 if bench.backend.on_gpu else 2), graph.node_count
    for dim in (128, 256):
        settings, tokens = SkipGramSettings(dim=dim, epochs=1), int((walks >= 0).sum())
        # A token meets 11 contexts on average, each in three products with six targets.
        cost = 4 * dim * 2 * (11 + 6) * tokens, 2 * dim * 3 * 6 * 11 * tokens
        train = partial(train_skipgram, walks, nodes, settings, 1)
        yield (
            ours := bench.measure(f"skip-gram, {dim} dimensions", train, tokens, "tokens", *cost)
        )
        yield Row(f"{ours.name}: tokens/s", ours.rate, bench.on_gpu(2e8 if dim == 128 else None))
        rates: dict[str, float | None] = {"gensim": None, "PyG": None}
        for name, peer in _trainers(*rates).items():
            share = 10 if name == "PyG" and bench.backend.on_gpu else 0.25 if name == "PyG" else 1
            part = walks[: int(PEER_TOKENS * share * (4 if bench.full else 1)) // walks.shape[1]]
            rates[name] = int((part >= 0).sum()) / peer(bench, part, nodes, settings)[0]
        scaled = {f"{name}, timed on a part": rate for name, rate in rates.items()}
        yield from bench.against(ours, scaled, bench.on_cpu(14) or 10)
    small = bench.read(bench.generated("small", users=300, items=1500, reads=12_000))
    yield from _link_areas(
        bench,
        "skip-gram on 1,800 nodes",
        bench.split(small),
        SkipGramSettings(epochs=1),
        "ours",
        "gensim",
        "PyG",
    )


def quality(bench: Bench) -> Results:
    """The first walk block of `classic`, in full."""
    yield from _link_areas(
        bench, "skip-gram", bench.validation, SkipGramSettings(), "ours", "gensim"
    )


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


def blogcatalog(bench: Bench) -> Results:
    folder = bench.data / "blogcatalog"
    if not folder.is_dir():
        yield Row("BlogCatalog", None)
        return
    edges = read_edges(folder / "edges.txt", bench.context)
    members = np.loadtxt(folder / "groups.txt", dtype=int)
    groups = np.zeros(members.max(axis=0) + 1, dtype=bool)
    groups[members[:, 0], members[:, 1]] = True
    groups = groups[np.array(edges.ids.to_pylist(), dtype=int)][:, groups.any(axis=0)]
    walks, found = _walks(edges.graph, 80), {}
    for name, train in _trainers("ours", "gensim").items():
        seconds, vectors = train(bench, walks, len(groups), SkipGramSettings(epochs=1))
        yield Row(f"BlogCatalog, {name}: tokens/s", walks.size / seconds)
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):  # of rare groups
            found[name] = _classify(vectors, groups)
    for average, published in DEEPWALK_PUBLISHED.items():
        theirs = found.get("gensim", {}).get(average)
        floor = None if theirs is None else round(theirs - 1, 2)
        yield Row(f"BlogCatalog, ours: {average}-F1", found["ours"][average], floor)
        yield Row(f"BlogCatalog, gensim: {average}-F1", theirs)
        yield Row(f"BlogCatalog, DeepWalk as published: {average}-F1", published)
