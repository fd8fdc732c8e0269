"""Entities, relations and the event log, as they are built and extended."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rapidsrec.data.dataset import build_dataset
from rapidsrec.data.ids import NO_IDS, Integers
from rapidsrec.errors import RapidsrecError
from rapidsrec.io.layout import Layout
from rapidsrec.io.sources import Inputs, read_sources
from rapidsrec.ops.backend import to_host
from tests.graphs import context_on, dense

VISITS = {"user": ["a", "b", "a", "a"], "item": ["x", "y", "y", "x"], "at": [1, 5, 2, 2]}


@pytest.fixture
def read(backend):
    return lambda rows, layout=None, **sides: read_sources(
        Inputs(rows, **sides), context_on(backend), layout or Layout()
    )


def log(dataset):
    users, items = (to_host(nodes) for nodes in (dataset.events.users, dataset.events.items))
    ids = dataset.users.ids.take(users).to_pylist(), dataset.items.ids.take(items).to_pylist()
    return [user + item for user, item in zip(*ids, strict=True)]


def test_every_event_is_kept_in_order_of_time_and_then_of_row(read, backend):
    assert log(build_dataset(read(VISITS), backend)) == ["ax", "by", "ay", "ax"]
    timed = build_dataset(read(VISITS, Layout(time_column="at")), backend)
    assert log(timed) == ["ax", "ay", "ax", "by"] and timed.graph.interactions.nnz == 3
    late = {"user": ["c", "b"], "item": ["x", "z"], "at": [0, 2]}
    assert log(timed.extended(read(late, Layout(time_column="at")))) == [
        *("cx", "ax", "ay", "ax", "bz", "by")
    ]
    assert log(timed.extended(read([("a", "x")])))[-2:] == ["by", "ax"]


def test_attributes_keep_their_names_and_types(read, backend):
    features = {"item": ["y", "z"], "price": [3, 4], "style": [[1, 2], [5, 6]]}
    dataset = build_dataset(read(VISITS, item_features=features), backend)
    kinds = {name: each.kind for name, each in dataset.items.attributes.items()}
    assert kinds == {"price": "number", "style": "vector"}
    assert dataset.graph.content.any(axis=1).tolist() == [False, True, True, False]
    assert dataset.graph.content[1, 2:].tolist() == pytest.approx([0.2**0.5, 0.8**0.5])


def test_relations_are_kept_apart_by_name(read, backend):
    links = {"sequel": {"a": ["x"], "b": ["y"]}, "cites": {"a": ["y", "y"], "b": ["z", "x"]}}
    dataset = build_dataset(read(VISITS, item_links=links, user_links=[("b", "a")]), backend)
    dataset = dataset.extended(read(None, item_links={"sequel": {"a": ["y"], "b": ["z"]}}))
    found = {k: np.argwhere(dense(each.edges)).tolist() for k, each in dataset.relations.items()}
    assert found == {
        "user_links": [[0, 1], [1, 0]],
        "sequel": [[0, 1], [1, 2]],
        "cites": [[1, 0], [1, 2]],
    }
    assert dense(dataset.graph.item_links).sum() == 4
    with pytest.raises(RapidsrecError, match="two relations are called 'cites'"):
        read(VISITS, item_links=links, user_links={"cites": {"a": ["a"], "b": ["b"]}})


def test_the_digest_follows_every_part(cpu):
    def digest(rows=VISITS, layout=None, **sides):
        sources = read_sources(Inputs(rows, **sides), context_on(cpu), layout or Layout())
        return build_dataset(sources, cpu).digest()

    variants = [
        digest(),
        digest(VISITS | {"user": ["a", "c", "a", "a"]}),
        digest(layout=Layout(time_column="at")),
        digest(layout=Layout(weight_column="at")),
        digest(item_links=[("x", "y")]),
        digest(item_links=[("y", "x")]),
        digest(item_links={"named": {"a": ["y"], "b": ["x"]}}),
        digest(item_features={"item": ["x"], "size": [[1]]}),
        digest(item_features={"item": ["x"], "size": [[2]]}),
    ]
    assert len(set(variants)) == len(variants) and digest() == variants[0]


INTEGERS = st.lists(st.integers(-3, 30) | st.integers(-(2**63), 2**63 - 1), max_size=12)


@given(INTEGERS, INTEGERS)
def test_integers_on_the_device_get_the_nodes_that_their_text_gets(backend, known, asked):
    vocabulary = NO_IDS.with_ids([pa.array(known, pa.int64())])
    ids = vocabulary.ids.to_pylist()
    due = [ids.index(each) if each in ids else len(ids) for each in asked]
    column = Integers(backend.xp.asarray(asked, np.int64), pa.int64())
    assert vocabulary.device_nodes(column, backend).tolist() == due
    assert vocabulary.nodes(pa.array(list(map(str, asked)), pa.string())).tolist() == due


@pytest.mark.parametrize(("users", "is_large"), [(15_000, False), (25_000, True)])
def test_the_choice_of_paths_follows_their_cost_and_then_stays(cpu, users, is_large):
    def sources(first, last):
        rows = np.arange(first * 10, last * 10)
        return read_sources(Inputs({"user": rows // 10, "item": rows % 97}), context_on(cpu))

    dataset = build_dataset(sources(0, users), cpu)
    graph, grown = dataset.graph, dataset.extended(sources(users, 50_000)).graph
    fold = graph.with_events(np.arange(len(graph.events)) % 2 == 0)
    assert graph.is_large == fold.is_large == grown.is_large == is_large
