"""A folder with the files that the docs' examples name."""

import shutil

import numpy as np
import pandas
import pytest

import rapidsrec
from rapidsrec.competition.generate import generate_course
from rapidsrec.io import course


@pytest.fixture(scope="session")
def example_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    generate_course(folder / "course", users=80, items=240, reads=2400)

    def named(name, first, second):
        names = {"user": {0: "ann", 1: "bo"}.get, "book": {}.get}
        rows = np.loadtxt(folder / "course" / name, int)
        sides = zip((first, second), rows.T, strict=True)
        return pandas.DataFrame([[names[k](n, f"{k}{n}") for n in ids] for k, ids in sides]).T

    events = named(course.TRAIN, "user", "book").set_axis(["user", "item"], axis=1)
    events["day"] = pandas.date_range("2026-01-01", periods=len(events), freq="h")
    is_true = np.loadtxt(folder / "course.labels.txt") > 0
    links = named(course.CITATIONS, "book", "book").set_axis(["source", "target"], axis=1)
    later = named(course.CANDIDATES, "user", "book")[is_true].set_axis(["user", "item"], axis=1)
    for name, table in {"events": events, "links": links, "later": later, "pairs": later}.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    quick = {"recipe": "fast", "settings": {"validation.positives": 600}, "device": "cpu"}
    rapidsrec.fit(events, item_links=links, model=folder / "model", cache=False, **quick)
    rapidsrec.run(folder / "course", folder / "out", cache=False, **quick)
    return folder


@pytest.fixture
def examples(example_files, tmp_path, monkeypatch):
    """Works in a copy of that folder."""
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "examples"))


@pytest.fixture(scope="session")
def model(example_files):
    return rapidsrec.load(example_files / "model", device="cpu")
