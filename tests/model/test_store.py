"""Saved models. Those in `saved/` were written by earlier releases: never remake them."""

import json
import pickle
import shutil
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import rapidsrec
from rapidsrec.data.graph import Pairs
from rapidsrec.engines import builtin_engine
from rapidsrec.features.common.matrix import FeatureMatrix, Features
from rapidsrec.model import folder, store
from rapidsrec.model.migrations import column_in_format_2, migrated
from rapidsrec.ops.backend import to_host
from tests.graphs import context_on

KEPT = Path(__file__).with_name("saved")
EXPECTED = json.loads((KEPT / "v1.json").read_text())
FROM_FORMAT_4 = ["v4", "v4-one-type", "v5", "v6"]


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copytree(KEPT / "v1", tmp_path / "model"))


@pytest.mark.parametrize(
    "name",
    ["v1", "v1-every-family", "v1-no-side-files", "v2", "v2-named-features", "v3", *FROM_FORMAT_4],
)
def test_every_format_gives_the_scores_that_it_gave_also_when_saved_again(name, tmp_path):
    expected, kept = json.loads((KEPT / f"{name}.json").read_text()), rapidsrec.load(KEPT / name)
    kept.save(tmp_path)
    for model in (kept, rapidsrec.load(tmp_path)):
        pairs = expected["users"], expected["items"]
        np.testing.assert_allclose(model.score(*pairs), expected["scores"], atol=1e-4)
        if "extended_scores" in expected:
            new = model.extended(expected.get("new"), item_features=expected.get("new_features"))
            found = new.score(*pairs)
            np.testing.assert_allclose(found, expected["extended_scores"], atol=1e-4)


def test_format_4_keeps_what_its_lists_need():
    """Lists may improve, so only what the saved parts must give is checked."""
    model = rapidsrec.load(KEPT / "v4")
    assert "repeat" in set(model.recommend(0, 200, repeats=True).source)
    assert model._fitted.new_item_ranker and model._fitted.saved_neighbours
    for quality in ("full", "quick"):
        found = model.recommend(0, 200, where={"price": "100.."}, quality=quality)
        assert sorted(found.item) == [100, 101, 102, 103]


@pytest.mark.parametrize("name", ["v5", "v6"])
def test_later_formats_give_the_list_scores_that_they_gave(backend, name):
    expected = json.loads((KEPT / f"{name}.json").read_text())
    model = rapidsrec.load(KEPT / name, device=backend.name, engine="builtin")
    assert model._fitted.pruner
    for user, item, score in expected["list_scores"]:
        assert model.explain(user, item)["list_score"] == pytest.approx(score, abs=1e-4)
    quick = rapidsrec.load(KEPT / name, quality="quick").recommend(0, 5)
    assert quick.item.tolist() == expected["quick"]


@pytest.mark.parametrize(("scale", "is_large"), [(10**11, False), (10**11 + 1, True)])
def test_an_earlier_format_keeps_its_choice_of_exact_or_sampled_paths(scale, is_large):
    assert migrated({"version": 5, "scale": scale}, {})[0]["is_large"] is is_large


def test_format_1_still_gives_its_lists():
    assert (
        rapidsrec.load(KEPT / "v1").recommend(EXPECTED["users"][:3], 3).item.tolist()
        == EXPECTED["listed"]
    )


def test_each_column_of_format_1_keeps_its_values_under_its_new_name(cpu):
    """The trees of a small model use few columns, so its scores alone would miss most changes."""
    fitted = store.read_model(KEPT / "v1-every-family", builtin_engine(cpu))
    pairs = Pairs(np.array([3, 17, 17, 30], np.int32), np.array([9, 50, 61, 100], np.int32))
    found = fitted.features.matrix(pairs, context_on(cpu)).columns
    expected = json.loads((KEPT / "v1-every-family-columns.json").read_text())
    assert set(found) >= set(map(column_in_format_2, expected)) == set(fitted.scorer.columns)
    for name, values in expected.items():
        np.testing.assert_allclose(
            found[column_in_format_2(name)], values, 1e-4, 1e-6, err_msg=name
        )


@pytest.mark.parametrize(
    ("target", "value", "cause"),
    [
        ("features.history.HALF_LIVES", (2, 9), "history.last10_sum is no longer computed"),
        ("features.common.two_hops.FOLLOWED", 8, "because of columns such as overlap"),
        ("ranking.stacker._sigmoid", lambda odds: 1 / (1 + 2.0**-odds), "because of the stackers"),
    ],
)
def test_probes_refuse_a_model_that_the_code_would_score_differently(
    monkeypatch, target, value, cause
):
    pickled = pickle.dumps(rapidsrec.load(KEPT / "v2", device="cpu"))
    monkeypatch.setattr(f"rapidsrec.{target}", value)
    for opening in (partial(rapidsrec.load, KEPT / "v2"), partial(pickle.loads, pickled)):
        with pytest.raises(rapidsrec.RapidsrecError, match=f"other scores here: .*{cause}"):
            opening()


def test_probes_allow_for_another_processors_rounding_and_samples(monkeypatch):
    matrix, rng = Features.matrix, np.random.default_rng(0)

    def noisy(*arguments):
        columns = matrix(*arguments).columns
        for name, column in columns.items():
            spread = 0.2 if name.startswith("diffusion") else 1e-5  # the kept model samples it
            columns[name] = column * rng.normal(1, spread, len(column)).astype(np.float32)
        return FeatureMatrix(columns)

    monkeypatch.setattr(Features, "matrix", noisy)
    assert len(rapidsrec.load(KEPT / "v2", device="cpu").users) == 40


def test_probes_pass_on_the_other_device(cuda, tmp_path):
    rapidsrec.load(KEPT / "v2", device="cuda", engine="builtin").save(tmp_path)
    assert len(rapidsrec.load(tmp_path, device="cpu").users) == 40


def test_a_model_gives_the_same_columns_on_either_device(cpu, cuda):
    found = []
    for backend in (cpu, cuda):
        fitted = store.read_model(KEPT / "v1", builtin_engine(backend))
        pairs = Pairs(*(backend.xp.asarray(nodes, np.int32) for nodes in ([0, 0, 3], [2, 5, 1])))
        found.append(
            [
                to_host(c)
                for c in fitted.features.matrix(pairs, context_on(backend)).columns.values()
            ]
        )
    np.testing.assert_allclose(*found, atol=1e-4, rtol=1e-3)


def test_nothing_in_a_model_is_pickled(tmp_path):
    rapidsrec.load(KEPT / "v1").save(tmp_path)
    (path,) = tmp_path.glob("*.npz")
    arrays = np.load(path, allow_pickle=False)
    names = zipfile.ZipFile(path).namelist()
    assert len(names) > 20 and not any(
        bytes(arrays[name])[:1] == b"\x80" for name in names if not name.endswith(".npy")
    )
    assert all(arrays[name].dtype.kind in "bfi" for name in names if name.endswith(".npy"))


def test_arrays_are_mapped_and_outlast_their_file_and_a_server_has_its_own(tmp_path):
    rapidsrec.load(KEPT / "v1", device="cpu").save(tmp_path)
    (path,) = tmp_path.glob("*.npz")
    mapped, copied = (folder.read_saved(tmp_path, each).arrays for each in (False, True))
    due = dict(np.load(path))
    arrays = [name for name in due if not isinstance(mapped[name], bytes) and mapped[name].size]
    assert all(mapped[k].ctypes.data % 64 == 0 and not mapped[k].flags.owndata for k in arrays)
    assert str(path) in Path("/proc/self/maps").read_text()
    with path.open("r+b") as file:
        path.unlink()
        assert all(np.array_equal(mapped[name], due[name]) for name in arrays)
        file.truncate(0)
        assert all(np.array_equal(copied[name], due[name]) for name in arrays)


def edit(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new, 1))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda model: edit(model / "model.json", b'"version": 1', b'"version": 99'), "too new"),
        (lambda model: edit(model / "model.json", b'"hops": 9', b'"hops": 8'), "damaged"),
        (lambda model: edit(model / "model.json", b"}", b""), "damaged"),
        (lambda model: edit(next(model.glob("*.npz")), b"\0\0\0", b"\0\1\0"), "damaged"),
        (lambda model: next(model.glob("*.npz")).unlink(), "damaged"),
        (lambda model: (model / "model.json").unlink(), "not a saved model"),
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
        patch.setattr(folder, "_checksum", lambda manifest: 1 / 0)
        larger.save(copy)
    assert rapidsrec.load(copy, device="cpu").users == model.users
    larger.save(copy)
    assert rapidsrec.load(copy, device="cpu").users == [*model.users, "someone"]
    assert sorted(path.suffix for path in copy.iterdir()) == [".json", ".npz", ".txt"]
    (copy / "model.json").write_text("{}")
    with pytest.raises(rapidsrec.RapidsrecError, match="would be replaced"):
        larger.save(copy)


def test_probes_are_checked_without_pytorch(tmp_path):
    rapidsrec.load(KEPT / "v1").save(tmp_path)  # its scorer has a network
    script = "import sys, rapidsrec; rapidsrec.load(sys.argv[1], device='cpu'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split()
    assert "xgboost" in modules and "torch" not in modules
