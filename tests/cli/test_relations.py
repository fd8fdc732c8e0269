"""Several named relations, from the command line to cold start."""

import json
from pathlib import Path

import pytest

from rapidsrec.cli import main
from rapidsrec.io import course


@pytest.fixture
def fit_words(generated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = (generated / course.CITATIONS).read_text().splitlines(keepends=True)
    for name, part in {"a.txt": lines[::2], "day=1.txt": lines[1::2]}.items():
        Path(name).write_text("".join(part))
    options = "--model m --recipe fast --set validation.positives=1 --device cpu"
    return ["fit", "--interactions", str(generated / course.TRAIN), *options.split()]


def test_each_named_file_is_a_relation(fit_words, capsys):
    assert main([*fit_words, "--item-links", "cites=a.txt", "--item-links", "like=day=1.txt"]) == 0
    relations = json.loads(Path("m/model.json").read_text())["relations"]
    assert [each["name"] for each in relations] == ["cites", "like"]
    explain = ["explain", "m", "1", "2", "--new-item-links"]
    assert main([*explain, "like=a.txt"]) == 0 and main([*explain, "day=1.txt"]) == 1
    assert "called 'item_links' among its items; it has cites, like" in capsys.readouterr().err


def test_a_second_file_with_no_name_is_not_dropped(fit_words, capsys):
    with pytest.raises(SystemExit):
        main([*fit_words, "--item-links", "a.txt", "--item-links", "day=1.txt"])
    assert "give each file a name" in capsys.readouterr().err
