"""Ratings and event types are used only where there is no doubt, and never stop a fit."""

import numpy as np
import pytest

from rapidsrec import RapidsrecError
from rapidsrec.data.dataset import build_dataset
from rapidsrec.io.layout import Layout
from rapidsrec.io.sources import Inputs, read_sources
from tests.graphs import context_on


@pytest.fixture
def dislikes(cpu, tmp_path):
    def read(header, cells, items=lambda row: row, **layout):
        """The rows that are disliked, or None if the column is not used."""
        rows = (
            f"{n};{items(n)}{f';{cell}' * (cell != '_')}" for n, cell in enumerate(cells.split())
        )
        (path := tmp_path / "log.csv").write_text("\n".join([f"user;item;{header}", *rows]))
        sources = read_sources(Inputs(path), context_on(cpu), Layout(**layout))
        found = build_dataset(sources, cpu).graph.dislikes
        return None if found is None else found.users.tolist()

    return read


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("Rating", "1 2 3 4 5", [0, 1]),
        ("stars", "4 5 4 5", []),
        ("rating:float", "0,5 2,5 3 5", [0, 1]),
        ("rating", "1 5 6 10", [0, 1]),
        ("rating", "0 0 0 0 1", [0, 1, 2, 3]),
        ("rating", "-1 1 1", [0]),
        ("rating", "5 _ N/A 1", [3]),
        ("Book-Rating", "0 0 0 0 2 8 10", [4]),
        ("Event Type", "view Thumbs_Down buy DISLIKE _", [1, 3]),
        ("rating", "1 1 1 1 1 2 9", None),
        ("rating", "3 40 700", None),
        ("rating", "1 1 1", None),
        ("rating", "PG R PG-13", None),
        ("score", "1 5 5", None),
        ("action", "view view", None),
        ("event", " ".join(f"e{n}" for n in range(20)), None),
        ("rating;stars", "1;5 5;1", None),
    ],
)
def test_what_is_taken_unasked(dislikes, header, cells, expected):
    assert dislikes(header, cells) == expected


def test_an_items_average_is_not_a_users_rating(dislikes):
    assert dislikes("rating", "1.2 4.7 1.2 4.7", lambda row: row % 2) is None


def test_a_named_column_is_used_or_refused(dislikes):
    assert dislikes("percent", "10 49 80 100", rating_column="percent") == [0, 1]
    assert dislikes("rating", "1 5", rating_column=False) is None
    with pytest.raises(RapidsrecError, match="line 3: rating 'good' is not a number"):
        dislikes("mark", "1 good", rating_column=3)


def test_the_last_verdict_on_a_pair_stands(backend):
    log = {"user": [1] * 7, "item": list("aabbccd"), "rating": [5, 1, 1, 5, 1, np.nan, np.nan]}
    graph = build_dataset(read_sources(Inputs(log), context_on(backend)), backend).graph
    assert graph.disliked.indices.tolist() == [0, 2] and graph.events.items.tolist() == [1, 1, 3]
