import numpy as np
import pytest
from scipy.special import expit

from rapidsrec.embeddings.skipgram import SkipGramSettings, noise_table, row_use, train_skipgram
from rapidsrec.ops.backend import to_host
from rapidsrec.ops.metrics import auc
from rapidsrec_kernels.cpu.skipgram import MAX_SWING
from rapidsrec_kernels.portable.sampling import PLAN_SLOTS, TARGETS, plan_windows
from tests.graphs import csr, random_walks


def reference_pass(walks, plan, inputs, outputs, rate, decay, score_in_turn):
    """The GPU scores each context in its turn. The CPU does so only past MAX_SWING."""
    plan = plan.reshape(*walks.shape, PLAN_SLOTS)
    for number, walk in enumerate(walks):
        for position, (*targets, start, stop) in enumerate(plan[number]):
            targets = [node for node in targets if node >= 0]
            labels, beforehand = np.arange(len(targets)) == 0, inputs @ outputs[targets].T
            contexts = [walk[at] for at in range(start, stop) if at != position]
            padded = contexts + contexts[-1:] * (len(contexts) % 2)
            errors = np.abs(labels - expit(beforehand[padded])).sum() * (rate - decay * number)
            swing = errors * (inputs[padded] ** 2).sum() / max(len(padded), 1)
            for context in contexts:
                row, held = inputs[context].copy(), outputs[targets]
                scores = held @ row if score_in_turn or swing > MAX_SWING else beforehand[context]
                steps = (labels - expit(scores)) * (rate - decay * number)
                inputs[context] += steps @ held
                outputs[targets] += np.outer(steps, row)


def planned(backend, walks, nodes, window):
    xp = backend.xp
    plan = xp.empty((walks.size, PLAN_SLOTS), dtype=np.int32)
    noise = xp.arange(nodes, dtype=np.int32)
    backend.launch(plan_windows, walks.size, xp.asarray(walks), noise, window, 9, plan)
    return plan


@pytest.mark.parametrize(
    ("dim", "window", "length"), [(32, 3, 2), (96, 10, 2), (256, 1, 2), (128, 10, 6)]
)
def test_kernel_matches_the_reference(backend, dim, window, length):
    rng = np.random.default_rng(dim)
    walks = rng.integers(12, size=(3, 11), dtype=np.int32)
    walks[1, 6:] = walks[2, 1:] = -1
    tables = [(rng.normal(size=(12, dim)) * length / dim**0.5).astype(np.float32) for _ in range(2)]
    plan = planned(backend, walks, 12, window)
    trained = [backend.xp.asarray(table.copy()) for table in tables]
    use = row_use(backend.xp.ones(12))
    backend.kernels.skipgram_pass(backend.xp.asarray(walks), plan, *trained, use, 0.1, 0.02)
    expected = [table.astype(float) for table in tables]
    reference_pass(walks, to_host(plan), *expected, 0.1, 0.02, score_in_turn=backend.on_gpu)
    for before, after, wanted in zip(tables, trained, expected, strict=True):
        assert np.abs(wanted - before).max() > 0.01
        np.testing.assert_allclose(to_host(after), wanted, atol=2e-5 * length**2)


def test_plans_agree_across_devices(cpu, cuda):
    walks = np.array([[0, 1, 2, 3, 4, 5], [6, 7, 2, -1, -1, -1]], dtype=np.int32)
    np.testing.assert_array_equal(planned(cpu, walks, 8, 4), to_host(planned(cuda, walks, 8, 4)))


def test_windows_shrink_uniformly_and_negatives_are_distinct(cpu):
    walks = np.random.default_rng(0).integers(50, size=(2000, 21), dtype=np.int32)
    plan = planned(cpu, walks, 50, 5).reshape(2000, 21, PLAN_SLOTS)
    np.testing.assert_array_equal(plan[:, :, 0], walks)
    reach = 10 - plan[:, 10, TARGETS]
    np.testing.assert_array_equal(plan[:, 10, TARGETS + 1], 11 + reach)
    np.testing.assert_allclose(np.bincount(reach) / 2000, [0] + [0.2] * 5, atol=0.03)
    targets = np.sort(plan[:, :, :TARGETS], axis=2)
    assert not ((targets[..., 1:] == targets[..., :-1]) & (targets[..., 1:] >= 0)).any()
    assert (targets >= 0).mean() > 0.9


def test_noise_follows_counts_to_the_three_quarters(backend):
    counts = np.array([0, 16, 81, 0, 1])
    table = to_host(noise_table(backend.xp.asarray(counts)))
    np.testing.assert_allclose(
        np.bincount(table) / len(table), np.array([0, 8, 27, 0, 1]) / 36, 1e-3
    )


def community_auc(backend, nodes, hub):
    rng = np.random.default_rng(0)
    same = np.arange(nodes)[:, None] % 4 == np.arange(nodes) % 4
    edges = np.triu(rng.random(same.shape) < np.where(same, 32, 1) / nodes, 1)
    edges[0, 1:] |= hub
    walks = random_walks(csr(backend, (edges | edges.T) * 1.0), 10, 40, seed=0)
    vectors = to_host(train_skipgram(walks, nodes, SkipGramSettings(dim=20), seed=0)[0])
    assert not vectors[:, 20:].any()
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return auc(same.ravel(), (vectors @ vectors.T).ravel())


@pytest.mark.parametrize(
    ("nodes", "hub", "gensim_auc"),
    [(60, False, 0.998), pytest.param(2000, True, 0.940, marks=pytest.mark.hardware)],
)
def test_communities_are_learnt_as_well_as_by_gensim(backend, nodes, hub, gensim_auc):
    assert community_auc(backend, nodes, hub) > gensim_auc - 0.02


@pytest.mark.hardware
def test_a_star_does_not_diverge(backend):
    star = np.zeros((3000, 3000))
    star[0, 1:] = star[1:, 0] = 1
    walks = random_walks(csr(backend, star), 5, 40, seed=0)
    vectors = to_host(train_skipgram(walks, 3000, SkipGramSettings(), seed=0)[0])
    assert np.linalg.norm(vectors, axis=1).max() < 20
