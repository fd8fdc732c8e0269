"""Item content, reduced to topics."""

import numpy as np

from rapidsrec.embeddings.topics import ContentSettings, as_topics, learn_topics
from rapidsrec.ops.backend import to_host
from tests.graphs import context_on, course_dataset


def test_content_is_kept_only_if_it_bears_on_reading(backend, generated):
    graph = course_dataset(generated, backend).graph
    noise = np.random.default_rng(0).normal(1, size=graph.content.shape).astype(np.float32)
    settings = ContentSettings(topics=8)
    assert (
        learn_topics(graph.interactions, backend.xp.asarray(noise), settings, context_on(backend))
        == {}
    )

    rows = to_host(graph.content)[:-1].astype(float)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    left, singular, _ = np.linalg.svd(rows - rows.mean(0), full_matrices=False)
    expected = left[:, :8] * singular[:8] ** 0.5
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    learnt = learn_topics(graph.interactions, graph.content, settings, context_on(backend))
    topics = to_host(as_topics(graph.content, learnt))
    np.testing.assert_allclose(topics[:-1] @ topics[:-1].T, expected @ expected.T, atol=1e-3)
    assert not topics[-1].any()
