"""What crosses from the GPU to the host, and when."""

import json
import threading

import numpy as np
import pytest
import torch

from rapidsrec.api.warm_up import BRIEF
from rapidsrec.competition.adaptation import with_probabilities
from rapidsrec.competition.generate import generate_course
from rapidsrec.competition.predict import decide_candidates, read_job, score_candidates
from rapidsrec.data.dataset import build_dataset
from rapidsrec.embeddings.factors import LightGCNSettings
from rapidsrec.embeddings.lightgcn import train_lightgcn
from rapidsrec.embeddings.skipgram import SkipGramSettings, train_skipgram
from rapidsrec.errors import InputError
from rapidsrec.io.course import CANDIDATES, find_files
from rapidsrec.io.edge_lists import read_edges
from rapidsrec.io.sources import Inputs, read_sources
from rapidsrec.model.fitted import fit_model
from rapidsrec.ops import backend
from rapidsrec.ranking import network, trees
from rapidsrec.recipes.recipe import load_recipe
from rapidsrec.runtime import cache
from rapidsrec.runtime.tasks import with_cache
from tests.graphs import Toy, context_on, course_dataset, dense


def train_factors(cuda, steps):
    settings = LightGCNSettings(dim=8, steps=steps, min_epochs=0)
    train_lightgcn(Toy(cuda).graph, settings, context_on(cuda))


def train_walks(cuda, steps):
    walks = cuda.xp.arange(24, dtype=np.int32).reshape(4, 6)
    train_skipgram(walks, 24, SkipGramSettings(epochs=steps), 0)


def labelled(backend, count=400):
    rng = np.random.default_rng(count)
    rows = rng.normal(size=(count, 4)).astype(np.float32)
    parts = rows, rows[:, 0] + rng.normal(size=count) > 0, np.zeros(count, np.int32)
    return trees.Labelled(*map(backend.xp.asarray, parts))


def train_network(cuda, steps):
    network.train_network(*labelled(cuda)[:2], steps, 0, lambda done: None)


@pytest.mark.parametrize("train", [train_factors, train_walks, train_network])
def test_a_training_loop_copies_nothing_to_the_host(cuda, emulator, train):
    copies = []
    for steps in (1, 4):
        with emulator.counting() as counted:
            train(cuda, steps)
        copies.append(counted.copies_to_host)
    assert copies[0] == copies[1]


def test_trees_are_evaluated_less_often_and_still_stop_near_their_best(cpu, cuda):
    settings, curves = trees.TreeSettings(learning_rate=0.2, colsample_bytree=1), []
    for on in (cpu, cuda):
        model, curve = trees.XGBoostTrees.grow(labelled(on), labelled(on, 300), settings, 0, int)
        kept = trees.XGBoostTrees(model, on).booster.num_boosted_rounds()
        assert curve[kept - 1] == min(curve) and len(curve) == kept + settings.patience
        curves.append(curve)
    assert len(set(curves[1])) == len(curves[1]) // 10
    assert min(curves[1]) == pytest.approx(min(curves[0]), rel=0.02)


def job(cuda, folder, name):
    """`run`, without its files."""
    context, recipe = context_on(cuda), load_recipe(name, BRIEF[name])

    def predict():
        dataset, candidates, _ = read_job(find_files(folder), recipe, context)
        fitted, validation = fit_model(dataset, recipe, context, with_ranker=False)
        scores = score_candidates(fitted, candidates, "", context, None)
        parts, method = with_probabilities(
            fitted, validation, candidates, scores, "", context, None
        )
        return decide_candidates(fitted, validation, candidates, parts, method, None)

    return predict


@pytest.mark.parametrize("name", ["classic", "default"])
def test_bytes_to_the_host_do_not_grow_with_the_feature_matrix(cuda, emulator, tmp_path, name):
    copied = []
    for held_out in (0.02, 0.6):  # the same graph size, with 70 times the candidates
        folder, reads = tmp_path / str(held_out), round(300 / (1 - held_out))
        generate_course(folder, users=30, items=150, reads=reads, held_out_share=held_out)
        with emulator.counting() as counted:
            scores = job(cuda, folder, name)().parts[0].scores
        copied.append(counted.bytes_to_host)
    assert copied[1] - copied[0] < scores.nbytes / 4, copied


@pytest.mark.parametrize("reader", ["course", "table", "edges"])
def test_integer_rows_reach_the_graph_without_returning(cuda, emulator, tmp_path, reader):
    pairs, context = np.random.default_rng(0).integers(30, size=(20_000, 2)), context_on(cuda)
    for name in ("bipartite_train_ann.txt", CANDIDATES):
        np.savetxt(path := tmp_path / name, pairs, "%d")
    read = {
        "course": lambda: course_dataset(tmp_path, cuda).graph.interactions,
        "table": lambda: (
            build_dataset(read_sources(Inputs(path), context), cuda).graph.interactions
        ),
        "edges": lambda: read_edges(path, context).graph,
    }
    with emulator.counting() as counted:
        matrix = read[reader]()
    assert counted.bytes_to_host < 2000
    assert dense(matrix).sum() == 900 - 30 * (reader == "edges")


def test_integers_in_a_cupy_frame_stay_too(cuda, emulator):
    frame = dict(zip(("user", "item"), cuda.xp.arange(20_000).reshape(2, -1) % 7 - 3, strict=True))
    with emulator.counting() as counted:
        data = build_dataset(read_sources(Inputs(frame), context_on(cuda)), cuda)
    assert counted.bytes_to_host < 2000
    assert (
        sorted(data.users.ids.to_pylist()) == list(range(-3, 4))
        and data.graph.interactions.nnz == 7
    )


def test_the_cache_is_written_while_the_job_goes_on(cuda, tmp_path, monkeypatch):
    may_write, write = threading.Event(), cache.write_bundle
    monkeypatch.setattr(cache, "write_bundle", lambda *given: may_write.wait(60) and write(*given))
    with with_cache(context_on(cuda), tmp_path, "data") as context:
        context.cache.store("first", 1, {"values": cuda.xp.arange(5)})
        assert not list(tmp_path.glob("*.entry"))
        may_write.set()
        assert context.cache.load("first", 1)["values"].tolist() == [0, 1, 2, 3, 4]
        context.cache.store("second", 1, {"values": cuda.xp.arange(5)})
    assert len(list(tmp_path.glob("*.entry"))) == 2


def test_a_failed_write_in_the_background_is_reported(cuda, tmp_path, monkeypatch):
    def fill_disk(path, bundle):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(cache, "write_bundle", fill_disk)
    with (
        pytest.raises(InputError, match="No space"),
        with_cache(context_on(cuda), tmp_path, "data") as context,
    ):
        context.cache.store("entry", 1, {"values": cuda.xp.arange(5)})


def test_pools_are_emptied_only_when_they_hold_much(cuda, monkeypatch):
    pool = cuda.xp.get_default_memory_pool()
    cuda.release_memory(all_of_it=True)
    monkeypatch.setattr(backend, "IDLE_BYTES", 64 << 20)
    for size, is_kept in ((1 << 20, True), (128 << 20, False)):
        pool.malloc(size)
        cuda.release_memory()
        assert bool(pool.free_bytes()) == is_kept


def profiled_bytes_to_host(work, trace):
    """CUPTI sees the copies of every library in the process."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        result = work()
        torch.cuda.synchronize()
    profile.export_chrome_trace(str(trace))
    events = [
        e for e in json.loads(trace.read_text())["traceEvents"] if e.get("cat") == "gpu_memcpy"
    ]
    return sum(event["args"]["bytes"] for event in events if "DtoH" in event["name"]), result


@pytest.mark.hardware
@pytest.mark.parametrize("name", ["classic", "default"])
def test_no_library_copies_a_feature_embedding_or_score_to_the_host(cuda, tmp_path, name):
    folder = tmp_path / "course"
    generate_course(folder, users=20_000, items=80_000, reads=4_000_000, held_out_share=0.5)
    copied, result = profiled_bytes_to_host(job(cuda, folder, name), tmp_path / "job.json")
    control, _ = profiled_bytes_to_host(result.scores[0].get, tmp_path / "control.json")
    assert control == result.scores[0].nbytes
    # Counts, histogram cuts and trees do cross. One column, or the smallest table, is far more.
    assert copied < result.scores[0].nbytes / 4
