"""What every feature family must do. A new family is found and tested here by itself."""

import re
from dataclasses import replace
from importlib import import_module
from unittest import mock

import numpy as np
import pandas
import pytest
import tomli_w

import rapidsrec
from rapidsrec.data.events import Events
from rapidsrec.data.graph import Pairs, Relation
from rapidsrec.features.common.family import family, family_names
from rapidsrec.features.common.matrix import Features
from rapidsrec.ops.backend import to_host
from rapidsrec.runtime.bundle import on_device
from tests.graphs import Toy, context_on, csr

FEW_STEPS = {"dim": 8, "steps": 2, "min_epochs": 0}
FEW_WALKS = {"dim": 8, "walks": 1, "length": 4, "epochs": 1}
SMALL = {
    "bpr": FEW_STEPS,
    "encoder": FEW_STEPS,
    "lightgcn": {"variants": [FEW_STEPS]},
    "contexts": FEW_WALKS,
    "walks": {"blocks": [FEW_WALKS]},
}
RANK_COLUMN = re.compile(r"rank|percentile|_z$|\.z_|agree")
USERS, ITEMS = 12, 30


@pytest.fixture(params=family_names())
def name(request):
    return request.param


def events_of(toy):
    """Each edge twice, with times, weights, ratings and types."""
    users, items = np.tile(np.nonzero(toy.R), 2)
    rng = np.random.default_rng(0)
    times, weights = np.sort(rng.random(len(users))), rng.integers(1, 5, len(users))
    values = {"times": times, "weights": weights, "ratings": weights, "types": weights % 2}
    return {"users": users, "items": items} | values


def graph_of(toy, events, name):
    """With all that a family can read. Only `nodes` needs one type of node."""
    rng, upload, backend = np.random.default_rng(0), toy.backend.xp.asarray, toy.backend
    disliked = np.nonzero((rng.random(toy.R.shape) < 0.2) & (toy.R == 0))
    return replace(
        toy.graph_of(**events),
        kind="directed" if name == "nodes" else "bipartite",
        dislikes=Events(*(upload(each, np.int32) for each in disliked)),
        type_count=2,
        user_content=upload(rng.normal(size=(len(toy.R), 3)), np.float32),
        item_terms={0: csr(backend, rng.random((ITEMS, 300)) < 0.05)},
    )


def toy_on(backend, name):
    toy = Toy(backend, ITEMS if name == "nodes" else USERS, ITEMS)
    toy.graph, toy.pairs = graph_of(toy, events_of(toy), name), replace(toy.pairs, comparable=False)
    return toy


def features_of(name, graph, trained=None):
    config = family(name).Config(**SMALL.get(name, {}))
    if trained is None:
        models, context = family(name).models(config), context_on(graph.backend)
        with mock.patch.object(import_module("rapidsrec_kernels.cpu.launch"), "THREADS", 1):
            trained = [model.train(graph, model.settings, context) for model in models]
    return Features({name: config}, {name: trained}, graph)


def columns(features, pairs):
    found = features.matrix(pairs, context_on(features.graph.backend)).columns
    return {label: to_host(column) for label, column in found.items()}


def assert_same(found, expected, tolerance=0.0):
    assert list(found) == list(expected) and any(np.ptp(column) for column in found.values())
    for label, column in expected.items():
        np.testing.assert_allclose(found[label], column, tolerance, tolerance, err_msg=label)


def test_a_pair_has_the_same_columns_alone_as_in_a_batch(name, cpu):
    toy = toy_on(cpu, name)
    features = features_of(name, toy.graph)
    together = columns(features, toy.pairs)
    alone = [columns(features, toy.pairs[row : row + 1]) for row in range(len(toy.pairs))]
    assert_same({k: np.concatenate([each[k] for each in alone]) for k in together}, together, 1e-6)
    ranked = columns(features, replace(toy.pairs, comparable=True))
    for label, column in ranked.items():
        assert RANK_COLUMN.search(label) or np.array_equal(column, together[label]), label


def test_either_device_gives_the_same_columns(name, cpu, cuda):
    on_cpu, on_cuda = toy_on(cpu, name), toy_on(cuda, name)
    features = features_of(name, on_cpu.graph)
    trained = [on_device(dict(model), cuda) for model in features.trained[name]]
    found = columns(features_of(name, on_cuda.graph, trained), on_cuda.pairs)
    assert_same(found, columns(features, on_cpu.pairs), 1e-3)


def test_columns_are_the_same_after_saving(name, cpu, tmp_path):
    toy = toy_on(cpu, name)
    recipe = {"validation": {"positives": 1}, "stacker": {"trees": 2}, "ranking": {"trees": 2}}
    (tmp_path / "one.toml").write_text(
        tomli_w.dumps(recipe | {"features": {name: SMALL.get(name, {})}})
    )
    events, rng = events_of(toy), np.random.default_rng(0)
    tags = {"id": range(ITEMS), "tags": [f"a{n % 3}|b{n % 4}" for n in range(ITEMS)]}
    inputs = {
        "interactions": events,
        "user_links": {"coauthors": pandas.DataFrame(np.argwhere(toy.S))},
        "item_features": tags if name == "terms" else toy.content,
        "user_features": rng.normal(size=(USERS, 3)),
    }
    fitted = rapidsrec.fit(
        **{"edges": events, "node_features": tags} if name == "nodes" else inputs,
        item_links={"cites": pandas.DataFrame(np.argwhere(toy.C))},
        user_column="users",
        item_column="items",
        event_column="types",
        time_column="times",
        weight_column="weights",
        recipe=tmp_path / "one.toml",
        model=tmp_path / "model",
        device="cpu",
    )
    loaded = rapidsrec.load(tmp_path / "model", device="cpu")
    pairs = Pairs(*np.divmod(np.arange(8 * ITEMS, dtype=np.int32), ITEMS))
    assert_same(*(columns(each._fitted.features, pairs) for each in (loaded, fitted)))


def test_a_held_out_edge_leaves_no_trace(name, cpu):
    """Not through its repeats, times or weights, nor through what the whole graph has cached."""
    toy = toy_on(cpu, name)
    columns(features_of(name, toy.graph), toy.pairs)
    edges, events = toy.graph.interactions, events_of(toy)
    is_held = np.arange(edges.nnz) % 7 == 3
    pairs = Pairs(edges.rows[is_held], edges.indices[is_held])
    never_seen = graph_of(toy, {k: v[~np.tile(is_held, 2)] for k, v in events.items()}, name)
    found = columns(features_of(name, toy.graph.with_edges(~is_held)), pairs)
    assert_same(found, columns(features_of(name, never_seen), pairs))


@pytest.mark.parametrize("entity", ["user", "item"])
def test_any_relation_counts_whatever_its_name(name, cpu, entity):
    """With a copy of a relation beside it, each of that relation's columns gets a twin."""
    toy = toy_on(cpu, name)
    old, relation = next(iter(toy.graph.relations_of(entity).items()))
    features = features_of(name, toy.graph)
    twinned = replace(toy.graph, relations={**toy.relations, "twin": relation})
    before = columns(features, toy.pairs)
    after = columns(features_of(name, twinned, features.trained[name]), toy.pairs)
    named = [label for label in before if f"{old}:" in label]
    assert set(after) == {*before, *(label.replace(f"{old}:", "twin:") for label in named)}
    for label in named:
        np.testing.assert_array_equal(after[label.replace(f"{old}:", "twin:")], after[label])


@pytest.mark.parametrize("count", [0, 3])
def test_any_number_of_relations_trains_and_gives_finite_columns(name, cpu, count):
    toy, relations = toy_on(cpu, name), {}
    for seed in range(count):
        other = Toy(cpu, *toy.R.shape, seed)
        relations[f"u{seed}"] = Relation("user", csr(cpu, other.S).undirected())
        relations[f"i{seed}"] = Relation("item", csr(cpu, other.C))
    found = columns(features_of(name, replace(toy.graph, relations=relations)), toy.pairs)
    assert all(np.isfinite(c).all() and c.shape == (len(toy.pairs),) for c in found.values())
    assert found or (name, count) == ("propagation", 0)
