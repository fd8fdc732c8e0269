"""What is particular to kernels on a GPU: teams, streams, compiling, and the models of launches."""

import os
from unittest import mock

import numpy as np
import pytest

from bench import lanes, replay
from rapidsrec.diagnostics.conformance import CHECKS
from rapidsrec.diagnostics.kernel_checks import KERNEL_CHECKS
from rapidsrec.embeddings.skipgram import row_use
from rapidsrec.engines import builtin_engine
from rapidsrec.ops import neighbours, paths, tables, two_hop
from rapidsrec.ops.backend import to_host
from rapidsrec.ops.pushes import SampledProducts
from rapidsrec.ops.sampling import ranking_batch
from rapidsrec_kernels import gpu_sizes
from rapidsrec_kernels.portable.pairs import row_dots
from tests.embeddings.test_skipgram import planned
from tests.graphs import csr, random_rows

NODES, USERS = 700, 12


def with_hubs():
    """Rows longer than a team, with values over many decades."""
    rng = np.random.default_rng(0)
    density = np.where(np.arange(NODES) % 100 == 1, 0.8, 0.02)
    return 10 ** rng.uniform(-4, 0, (NODES, NODES)) * (
        rng.random((NODES, NODES)) < density[:, None]
    )


def team_results(backend):
    """Of every body that runs in teams. The budget is small enough to sample, and to stride."""
    xp, graph = backend.xp, csr(backend, with_hubs())
    anchors = xp.arange(USERS, dtype=np.int32)
    users, items = xp.repeat(anchors, 40), xp.arange(40 * USERS, dtype=np.int32)
    two_hop.add_product(graph, graph, anchors, product := backend.table(USERS, NODES))
    found = {"product": product} | two_hop.path_statistics(graph, graph, graph, users, items)
    for name, budget in (("exact", 30_000), ("sampled", 400)):
        pushed = SampledProducts([(graph,) * 4], xp.full(NODES, budget))
        found[name] = pushed.read(users, items)[0]
        found[f"{name} best"] = pushed.best(anchors, xp.ones(NODES, np.float32), graph, 20)[0]
    return {name: to_host(values).reshape(USERS, -1) for name, values in found.items()}


@pytest.mark.parametrize("teams", [5, gpu_sizes.TEAMS])
def test_teams_give_what_one_thread_gives(cpu, cuda, monkeypatch, teams):
    monkeypatch.setattr(cuda.kernels, "TEAMS", teams)
    monkeypatch.setitem(two_hop.ANCHORS_PER_TEAM, "cuda", 2)
    expected, found = team_results(cpu), team_results(cuda)
    assert not np.allclose(expected["sampled"], expected["exact"], rtol=0.1)
    for name, values in expected.items():
        same = np.isclose(found[name], values, rtol=1e-4, atol=1e-9).all(axis=1)
        # Rounding now and then tips a draw, and that user gets another, equally fair, sample.
        assert same.sum() >= USERS - 2 * name.startswith("sampled"), name


def test_sums_repeat_to_the_bit_in_either_order(cuda, emulator):
    order, first = emulator.reverse_order(), team_results(cuda)
    order.value = not order.value
    try:
        second = team_results(cuda)
    finally:
        order.value = not order.value
    for name, values in first.items():
        np.testing.assert_array_equal(second[name], values, name)


def test_both_kinds_of_launch_use_the_current_stream(cuda, emulator):
    graph, table = csr(cuda, np.eye(4)), random_rows(cuda, 4, 32, 0, tiled=True)
    for launch in (
        lambda: tables.sparse_product(graph, table),
        lambda: neighbours.row_dots(graph, graph.indices, graph, graph.indices),
    ):
        with cuda.xp.cuda.Stream(non_blocking=True) as stream:
            launch()
        assert emulator.counters().last_stream == stream.ptr != 0


def test_pytorch_is_put_on_the_current_stream(cuda, emulator):
    import torch

    from rapidsrec.ops.autograd import sharing_stream

    with mock.patch("torch.cuda.stream") as entered, cuda.xp.cuda.Stream() as stream:  # noqa: SIM117
        with sharing_stream(cuda):
            assert not torch.autograd.is_multithreading_enabled()
    entered.assert_called_once_with(stream.ptr)


def test_arrays_that_a_kernel_would_misread_are_refused(cuda):
    nodes = cuda.xp.arange(4, dtype=np.int32)
    with pytest.raises(TypeError, match="takes CuPy arrays"):
        cuda.launch(row_dots, 4, *[nodes] * 8, np.zeros(4))
    with pytest.raises(ValueError, match="contiguous"):
        tables.pair_dots(cuda.table(1, 4, 32), nodes[::2], nodes[:2])


@pytest.mark.parametrize("architecture", [75, 120])
def test_the_oldest_and_newest_cards_need_no_c_compiler(cuda, tmp_path, architecture):
    from rapidsrec_kernels.cuda.numba_compiler import compile_body
    from rapidsrec_kernels.cuda.triton_compiler import compile_tiled
    from rapidsrec_kernels.portable.two_hop import dense_product

    row, table, matrix = ("i", 1), ("f", 2), [("I", 1, True), ("I", 1, True), ("f", 1, True)]
    tiled = table, table, row, row, ("f", 1), ("l", 0), ("i", 0)
    constants = ("DISTANCES", False), ("PAIRS", 16), ("COLUMNS", 128)
    body = *matrix, *matrix, ("i", 1, True), "float64", ("l", 2, True)
    with mock.patch.dict(os.environ, PATH="", CC="no-compiler", TRITON_CACHE_DIR=str(tmp_path)):
        binaries = (
            compile_tiled("compare_rows", tiled, constants, 4, architecture),
            compile_body(dense_product, body, architecture),
        )
    assert all(
        f"sm_{architecture}" in each.ptx and each.cubin[:4] == b"\x7fELF" for each in binaries
    )


def test_the_counted_launches_are_those_that_run(cuda, emulator, monkeypatch):
    """`bench.lanes` counts steps, each of which makes a few loads."""
    counted = {}

    def watch(attribute, predict):
        real = getattr(cuda.kernels, attribute)

        def launch(*arguments, **options):
            name, due = predict(
                *(each.get() if hasattr(each, "get") else each for each in arguments)
            )
            before = [kernel.launches for _, kernel in emulator.kernels]
            real(*arguments, **options)
            launched = zip(emulator.kernels, before + [0] * len(emulator.kernels), strict=False)
            ours = [k for (label, k), old in launched if k.launches > old and "cupy" not in label]
            counted.setdefault(name, []).append((due, ours[0].threads, ours[0].most_loads))

        monkeypatch.setattr(cuda.kernels, attribute, launch)

    watch("launch", lambda body, *rest: (body.__name__, lanes.of_body(body.__name__, *rest)))
    for name, count in lanes.DENSE.items():
        watch(name, lambda *rest, name=name, count=count: (name, count(*rest)))
    monkeypatch.setattr(cuda.kernels, "TEAMS", 5)
    team_results(cuda)
    for check in (*map(KERNEL_CHECKS.get, ("pair features", "skip-gram")), CHECKS["dead ends"]):
        check(builtin_engine(cuda))
    graph, table = csr(cuda, with_hubs()), random_rows(cuda, NODES, 128, 0, tiled=True)
    nodes = cuda.xp.arange(USERS, dtype=np.int32)
    paths.ExactProducts([(graph,) * 3]).read(nodes, nodes)
    neighbours.summarise_similarities(graph, nodes, table[0], nodes)
    tables.pair_distances(table[0], nodes, nodes)
    ranking_batch(graph, 50, 3, 0)
    assert set(counted) == lanes.KERNELS
    for name, launches in counted.items():
        for due, threads, loads in launches:
            assert threads == due.threads, name
            assert loads <= 16 * due.longest_lane + 30, name
        assert max(loads / due.longest_lane for due, _, loads in launches) > 0.3 or "fill" in name


def test_the_replay_with_one_warp_is_the_kernel(cuda, monkeypatch):
    rng, nodes = np.random.default_rng(0), 12
    walks = rng.integers(nodes, size=(4, 9), dtype=np.int32)
    walks[1, 5:] = -1
    start = rng.normal(0, 0.3, (2, nodes, 128)).astype(np.float32)
    factors, plan = rng.random((2, nodes), np.float32), planned(cuda, walks, nodes, 3)
    monkeypatch.setattr("rapidsrec_kernels.cuda.skipgram.damping", lambda use, *_: use)
    found, upload = cuda.xp.asarray(start), cuda.xp.asarray
    cuda.kernels.skipgram_pass(upload(walks), plan, *found, upload(factors), 0.1, 0.02)
    replay.replay_pass(walks, to_host(plan), expected := start.copy(), factors, 0.1, 0.02, 1)
    assert np.abs(expected - start).max() > 0.05
    np.testing.assert_allclose(to_host(found), expected, atol=1e-4)


@pytest.mark.parametrize("damped", [True, False])
def test_in_the_replay_only_damping_keeps_a_star_from_diverging(cpu, monkeypatch, damped):
    star = np.zeros((3000, 3000))
    star[0, 1:] = star[1:, 0] = 1
    if not damped:
        monkeypatch.setattr(gpu_sizes, "UNDAMPED_HOLDERS", np.inf)
    vectors = replay.replayed_tables(csr(cpu, star), warps=1000, seed=0)
    assert (np.abs(vectors) < 5).all() == damped


def test_a_row_of_ordinary_use_is_not_damped():
    counts = np.append(np.arange(1, 8000) % 50 + 1, 100_000)
    factors = gpu_sizes.damping(row_use(counts), gpu_sizes.concurrent_walks(len(counts)), 0.03)
    assert (factors[:, :-1] == 1).all() and (factors[:, -1] < 0.2).all()
