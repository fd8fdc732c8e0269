import numpy as np
import pytest
from pyarrow import parquet

import rapidsrec
from rapidsrec.cli import main
from rapidsrec.io.edge_lists import read_edges
from rapidsrec.io.layout import Dialect
from tests.graphs import context_on, dense


def read(cpu, tmp_path, text, header=None, **options):
    options["dialect"] = Dialect(header)
    (tmp_path / "edges").write_text(text)
    parsed = read_edges(tmp_path / "edges", context_on(cpu), **options)
    ids, matrix = parsed.ids.to_pylist(), dense(parsed.graph)
    return {(ids[a], ids[b]): matrix[a, b] for a, b in np.argwhere(matrix)}


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("007 7\n7 007\n7 7\n", {}, {("007", "7"): 1, ("7", "007"): 1}),
        ("a b\nb c\n", {"directed": True}, {("a", "b"): 1, ("b", "c"): 1}),
        ("#a b\nb c\n", {"directed": True}, {("#a", "b"): 1, ("b", "c"): 1}),
        ("# two nodes\n#\na b\n", {"directed": True}, {("a", "b"): 1}),
        ("My graph\nTarget;Source\nb;a\n", {"directed": True}, {("a", "b"): 1}),
        ("a b\nuser item\n", {"directed": True}, {("a", "b"): 1, ("user", "item"): 1}),
        ("left right\n1 2\n", {"directed": True}, {("1", "2"): 1}),
        ("x y\n1 2\n", {"directed": True, "header": False}, {("x", "y"): 1, ("1", "2"): 1}),
        ("x y\na b\n", {"directed": True, "header": True}, {("a", "b"): 1}),
        ('"Li, W.",Zoë K\n', {"directed": True}, {("Li, W.", "Zoë K"): 1}),
        (
            "a b 1\na b 1\nb c 4\nc d 0\n",
            {"directed": True, "weighted": True},
            {("a", "b"): 0.5, ("b", "c"): 1},
        ),
    ],
)
def test_edge_lists(cpu, tmp_path, text, options, expected):
    assert read(cpu, tmp_path, text, **options) == expected


@pytest.mark.parametrize("suffix", ["txt", "npz", "parquet"])
def test_written_vectors_read_back(tmp_path, suffix):
    groups = [[f"{name}{number}" for number in range(8)] for name in ("é", "0")]
    edges = [f"{a} {b}\n" for group in groups for a in group for b in group if a < b]
    (tmp_path / "edges").write_text("".join(edges) + "é0 00\nalone alone\n")
    out = tmp_path / f"vectors.{suffix}"
    ids, vectors = rapidsrec.embed(tmp_path / "edges", out, dim=10, q=2.0, device="cpu")
    if suffix == "txt":
        loaded = pytest.importorskip("gensim.models").KeyedVectors.load_word2vec_format(out)
        stored = loaded.index_to_key, loaded.vectors
    elif suffix == "npz":
        stored = np.load(out)["ids"].tolist(), np.load(out)["vectors"]
    else:
        stored = tuple(parquet.read_table(out).to_pydict().values())
    assert stored[0] == ids == sorted([*groups[0], *groups[1], "alone"])
    np.testing.assert_array_equal(stored[1], vectors)
    of = dict(zip(ids, vectors, strict=True))
    assert of["é1"] @ of["é2"] > of["é1"] @ of["02"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", [], "empty"),
        ("a a\n", [], "nothing to walk"),
        ("a b\n", ["--weighted"], "line 1: expected 3 fields (source, target, weight), found 2"),
        ("a b 2\nb c -1\n", ["--weighted"], "line 2: weight '-1' is negative"),
        ("a b,c\n", [], "cannot hold the id 'a b'"),
        ("a b\n", ["--out", "edges.txt"], "would replace the input"),
        ("a b\n", ["--out", "v.bin"], "must be a file ending in"),
        ("a b\n", ["-p", "0"], "p must be from"),
        ("a b\n", ["--window", "999"], "window must be from 1 to 128"),
    ],
)
def test_refusals(tmp_path, monkeypatch, capsys, text, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "edges.txt").write_text(text)
    assert main(["embed", "edges.txt", "--out", "v.txt", "--device", "cpu", *options]) == 1
    assert message in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]
