"""Whole jobs on the CUDA path, against the CPU's results."""

import os
import re
import subprocess
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest
from pyarrow import parquet

import rapidsrec
from rapidsrec.api.warm_up import BRIEF
from rapidsrec.competition.generate import generate_course
from rapidsrec.features.common.matrix import Features
from rapidsrec.io.course import CANDIDATES, CITATIONS, COAUTHORS, TRAIN
from rapidsrec.ops.backend import to_host
from rapidsrec.ops.metrics import auc

ROOT = Path(__file__).parents[2]
DEVICES = ("cpu", "cuda")
# Skip-gram's updates come in another order, and rounding may break a tie in ranks another way.
MAY_DIFFER = re.compile(r"^(walks|contexts)\.|rank|percentile")


class Job(NamedTuple):
    metrics: dict
    scores: np.ndarray
    columns: list


def run_on(device, folder, out, recipe, **changes):
    columns, matrix = [], Features.matrix

    def spy(features, pairs, context):
        found = matrix(features, pairs, context)
        columns.extend((name, to_host(column)) for name, column in found.columns.items())
        return found

    settings = BRIEF[recipe] | {"stacker.trees": 40, "features.diffusion.method": "auto"} | changes
    if recipe == "classic":
        del settings["features.diffusion.method"]
    with mock.patch.object(Features, "matrix", spy):
        metrics = rapidsrec.run(
            folder, out, recipe=recipe, settings=settings, device=device, engine="builtin"
        )
    assert metrics["device"] == device
    return Job(metrics, parquet.read_table(out / "scores.parquet")["score"].to_numpy(), columns)


def assert_jobs_agree(expected, found, labels):
    assert found.metrics["data"] == expected.metrics["data"]
    # Rounding can decide whether a job goes on to adapt its probabilities, with more columns.
    assert dict(found.columns).keys() == dict(expected.columns).keys()
    for (name, column), (same, due) in zip(found.columns, expected.columns, strict=False):
        assert name == same and np.isfinite(column).all(), name
        if not MAY_DIFFER.search(name):
            assert np.abs(column - due).max() <= 2e-3 * max(np.abs(due).max(), 0.01), name
    areas = [auc(labels, job.scores) for job in (expected, found)]
    print(f"AUC: {areas[0]:.4f} on the CPU, {areas[1]:.4f} on the CUDA path")
    assert areas[0] > 0.7 and areas[1] == pytest.approx(areas[0], abs=0.015)
    assert np.corrcoef(expected.scores, found.scores)[0, 1] > 0.9


@pytest.fixture(scope="module", autouse=True)
def one_cpu_thread():
    """With more, the CPU's own skip-gram differs from run to run."""
    with mock.patch.object(import_module("rapidsrec_kernels.cpu.launch"), "THREADS", 1):
        yield


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small") / "course"
    labels = generate_course(folder, users=70, items=240, reads=1600, seed=2)
    return folder, np.loadtxt(labels).astype(bool)


@pytest.fixture(scope="module")
def jobs(cuda, small, tmp_path_factory):
    return {
        recipe: [run_on(on, small[0], tmp_path_factory.mktemp("out"), recipe) for on in DEVICES]
        for recipe in BRIEF
    }


@pytest.fixture(scope="module")
def model(cuda, small):
    settings = BRIEF["default"] | {"stacker.trees": 20, "ranking.trees": 20}
    settings |= {"ranking.candidates": 10, "ranking.similar": 4, "ranking.lists": 60}
    return rapidsrec.fit(small[0], settings=settings, device="cuda", engine="builtin")


@pytest.mark.parametrize("recipe", BRIEF)
def test_run_agrees_with_the_cpu(jobs, small, recipe):
    assert_jobs_agree(*jobs[recipe], small[1])


def test_run_agrees_with_the_cpu_on_a_slice_of_the_real_course(cuda, tmp_path):
    """The most active author's neighbourhood, with the real candidates that lie within it."""
    whole = Path(os.environ.get("RAPIDSREC_DATA", "absent"), "course")
    if not whole.is_dir():
        pytest.skip("RAPIDSREC_DATA does not name a folder with course/")
    rows = {
        name: np.loadtxt(whole / name, int) for name in (TRAIN, CANDIDATES, COAUTHORS, CITATIONS)
    }
    count, (users, items) = 80, rows[TRAIN].T
    shared = np.bincount(users[np.isin(items, items[users == np.bincount(users).argmax()])])
    authors = np.argsort(-shared, kind="stable")[: 8 * count : 8]
    papers = np.argsort(-np.bincount(items[np.isin(users, authors)]), kind="stable")[: 12 * count]
    sides = {COAUTHORS: (authors, authors), CITATIONS: (papers, papers)}
    (folder := tmp_path / "slice").mkdir()
    for name, pairs in rows.items():
        left, right = sides.get(name, (authors, papers))
        inside = np.isin(pairs[:, 0], left) & np.isin(pairs[:, 1], right)
        np.savetxt(folder / name, pairs[inside], "%d")
        if name == CANDIDATES:
            labels = np.loadtxt(whole.with_name("course.labels.txt"), int)[inside] > 0
    both = [run_on(device, folder, tmp_path / device, "default") for device in DEVICES]
    print(both[1].metrics["data"])
    assert_jobs_agree(*both, labels)


def test_a_model_from_the_gpu_answers_alike_on_the_cpu(model, small, tmp_path):
    model.save(tmp_path)
    new = {
        "interactions": {"user": [777], "item": [2]},
        "item_features": {"id": [999], "x": [[1.0] * 32]},
    }
    found, expected = (
        each.extended(**new) for each in (model, rapidsrec.load(tmp_path, device="cpu"))
    )
    scores = [each.score(small[0] / CANDIDATES) for each in (found, expected)]
    assert auc(small[1], scores[0]) > 0.7 and np.abs(scores[0] - scores[1]).mean() < 1e-3
    lists = [each.recommend([1, 2, 3, 777, 555], 5, bar=[5]) for each in (found, expected)]
    assert (lists[0].item == lists[1].item).mean() >= 0.9 and len(lists[0]) == 25
    assert found.explain(1, 999)["score"] == pytest.approx(expected.score(1, 999)[0], abs=1e-3)


@pytest.fixture(scope="module")
def embedded(cuda, tmp_path_factory):
    """Two cliques, joined by one edge, with ids that sort otherwise as text than as numbers."""
    edges = [(a, b) for a in range(24) for b in range(a) if (a < 12) == (b < 12)] + [(0, 23)]
    np.savetxt(path := tmp_path_factory.mktemp("embed") / "edges.txt", edges, "%d")
    settings = {"walks": 8, "length": 10, "window": 3, "epochs": 2, "q": 0.5, "engine": "builtin"}
    return [rapidsrec.embed(path, device=device, **settings) for device in DEVICES]


def test_embed_agrees_with_the_cpu(embedded):
    (ids, expected), (same_ids, found) = embedded
    assert ids == same_ids == sorted(map(str, range(24)))
    assert np.corrcoef(expected.ravel(), found.ravel())[0, 1] > 0.98
    side, centred = np.array(ids, int) < 12, found - found.mean(axis=0)
    assert auc((side[:, None] == side).ravel(), (centred @ centred.T).ravel()) > 0.99


def test_every_kernel_has_run_and_none_spills_registers(jobs, model, embedded):
    from rapidsrec_kernels.cuda.binaries import cache_folder

    tool = Path(find_spec("triton").origin).parent / "backends" / "nvidia" / "bin" / "cuobjdump"
    stacks = {}
    for cubin in cache_folder().glob("*.cubin"):
        usage = subprocess.check_output([tool, "-res-usage", cubin], text=True)
        stacks[cubin.name] = {int(size) for size in re.findall(r"(?:STACK|LOCAL):(\d+)", usage)}
    assert {name: sizes for name, sizes in stacks.items() if sizes != {0}} == {}
    sources = [
        *(ROOT / "kernels" / "portable").glob("*.py"),
        ROOT / "kernels" / "cuda" / "tiled.py",
    ]
    kernels = r"def (\w+)\(\s*(?:first: int,\s*last: int|\w+: tl\.tensor)"
    written = set(re.findall(kernels, "".join(path.read_text() for path in sources)))
    assert {name.partition("-")[0] for name in stacks} == written


@pytest.mark.hardware
@pytest.mark.parametrize("recipe", BRIEF)
def test_the_whole_recipe_is_as_accurate_as_on_the_cpu(cuda, tmp_path, recipe):
    labels, f1 = generate_course(tmp_path / "course"), {}
    for device in DEVICES:
        rapidsrec.run(tmp_path / "course", tmp_path / device, recipe=recipe, device=device)
        f1[device] = rapidsrec.evaluate(tmp_path / device, labels)["f1"]
    assert f1["cuda"] == pytest.approx(f1["cpu"], abs=0.015)


@pytest.mark.hardware
def test_a_model_from_gpu_objects_and_workers_loads_on_the_cpu(cuda, generated, tmp_path):
    pytest.importorskip("dask_cuda")
    from cupyx.scipy.sparse import coo_matrix

    users, items = cuda.xp.asarray(np.loadtxt(generated / TRAIN, int).T)
    reads, pairs = coo_matrix((cuda.xp.ones(len(users)), (users, items))), generated / CANDIDATES
    fitted = rapidsrec.fit(reads, model=tmp_path, device="cuda", workers=1)
    gaps = rapidsrec.load(tmp_path, device="cpu").score(pairs) - fitted.score(pairs)
    assert np.abs(gaps).mean() < 1e-3
