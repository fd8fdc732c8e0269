"""Our calls to RAPIDS, and the checks that guard cuGraph's results."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import rapidsrec
from rapidsrec.api.warm_up import BRIEF
from rapidsrec.competition.generate import generate_course
from rapidsrec.diagnostics.conformance import CHECKS
from rapidsrec.engines import choose_engine, rapids, rapids_engine
from rapidsrec.engines.checks import EngineError
from rapidsrec.engines.credits import crediting
from rapidsrec.engines.rapids import why_no_rapids
from rapidsrec.engines.sampling import CuGraphSampler
from rapidsrec.errors import DeviceError
from tests.graphs import csr


def test_every_call_binds_to_the_signatures_in_the_wheels(cuda, stand_ins):
    engine, ran = rapids_engine(cuda), {}
    for name, check in CHECKS.items():
        with cuda.xp.cuda.Stream(non_blocking=True), crediting() as libraries:
            check(engine)
        ran[name] = set(libraries)
    assert stand_ins.bound == stand_ins.made
    assert ran.pop("Node2Vec on weights") == {"rapidsrec"}
    assert ran.pop("AUC") == set()
    assert ran.pop("propagation") == {"CuPy sparse"}
    assert ran["Node2Vec"] == ran["biased walks"] == ran["biased neighbours"] == {"cuGraph"}
    assert all(libraries & {"cuDF", "cuGraph", "cuML"} for libraries in ran.values())
    with pytest.raises(TypeError, match="random_state"):
        sys.modules["cuml"].PCA(random_state=0)


def test_dask_cuda_takes_our_options(stand_ins):
    from tests.rapids_wheels import signature

    cluster = signature("dask_cuda/local_cuda_cluster.py", "LocalCUDACluster.__init__")
    cluster.bind(n_workers=2, threads_per_worker=1, memory_limit=0, device_memory_limit=None)


def test_a_job_on_the_rapids_engine_loads_walks_samples_and_propagates_with_it(
    stand_ins, monkeypatch, tmp_path
):
    monkeypatch.setattr("rapidsrec.engines.why_no_rapids", lambda: None)
    monkeypatch.setattr("rapidsrec.runtime.context.check_once", lambda engine, log: None)
    labels = generate_course(tmp_path / "course", users=40, items=180, reads=900)
    settings = BRIEF["default"] | {"stacker.trees": 30}
    metrics = rapidsrec.run(tmp_path / "course", tmp_path, settings=settings, engine="rapids")
    ran = {stage["name"]: stage["engine"] for stage in metrics["stages"]}
    assert ran["read"] == ran["write"] == "cuDF" and ran["walks"] == ran["split"] == "cuGraph"
    assert ran["propagation features"] == "CuPy sparse"
    assert rapidsrec.evaluate(tmp_path, labels)["auc_new"] > 0.65


def test_looking_for_rapids_leaves_the_callers_allocators_alone(cuda, stand_ins, monkeypatch):
    pools, before = [cuda.xp.cuda.MemoryPool() for _ in range(2)], cuda.xp.cuda.get_allocator()
    with monkeypatch.context() as patch:
        patch.setattr(rapids, "find_spec", lambda module: True)
        as_cudf_does = SimpleNamespace(
            import_module=lambda module: cuda.xp.cuda.set_allocator(pools[1].malloc)
        )
        patch.setattr(rapids, "importlib", as_cudf_does)
        cuda.xp.cuda.set_allocator(pools[0].malloc)
        obstacle, after = why_no_rapids(), cuda.xp.cuda.get_allocator()
        cuda.xp.cuda.set_allocator(before)
    assert obstacle is None and after == pools[0].malloc
    sys.modules["rmm.mr"].get_current_device_resource = lambda: "the caller's own pool"
    rapids_engine(cuda)
    assert "set_current_device_resource" not in stand_ins.bound


def changed(at, value):
    def spoil(flat):
        flat[at] = value
        return flat

    return spoil


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda flat: flat[:-1], "where 6 were due"),
        (lambda flat: flat[::-1], "begin at their starts"),
        (changed(1, 3), "do not exist"),
        (changed(2, -1), "not padded"),
        (changed(5, 0), "not padded"),
        (changed(2, 0), "not an edge"),
    ],
)
def test_spoilt_walks_are_caught(cuda, stand_ins, spoil, fault):
    library, walk = sys.modules["pylibcugraph"], sys.modules["pylibcugraph"].uniform_random_walks
    library.uniform_random_walks = lambda *a, **k: [spoil(walk(*a, **k)[0])]
    with pytest.raises(EngineError, match=fault):
        CuGraphSampler(cuda).walks(
            csr(cuda, np.eye(3, k=1)), cuda.xp.arange(3, dtype=np.int32), 3, 0
        )


@pytest.mark.parametrize(
    ("function", "key", "spoil", "check", "fault"),
    [
        (
            "homogeneous_uniform_neighbor_sample",
            "minors",
            changed(0, 5),
            "uniform neighbours",
            "not an edge",
        ),
        (
            "homogeneous_uniform_neighbor_sample",
            "majors",
            changed(0, 1),
            "uniform neighbours",
            "for each node",
        ),
        ("negative_sampling", "destinations", changed(50, 6), "non-edges", "that is an edge"),
        (
            "negative_sampling",
            "destinations",
            changed(50, 1),
            "non-edges",
            "not a user and an item",
        ),
    ],
)
def test_spoilt_samples_are_caught(cuda, stand_ins, function, key, spoil, check, fault):
    sound = getattr(sys.modules["pylibcugraph"], function)

    def spoilt(*arguments, **options):
        found = sound(*arguments, **options)
        return found | {key: spoil(found[key])}

    setattr(sys.modules["pylibcugraph"], function, spoilt)
    with pytest.raises(EngineError, match=fault):
        CHECKS[check](rapids_engine(cuda))


def test_rapids_is_refused_where_it_cannot_run(cpu, cuda):
    with pytest.raises(DeviceError, match="needs a GPU"):
        choose_engine("rapids", cpu)
    if why_no_rapids():
        assert "builtin, because cuDF" in choose_engine("auto", cuda)[1]
