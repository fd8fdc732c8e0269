"""The CUDA path as a whole."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import xgboost

import rapidsrec
from rapidsrec.backend import to_host
from rapidsrec.cache import StageCache
from rapidsrec.data.course import find_files, read_course
from rapidsrec.data.generate import generate_course
from rapidsrec.data.sources import Layout, read_sources
from rapidsrec.pipeline import ranking
from rapidsrec.pipeline.fit import fit_sources
from rapidsrec.pipeline.predict import predict_course
from rapidsrec.progress import Stages
from rapidsrec.recipes import load_recipe
from rapidsrec.runtime import Runtime
from rapidsrec.stack import trees
from tests.conftest import HAS_GPU, SIMULATION
from tests.simulated_cuda import DeviceArray

ROOT = Path(__file__).parent.parent


def test_every_kernel_compiles_for_sm90():
    environment = {name: value for name, value in os.environ.items() if name not in SIMULATION}
    command = [sys.executable, "-m", "tests.compile_sm90"]
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    sizes = dict(line.split() for line in result.stdout.splitlines())
    assert all(int(size) > 0 for size in sizes.values())
    sources = "".join(path.read_text() for path in (ROOT / "kernels").glob("[pc][ou]*/*.py"))
    portable = re.findall(r"def (\w+)\(\s*first: int,\s*last: int", sources)
    assert set(sizes) == {*portable, *re.findall(r"@triton.jit.*\ndef (\w+)", sources)}


def runtime_of(backend, cache=None):
    stages = Stages(backend, quiet=True)
    return Runtime(stages, StageCache(cache, stages))


def predictions(backend, folder, recipe, cache=None):
    runtime = runtime_of(backend, cache)
    course = read_course(find_files(folder), runtime.stages)
    return lambda: predict_course(course, recipe, runtime)


def brief(name):
    """A shipped recipe, with so little training that the simulator can run it."""
    recipe, steps = load_recipe(name), {"dim": 4, "steps": 1, "min_epochs": 0}
    block = {"dim": 4, "walks": 1, "length": 3, "epochs": 1}
    tables = {"lightgcn": {"variants": [steps | {"layers": 1, "content_weight": 1}]}, "bpr": steps}
    tables |= {"walks": {"blocks": [block]}, "contexts": block, "diffusion": {"hops": 5}}
    return replace(
        recipe,
        validation=replace(recipe.validation, share=0.2, positives=1),
        content=replace(recipe.content, min_signal=-1e9),
        features={
            key: config.from_table(tables[key]) if key in tables else config
            for key, config in recipe.features.items()
        },
        stacker=replace(recipe.stacker, trees=2, network_steps=5, folds=2, min_child_weight=0),
        ranking=replace(recipe.ranking, trees=2, candidates=4, similar=2),
    )


@pytest.fixture
def simulated(cuda, monkeypatch):
    """XGBoost needs a real GPU, so here it trains on the CPU, behind the wrapper's back."""
    if HAS_GPU:
        pytest.skip("the real device is tested instead")
    matrix, predict = xgboost.QuantileDMatrix, xgboost.Booster.inplace_predict

    def inplace_predict(self, rows, **options):
        found = predict(self, getattr(rows, "values", rows), **options)
        return DeviceArray(found) if isinstance(rows, DeviceArray) else found

    monkeypatch.setattr(trees, "_check_device", lambda booster, device: None)
    monkeypatch.setattr(
        xgboost,
        "QuantileDMatrix",
        lambda *parts, **options: matrix(*(getattr(p, "values", p) for p in parts), **options),
    )
    monkeypatch.setattr(xgboost.Booster, "inplace_predict", inplace_predict)
    return cuda


@pytest.mark.filterwarnings("ignore:.*(GPU|CUDA)")
def test_a_model_is_fitted_and_served_on_the_simulated_device(
    cpu, simulated, tmp_path, monkeypatch
):
    monkeypatch.setattr(ranking, "MIN_CLASS", 1)
    generate_course(tmp_path / "course", users=10, items=24, reads=150)
    runtime, recipe = runtime_of(simulated), brief("default")
    kept = {name: recipe.features[name] for name in ("degrees", "profiles", "lightgcn")}
    sources = read_sources(tmp_path / "course", None, None, None, Layout(), runtime.stages)
    model = rapidsrec.Model(
        fit_sources(sources, replace(recipe, features=kept), runtime), runtime.stages
    )
    model.save(tmp_path / "model")
    new = {
        "interactions": {"user": [77], "item": [2]},
        "item_features": {"id": [99], "x": [[1.0] * 32]},
    }
    found, expected = (
        each.extended(**new) for each in (model, rapidsrec.load(tmp_path / "model", device="cpu"))
    )
    lists = [each.recommend([1, 77, 555], 3, bar=[5]) for each in (found, expected)]
    np.testing.assert_allclose(lists[0].score, lists[1].score, atol=1e-3)
    assert found.explain(1, 99)["score"] == pytest.approx(expected.score(1, 99)[0], abs=1e-3)


@pytest.mark.filterwarnings("ignore:.*(GPU|CUDA)")
@pytest.mark.parametrize("name", ["classic", "default"])
def test_the_simulated_job_keeps_its_arrays_on_the_device(
    cpu, simulated, tmp_path, monkeypatch, name
):
    generate_course(tmp_path / "course", users=10, items=24, reads=150)
    recipe, cuda = brief(name), simulated
    expected = predictions(cpu, tmp_path / "course", recipe)()
    monkeypatch.setattr(DeviceArray, "copied_to_host", [])
    found = predictions(cuda, tmp_path / "course", recipe)()
    # Only the bounds of blocks cross.
    assert {(copy.dtype.kind, copy.size <= 2) for copy in DeviceArray.copied_to_host} == {
        ("i", True)
    }
    assert found.metrics["data"] == expected.metrics["data"]
    assert found.metrics["validation"]["pairs"] == expected.metrics["validation"]["pairs"]
    assert len(set(to_host(found.scores[0]))) > 1
    stored, loaded = (predictions(cuda, tmp_path / "course", recipe, tmp_path)() for _ in range(2))
    np.testing.assert_array_equal(to_host(stored.scores[0]), to_host(loaded.scores[0]))


def bytes_to_host(work, trace):
    """CUPTI sees the copies of every library in the process."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        result = work()
        torch.cuda.synchronize()
    profile.export_chrome_trace(str(trace))
    copies = [
        e for e in json.loads(trace.read_text())["traceEvents"] if e.get("cat") == "gpu_memcpy"
    ]
    return sum(event["args"]["bytes"] for event in copies if "DtoH" in event["name"]), result


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["classic", "default"])
def test_no_feature_embedding_or_score_is_copied_to_the_host(cuda, tmp_path, name):
    folder = tmp_path / "course"
    generate_course(folder, users=20_000, items=80_000, reads=4_000_000, held_out_share=0.5)
    work = predictions(cuda, folder, brief(name))
    copied, result = bytes_to_host(work, tmp_path / "job.json")
    control, _ = bytes_to_host(result.scores[0].get, tmp_path / "control.json")
    assert control == result.scores[0].nbytes
    # Counts, histogram cuts and trees do cross. One column, or the smallest table, is far more.
    assert copied < result.scores[0].nbytes / 4


@pytest.mark.gpu
@pytest.mark.parametrize("recipe", ["classic", "default", "fast"])
def test_the_gpu_job_is_as_accurate_as_the_cpu_job(tmp_path, recipe):
    labels = generate_course(tmp_path / "course")
    f1 = {}
    for device in ("cpu", "cuda"):
        out = tmp_path / device
        metrics = rapidsrec.run(tmp_path / "course", out, recipe=recipe, device=device)
        assert metrics["device"] == device
        f1[device] = rapidsrec.evaluate(out, labels)["f1"]
    assert f1["cuda"] == pytest.approx(f1["cpu"], abs=0.015)


@pytest.mark.gpu
def test_a_model_from_gpu_objects_and_workers_loads_on_the_cpu(cuda, generated, tmp_path):
    pytest.importorskip("dask_cuda")
    users, items = cuda.xp.asarray(np.loadtxt(generated / "bipartite_train_ann.txt", int).T)
    reads = cuda.sparse.coo_matrix((cuda.xp.ones(len(users)), (users, items)))
    model = rapidsrec.fit(reads, model=tmp_path, device="cuda", workers=1)
    pairs = generated / "bipartite_test_ann.txt"
    assert (
        np.abs(rapidsrec.load(tmp_path, device="cpu").score(pairs) - model.score(pairs)).mean()
        < 1e-3
    )
