import numpy as np

from rapidsrec.embeddings.eigenvectors import leading_eigenvectors
from rapidsrec.ops.backend import to_host
from tests.graphs import csr, dense


def test_it_finds_the_communities_eigenvectors(backend):
    rng, groups = np.random.default_rng(0), np.arange(150) % 3
    edges = np.triu(rng.random((150, 150)) < np.where(groups[:, None] == groups, 0.3, 0.01), 1)
    edges[0] = False
    matrix = csr(backend, (edges + edges.T) * 1.0).normalised(0.5, 0.5, 5)
    table, values = map(to_host, leading_eigenvectors(matrix, 20, 4, seed=0))
    due_values, due_vectors = np.linalg.eigh(dense(matrix))
    np.testing.assert_allclose(values[:3], due_values[:-4:-1], atol=1e-4)
    np.testing.assert_allclose(abs(table[:, :3].T @ due_vectors[:, :-4:-1]), np.eye(3), atol=0.02)
    assert not table[0].any() and table.any(axis=0).sum() == 20
