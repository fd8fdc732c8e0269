"""Saved models. `models/v1` is from the release that introduced format 1: never remake it."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import rapidsrec
from rapidsrec.backend import to_host
from rapidsrec.data.graph import Pairs
from rapidsrec.progress import Stages
from rapidsrec.serving import store

KEPT = Path(__file__).with_name("models")
EXPECTED = json.loads((KEPT / "v1.json").read_text())


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copytree(KEPT / "v1", tmp_path / "model"))


def test_format_1_still_gives_its_scores_and_lists():
    model = rapidsrec.load(KEPT / "v1")
    np.testing.assert_allclose(
        model.score(EXPECTED["users"], EXPECTED["items"]), EXPECTED["scores"], atol=1e-4
    )
    assert model.recommend(EXPECTED["users"][:3], 3).item.tolist() == EXPECTED["listed"]


def test_a_model_gives_the_same_columns_on_either_device(cpu, cuda):
    found = []
    for backend in (cpu, cuda):
        fitted = store.read_model(KEPT / "v1", backend)
        pairs = Pairs(*(backend.xp.asarray(nodes, np.int32) for nodes in ([0, 0, 3], [2, 5, 1])))
        found.append(
            [to_host(c) for c in fitted.features.matrix(pairs, Stages(backend)).columns.values()]
        )
    np.testing.assert_allclose(*found, atol=1e-4, rtol=1e-3)


def test_nothing_in_a_model_is_pickled(copy):
    (path,) = copy.glob("*.npz")
    arrays = np.load(path, allow_pickle=False)
    names = zipfile.ZipFile(path).namelist()
    assert len(names) > 20 and not any(
        bytes(arrays[name])[:1] == b"\x80" for name in names if not name.endswith(".npy")
    )
    assert all(arrays[name].dtype.kind in "fi" for name in names if name.endswith(".npy"))


def edit(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new, 1))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: edit(folder / "model.json", b'"version": 1', b'"version": 2'), "too new"),
        (lambda folder: edit(folder / "model.json", b'"hops": 9', b'"hops": 8'), "damaged"),
        (lambda folder: edit(folder / "model.json", b"}", b""), "damaged"),
        (lambda folder: edit(next(folder.glob("*.npz")), b"\0\0\0", b"\0\1\0"), "damaged"),
        (lambda folder: next(folder.glob("*.npz")).unlink(), "damaged"),
        (lambda folder: (folder / "model.json").unlink(), "not a saved model"),
    ],
)
def test_a_spoilt_model_says_so(copy, spoil, message):
    spoil(copy)
    with pytest.raises(rapidsrec.RapidsrecError, match=message):
        rapidsrec.load(copy, device="cpu")


def test_saving_replaces_a_model_whole_and_nothing_else(copy, monkeypatch):
    model = rapidsrec.load(copy, device="cpu")
    larger = model.extended({"user": ["someone"], "item": model.items[:1]})
    (copy / "notes.txt").write_text("mine")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(store, "_checksum", lambda manifest: 1 / 0)
        larger.save(copy)
    assert rapidsrec.load(copy, device="cpu").users == model.users
    larger.save(copy)
    assert rapidsrec.load(copy, device="cpu").users == [*model.users, "someone"]
    assert sorted(path.suffix for path in copy.iterdir()) == [".json", ".npz", ".txt"]
    (copy / "model.json").write_text("{}")
    with pytest.raises(rapidsrec.RapidsrecError, match="would be replaced"):
        larger.save(copy)
