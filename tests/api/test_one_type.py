"""Graphs with one type of node."""

import numpy as np
import pandas
import pytest
import scipy.sparse
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import rapidsrec
from rapidsrec.cli import main
from rapidsrec.data.dataset import build_dataset
from rapidsrec.io.sources import Inputs, read_sources
from rapidsrec.recipes.tables import ValidationSettings
from rapidsrec.training.folds import split_by_pair
from tests.graphs import context_on, dense

BRIEF = {"validation.positives": 900, "validation.fewest_negatives": 0, "ranking.trees": 40}
OPTIONS = {"recipe": "fast", "settings": BRIEF, "device": "cpu"}


def clubs(nodes, count, size=20):
    """Distinct edges, each within a club. Node n is in the club n % (nodes // size)."""
    rng, step = np.random.default_rng(0), nodes // size
    starts = rng.integers(nodes, size=count)
    ends = (starts + step * rng.integers(1, size, count)) % nodes
    edges = rng.permutation(np.unique(np.sort([starts, ends], axis=0).T, axis=0))
    return pandas.DataFrame(edges, columns=["source", "target"])


@pytest.fixture(scope="module")
def edges():
    return clubs(300, 1200)


@pytest.fixture(scope="module")
def model(edges, tmp_path_factory):
    features = {"node": range(310), "club": [f"club{n % 15}" for n in range(310)]}
    folder = tmp_path_factory.mktemp("one_type")
    rapidsrec.fit(edges=edges[100:], node_features=features, model=folder, **OPTIONS)
    return rapidsrec.load(folder)


def test_scores_are_symmetric_and_find_held_out_edges(model, edges):
    strangers = np.random.default_rng(1).integers(300, size=(100, 2))
    starts, ends = np.vstack([edges[:100], strangers]).T
    np.testing.assert_array_equal(scores := model.score(starts, ends), model.score(ends, starts))
    assert roc_auc_score(np.arange(200) < 100, scores) > 0.9
    assert (model.score(edges.target[100:], edges.source[100:]) == 1).all()
    assert model.score(7, 7) == 0 and repr(model) == "<Model fast: 310 nodes>"


def test_no_node_is_offered_itself_or_a_neighbour(model, edges):
    lists = model.recommend(k=400)
    known = np.vstack([edges[100:], edges[100:].to_numpy()[:, ::-1]])
    assert len(lists) == 310 * 309 - len(known) and (lists.user != lists.item).all()
    assert lists.merge(pandas.DataFrame(known, columns=["user", "item"])).empty


def test_a_node_with_features_alone_is_offered_its_own_club(model):
    extended = model.extended(node_features={"node": [999], "club": ["club9"]}, edges=[(998, 3)])
    for node, club in (305, 305 % 15), (999, 9), (998, 3):
        assert (extended.recommend(node, 5).item % 15 == club).mean() >= 0.8
    assert extended.score(3, 998) == 1


def test_an_explanation_adds_up_and_names_common_neighbours(model, edges):
    known = edges[100:].to_numpy()
    neighbours = [{*known[known[:, 0] == n, 1], *known[known[:, 1] == n, 0]} for n in range(300)]
    a, b = next((a, b) for a, b in edges[:100].to_numpy() if neighbours[a] & neighbours[b])
    found = model.explain(a, b)
    assert found["score"] == model.explain(b, a)["score"] == model.score(a, b)[0]
    assert sum(found["contributions"].values()) == pytest.approx(logit(found["score"]), abs=2e-3)
    assert set(found["evidence"]["common_neighbours"]["ids"]) == neighbours[a] & neighbours[b]
    assert found["evidence"]["shared_categories"]["ids"] == [f"club{a % 15}"]


@pytest.mark.parametrize("predict", [None, "later", "next"])
def test_a_held_out_edge_leaves_in_both_directions(backend, edges, predict):
    context = context_on(backend)
    table = edges.assign(ts=np.arange(len(edges)) // 3) if predict else edges
    graph = build_dataset(read_sources(Inputs(edges=table), context), backend).graph
    settings = ValidationSettings(positives=400, predict=predict or "later")
    for fold in split_by_pair(graph, settings, context.engine.sampler):
        left, held = dense(fold.graph.interactions), fold.pairs[fold.labels]
        assert (left == left.T).all() and 0 < left.sum() < graph.interactions.nnz
        assert not fold.graph.item_links.holds(held.items, held.users).any()
        assert (fold.pairs.users != fold.pairs.items).all()


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("both_ways", [False, True])
def test_noise_is_found_to_be_noise(directed, both_ways):
    noise = np.random.default_rng(0).integers(500, size=(2500, 2))
    table = pandas.DataFrame(np.vstack([noise, noise[:, ::-1]]) if both_ways else noise)
    assert (
        rapidsrec.fit(edges=table, directed=directed, **OPTIONS).metrics["validation"]["auc"] < 0.6
    )
    found = rapidsrec.evaluate(edges=table, directed=directed, k=5, **OPTIONS)
    assert found["model"]["recall"] < 0.05


def test_a_directed_graph_learns_which_way_edges_go(edges):
    """Even nodes point to odd ones."""
    table = edges[edges.source % 2 != edges.target % 2].to_numpy()
    table = np.where(table[:, :1] % 2, table[:, ::-1], table)
    matrix = scipy.sparse.coo_array((np.ones(len(table) - 50), table[50:].T), shape=(300, 300))
    model, (starts, ends) = rapidsrec.fit(edges=matrix, directed=True, **OPTIONS), table[:50].T
    assert (model.score(starts, ends) > model.score(ends, starts)).mean() > 0.75


def test_the_commands_take_edges(edges, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edges[100:].to_csv("train.csv", index=False), edges[:100].to_csv("test.csv", index=False)
    for line in (
        "fit --edges train.csv --model m --recipe fast --set validation.positives=1",
        "score m test.csv --out scores.csv",
        "evaluate m --test test.csv",
    ):
        assert main([*line.split(), "--device", "cpu"]) == 0
    assert '"held_out": 200' in (printed := capsys.readouterr().out) and "common_neigh" in printed
    assert set(pandas.read_csv("scores.csv").source) == {"model"}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "give interactions, or the edges"),
        ({"edges": [(1, 2)], "user_features": "f.csv"}, "--user-features does not apply"),
        ({"edges": [(1, 2)], "interactions": [(1, 2)]}, "--interactions does not apply"),
        ({"interactions": [(1, 2)], "node_features": "f.csv"}, "It is for --edges"),
        ({"interactions": [(1, 2)], "directed": True}, "it is for --edges"),
    ],
)
def test_inputs_of_the_other_kind_of_graph_are_refused(given, cause):
    with pytest.raises(rapidsrec.RapidsrecError, match=cause):
        rapidsrec.fit(**given)


def test_the_gpu_learns_from_edges_and_words_as_the_cpu_does(cuda):
    edges, nodes = clubs(60, 260, size=10), np.arange(60)[:, None]
    words = np.zeros((60, 400))
    words[nodes, nodes % 6 * 60 + np.random.default_rng(0).integers(60, size=(60, 30))] = 1
    options = OPTIONS | {"settings": BRIEF | {"validation.positives": 1, "ranking.candidates": 8}}
    starts, ends = np.triu_indices(20, 1)
    for device in ("cpu", "cuda"):
        where = {"device": device, "engine": "builtin"}
        model = rapidsrec.fit(edges=edges, node_features=words, **options | where)
        np.testing.assert_array_equal(found := model.score(starts, ends), model.score(ends, starts))
        assert roc_auc_score(starts % 6 == ends % 6, found) > 0.85
