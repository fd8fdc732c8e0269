"""A user's own tables: variations that must not matter, and faults that must be named."""

import bz2
import gzip
import lzma
import zipfile

import numpy as np
import pandas
import pyarrow as pa
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import HeteroData

from rapidsrec import RapidsrecError
from rapidsrec.data.dataset import build_dataset
from rapidsrec.io import text
from rapidsrec.io.columns import USER
from rapidsrec.io.edge_lists import read_edges
from rapidsrec.io.id_lists import read_ids
from rapidsrec.io.layout import Dialect, Layout
from rapidsrec.io.sources import Inputs, read_sources
from tests.graphs import context_on, dense

CLEAN = "ann,007\nbo,7\nann,x1\nann,007\n"
EDGES = {("ann", "007"), ("bo", "7"), ("ann", "x1")}


@pytest.fixture
def load(cpu, tmp_path):
    def as_source(name, value):
        if not isinstance(value, str | bytes):
            return value
        (tmp_path / name).write_bytes(value.encode() if isinstance(value, str) else value)
        return tmp_path / name

    def load(
        interactions,
        item_links=None,
        user_links=None,
        item_features=None,
        name="reads.csv",
        **layout,
    ):
        given = {
            name: interactions,
            "links.csv": item_links,
            "friends.csv": user_links,
            "features.csv": item_features,
        }
        first, *sides = map(as_source, given, given.values())
        named = dict(zip(("item_links", "user_links", "item_features"), sides, strict=True))
        sources = read_sources(
            Inputs(first, **named), context_on(cpu, quiet=False), Layout(**layout)
        )
        return build_dataset(sources, cpu)

    return load


def edges(data, matrix=None, rows=None):
    starts, ends = (rows or data.users).ids.to_pylist(), data.items.ids.to_pylist()
    return {(starts[a], ends[b]) for a, b in np.argwhere(dense(matrix or data.graph.interactions))}


@pytest.mark.parametrize(
    ("content", "layout"),
    [
        *((CLEAN.replace(",", mark), {}) for mark in (",", "\t", ";", "|", " ", ", ", "  ")),
        *((CLEAN.replace("\n", end), {}) for end in ("\r\n", "\r", ",\n", "\n,\n", ",5,note\n")),
        ("\ufeffUser ID,Item ID\n" + CLEAN, {}),
        ("Reads of 2026\n\nuser,item\n" + CLEAN, {}),
        ("Reads of 2026,,\nuser,item,stars\n" + CLEAN, {}),
        ("# exported\n" + CLEAN, {}),
        ("who,what,stars\n" + CLEAN.replace("\n", ",4\n"), {}),
        ("who,what\n" + CLEAN, {"header": True}),
        ("movie,who\n007,ann\n7,bo\nx1,ann\n", {"header": True}),
        (",user_id,thing\n0,ann,007\n1,bo,7\n2,ann,x1\n", {"header": True}),
        (
            "n,What,Who\n0,007,ann\n1,7,bo\n2,x1,ann\n",
            {"user_column": "who", "item_column": "What"},
        ),
        ("0,007,ann\n1,7,bo\n2,x1,ann\n", {"user_column": 3, "item_column": "2"}),
        ('user,item,review\n"ann","007","fine,\n\nreally ""fine"""\nbo,7,\nann,x1,12" wide\n', {}),
        ("ann,007,a|b\nbo,7,a|b|c\nann,x1,c|d\n", {}),
        ("ann,007,a;b\nbo,7,a;b\nann,x1,c;d\n", {}),
        (CLEAN.replace(",", ";").replace("\n", ";1,5\n"), {}),
        (sorted(EDGES), {}),
        ("ann 007 x1\nbo 7\n", {"format": "adjacency"}),
    ],
)
def test_variations_read_as_the_clean_file(load, content, layout):
    assert edges(load(content, **layout)) == EDGES


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst", "zip", "parquet", "parquet.gz"])
def test_compressed_and_parquet_files(load, tmp_path, suffix):
    table = (
        pandas.DataFrame(sorted(EDGES), columns=["a", "b"]).astype({"a": "category"}).to_parquet()
    )
    with zipfile.ZipFile(tmp_path / "archive", "w") as archive:
        archive.writestr("reads.csv", CLEAN)
    packed = {
        name: kind.compress(CLEAN.encode())
        for name, kind in (("gz", gzip), ("bz2", bz2), ("xz", lzma))
    }
    packed |= {
        "zst": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
        "zip": (tmp_path / "archive").read_bytes(),
    }
    packed |= {"parquet": table, "parquet.gz": gzip.compress(table)}
    assert edges(load(packed[suffix], name=f"reads.{suffix}")) == EDGES
    with pytest.raises(RapidsrecError, match=rf"reads\.{suffix}"):
        load(packed[suffix][:-9], name=f"reads.{suffix}")


@pytest.mark.parametrize(
    ("content", "layout", "message"),
    [
        ("user,item\n", {}, "the file is empty"),
        ("a,b\nc\nd,e\n", {}, "line 2: expected 2 fields"),
        ("user,item\n,c\n", {}, "every row has no user id"),
        ("user,item\na,b\nc,d,e\n", {}, "line 3: expected 2 fields"),
        ("1 2 3\n4 5\n", {}, "line 2: .* need --format adjacency"),
        ('a,b\n"c,d\ne,f\n', {}, "line 2: a quote is never closed"),
        ("id,when,user\n1,2,3\n", {}, "cannot tell which column holds the item"),
        ("user,item\na,b\n", {"item_column": "itme"}, "did you mean 'item'"),
        ("a,b,1\nc,d,x\n", {"weight_column": 3}, "line 2: weight 'x' is not a number"),
        (
            "a,b,2026-01-02\nc,d,01/02/2026\n",
            {"time_column": 3},
            "line 2: time '01/02/2026' could be read two ways",
        ),
        (
            pandas.DataFrame({"u": [1, 2], "i": [3, 4.5]}),
            {},
            "interactions, row 2: item id '4.5' is not a whole number",
        ),
        ([1, 2], {}, "expected a path"),
    ],
)
def test_faults_name_their_place(load, content, layout, message):
    with pytest.raises(RapidsrecError, match=message):
        load(content, **layout)


def test_what_was_assumed_is_said(load, caplog):
    load("title\nuser;item\n" + CLEAN.replace(",", ";"))
    said = caplog.text
    assert (
        "up to line 2 as a title or header; fields separated by semicolons; user is 'user'" in said
    )
    load(CLEAN)
    assert "no header; fields separated by commas; user is column 1" in caplog.text


def test_chunks_change_neither_rows_nor_line_numbers(load, monkeypatch):
    monkeypatch.setattr(text, "HEAD_CHARACTERS", 30)
    monkeypatch.setattr(text, "CHUNK_CHARACTERS", 40)
    rows = "".join(f'u{n},i{n},"a\nb"\n' if n % 9 == 8 else f"u{n},i{n},c\n" for n in range(90))
    assert edges(load(rows)) == {(f"u{n}", f"i{n}") for n in range(90)}
    with pytest.raises(RapidsrecError, match="line 101: expected 2"):
        load(rows + "x\n")
    with pytest.raises(RapidsrecError, match="line 101: the row is over the limit"):
        load(rows + "x" * 200)


IDS = st.text(st.characters(categories=["L", "N", "P", "S"]) | st.just(" "), min_size=1, max_size=6)


@given(st.lists(st.tuples(*[IDS.map(lambda id: f"<{id}>")] * 2), min_size=1, max_size=8))
def test_any_text_comes_back(cpu, tmp_path_factory, pairs):
    path = tmp_path_factory.mktemp("ids") / "reads.csv"
    pandas.DataFrame(pairs, columns=["user", "item"]).to_csv(path, index=False)
    assert edges(build_dataset(read_sources(Inputs(path), context_on(cpu)), cpu)) == set(pairs)


def test_weights_add_and_times_keep_the_latest(load):
    rows = "user,item,n,at\na,x,1,1970-01-02\na,x,2,1970-01-03 00:00:01\nb,y,0,1970-01-01\n"
    data = load(rows, weight_column="n", time_column="at")
    assert edges(data) == {("a", "x")} and data.users.ids.to_pylist() == ["a", "b"]
    assert data.graph.total_weights.tolist() == [3] and data.graph.latest_times.tolist() == [
        172_801
    ]


def test_objects_in_memory_give_one_graph(load):
    matrix, links, features = np.array([[1, 0, 1], [0, 1, 1]]), np.array([[0], [2]]), np.eye(3) + 1
    graph = HeteroData()
    graph["paper"].x, graph["author"].num_nodes = torch.tensor(features), 2
    graph["paper", "rev_reads", "author"].edge_index = torch.tensor(np.argwhere(matrix.T).T)
    graph["author", "reads", "paper"].edge_index = torch.tensor(np.argwhere(matrix).T)
    graph["paper", "cites", "paper"].edge_index = torch.tensor(links)
    frame, table = pandas.DataFrame(np.argwhere(matrix)), pandas.DataFrame(links.T)
    for data in (
        load(graph),
        load(frame, table, item_features=features),
        load(
            pa.table(frame.astype(float)),
            table,
            item_features=pandas.DataFrame(features, pandas.Index([0, 1, 2], name="key")),
            feature_kind=dict.fromkeys("012", "vector"),
        ),
        load(
            scipy.sparse.csr_array(matrix),
            scipy.sparse.coo_array(([1], tuple(links))),
            item_features=torch.tensor(features),
        ),
    ):
        assert edges(data) == {(0, 0), (0, 2), (1, 1), (1, 2)}
        assert edges(data, data.relations["item_links"].edges, data.items) == {(0, 2)}
        np.testing.assert_array_equal(data.graph.content[:-1], features)


@pytest.mark.parametrize(
    ("features", "names"),
    [
        ("x1,1,2\n007,3,4\nnew,5,6\n", ["column 2", "column 3"]),
        ("item,0,1\nx1,1,2\n007,3,4\nnew,5,6\nnew,5,6\n", "01"),
        ("a;id;b\n1;x1;2\n3;007;4\n5;new;6\n", "ab"),
        (pandas.DataFrame({"id": ["x1", "007", "new"], "vector": [[1, 2], [3, 4], [5, 6]]}), ""),
    ],
)
def test_features_keyed_by_id(load, features, names):
    data = load(CLEAN, item_features=features, feature_kind=dict.fromkeys(names, "vector"))
    rows = dict(zip(data.items.ids.to_pylist(), data.graph.content.tolist(), strict=False))
    assert rows == {"7": [0, 0], "x1": [1, 2], "007": [3, 4], "new": [5, 6]}


@pytest.mark.parametrize("suffix", ["npy", "pt"])
def test_a_saved_matrix_follows_whole_number_ids(load, tmp_path, suffix):
    path, matrix = tmp_path / f"features.{suffix}", np.arange(11.0)[:, None]
    np.save(path, matrix) if suffix == "npy" else torch.save(torch.tensor(matrix), path)
    data = load("a,10\nb,2\n", item_features=path)
    assert data.graph.content[:-1, 0].tolist() == list(map(int, data.items.ids.to_pylist()))


@pytest.mark.parametrize(
    ("side", "message"),
    [
        ({"item_features": np.ones((9, 2))}, "'x1' is not a row number"),
        ({"item_features": "x1,1\n7,2\nx1,3\n"}, "line 3: item id 'x1' is given twice"),
        (
            {"item_features": "item,size\nx1,1\n7,big\n", "feature_kind": {"size": "number"}},
            "line 3: size 'big' is not a number",
        ),
        ({"feature_kind": {"size": "number"}}, "there is no table of features"),
        ({"item_features": "X1,1\n"}, "1 of its 1 item ids are unknown"),
        ({"item_links": "p,q\n"}, "links.csv: 2 of its 2"),
    ],
)
def test_side_information_that_does_not_fit(load, side, message):
    with pytest.raises(RapidsrecError, match=message):
        load(CLEAN, **side)


@pytest.mark.parametrize(
    "content",
    [
        "Ann Lee\nBo\n",
        "user\nAnn Lee\n\nBo\n",
        "User ID\r\nAnn Lee\r\nBo",
        "n,user\n1,Ann Lee\n2,Bo\n",
    ],
)
def test_a_list_of_ids(cpu, tmp_path, content):
    (tmp_path / "users").write_text(content)
    assert read_ids(tmp_path / "users", "users", USER, Dialect(), context_on(cpu)).to_pylist() == [
        "Ann Lee",
        "Bo",
    ]


@pytest.mark.parametrize(
    "ids",
    [
        ["0", "10", "999999999999999999", "9223372036854775807"],
        ["7", "007", "00", "0"],
        ["1", "9223372036854775808", "18446744073709551617", "100000000000000000000"],
    ],
)
def test_ids_of_digits_come_back_exactly_as_written(backend, tmp_path, ids):
    (path := tmp_path / "edges.txt").write_text("".join(f"{each} 5\n" for each in ids))
    edges = read_edges(path, context_on(backend), directed=True)
    assert edges.ids.to_pylist() == sorted([*ids, "5"]) and edges.graph.nnz == len(ids)
