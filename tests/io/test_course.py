"""The course folder: variations that must not matter, and faults that must be named."""

import pickle

import numpy as np
import pytest

from rapidsrec.competition.predict import read_job
from rapidsrec.errors import InputError
from rapidsrec.io import course
from rapidsrec.io.course import as_ids, find_files
from rapidsrec.recipes.recipe import load_recipe
from tests.graphs import context_on, dense

CLEAN = "0 5\n1 3\n10 4\n1 3\n"


def read(cpu, folder, train, **others):
    files = {"TRAIN": train, "CANDIDATES": "0 3\n"} | others
    for name, content in files.items():
        (folder / getattr(course, name)).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
    return read_job(find_files(folder), load_recipe("fast"), context_on(cpu))[0]


@pytest.mark.parametrize(
    "text",
    [
        *(CLEAN.replace(" ", mark) for mark in ("\t", ",", ";", "|", ", ", "   ", " \t")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", " \n", "\n\n", "\n  \n ")),
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        "author paper\n" + CLEAN,
        "Reads exported in 2026\n\nAuthor,Paper\n" + CLEAN.replace(" ", ",") + ",\n",
        "# 4 rows, 2 columns\n" + CLEAN,
        "0,5,,\n,,,\n1,3,,\n10,4,,\n1,3,,\n",
        '"0","5"\n"1","3"\n"10","4"\n"1","3"\n',
        "0.0 5.0\n1.0 3.0\n1.0e+01 4.0\n1 3\n",
        "paper_id,author_id\n5,0\n3,1\n4,10\n3,1\n",
        ",Papers,Author ID,note\n0,5,0,seen\n1,3,1,\n2,4,10,\n3,3,1,twice\n",
        "1 3\n10 4\n1 3\n0 5\n",
    ],
)
def test_variations_read_as_the_clean_file(cpu, tmp_path, text):
    found = read(cpu, tmp_path, text)
    # Sparse user ids are closed up and dense item ids kept. Each side ends with a padding node.
    assert found.graph.interactions.shape == (4, 7)
    assert sorted(np.column_stack([found.events.users, found.events.items]).tolist()) == [
        [0, 5],
        [1, 3],
        [1, 3],
        [2, 4],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        (" \n\n", "the file is empty"),
        ("author paper\n", "line 1: user id 'author' is not a number"),
        ("0 1\n\n2\n", "line 3: expected 2 fields"),
        ("0 1\n2 3 4\n", "line 2: expected 2 fields"),
        ("x 1\n2 3\n", "line 1: user id 'x' is not a number"),
        ("user,item\n#N/A,1\n2,3\n", "line 2: user id '#N/A' is not a number"),
        ("0 1\nfoo bar\n", "line 2: user id 'foo' is not a number"),
        ("0,1\n,3\n4,5\n", "line 2: user id '' is not a number"),
        ("0 1\n2 nan\n", "line 2: item id 'nan' is not a number"),
        ("0 1\n2 -3\n", "line 2: item id '-3' is negative"),
        ("0 1\n2 3.5\n", "line 2: item id '3.5' is not a whole number"),
        ("0 1\n2 1.000\n", "line 2: item id '1.000' is ambiguous"),
        ("0 1\n100000000 3\n", "line 2: user id '100000000' is too large"),
        ("0 1\n2 " + "9" * 30, "line 2: item id '9+' is too large"),
        ('0 1\n"2 3\n4 5\n', "line 2: a quote is never closed"),
        (b"0 1\n\xff\xfe 2\n", "line 2: this is not utf-8"),
    ],
)
def test_faults_name_file_line_and_cause(cpu, tmp_path, text, message):
    with pytest.raises(InputError, match=rf"{course.TRAIN}\W+{message}"):
        read(cpu, tmp_path, text)


def test_links_lose_repeats_and_self_loops(cpu, tmp_path):
    graph = read(
        cpu, tmp_path, CLEAN, COAUTHORS="0 1\n1 0\n1 1\n", CITATIONS="3 5\n3 5\n4 4\n"
    ).graph
    assert np.argwhere(dense(graph.relations["user_links"].edges) == 1).tolist() == [[0, 1], [1, 0]]
    assert np.argwhere(dense(graph.relations["item_links"].edges) == 1).tolist() == [[3, 5]]


def test_memory_follows_the_ids_in_use(cpu, tmp_path):
    assert read(cpu, tmp_path, "0 3\n99999999 99999999\n").graph.interactions.shape == (3, 3)


def test_candidates_add_no_nodes(cpu, tmp_path):
    found = read(cpu, tmp_path, CLEAN, CANDIDATES="7 2\n500 900\n10 5\n")
    ids = as_ids(np.array([[7, 500, 10], [2, 900, 5]]))
    assert np.column_stack(found.nodes(*ids)).tolist() == [[3, 2], [3, 6], [2, 5]]


def test_file_names_may_have_any_case(cpu, tmp_path):
    (tmp_path / course.CITATIONS.upper()).write_text("3 4\n")
    assert read(cpu, tmp_path, CLEAN).graph.relations["item_links"].edges.nnz == 1


@pytest.mark.parametrize("height", [6, 8])
def test_content_rows_follow_item_ids(cpu, tmp_path, height):
    content = pickle.dumps(np.arange(height)[:, None])
    assert read(cpu, tmp_path, CLEAN, CONTENT=content).graph.content.tolist() == [
        [row] for row in [*range(height), 0]
    ]


@pytest.mark.parametrize("height", [0, 5, 100])
def test_content_of_the_wrong_height_is_refused(cpu, tmp_path, height):
    with pytest.raises(InputError, match=f"feature.pkl: the matrix has {height} rows"):
        read(cpu, tmp_path, CLEAN, CONTENT=pickle.dumps(np.zeros((height, 2))))
