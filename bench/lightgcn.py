"""One LightGCN training step against PyG's: sampling, forward, backward and Adam."""

import itertools
import warnings
from collections.abc import Iterator

import torch

from bench.harness import Bench, Row, installed
from rapidsrec.models.lightgcn import LightGCNSettings, Trainer, ranking_loss
from rapidsrec.ops.autograd import to_tensor
from rapidsrec.ops.sampling import ranking_batch


def _pyg_seconds(bench: Bench, settings: LightGCNSettings) -> float:
    """At its fastest: a CSR matrix normalised once, fused Adam, and a batch drawn beforehand."""
    from torch_geometric.nn import LightGCN

    graph = bench.validation.graph
    matrix = graph.union().symmetrically_normalised()
    with warnings.catch_warnings(action="ignore"):
        adjacency = torch.sparse_csr_tensor(
            to_tensor(matrix.indptr),
            to_tensor(matrix.indices),
            to_tensor(matrix.data),
            matrix.shape,
        )
    model = LightGCN(graph.node_count, settings.dim, settings.layers, normalize=False)
    optimizer = torch.optim.Adam(model.to(bench.backend.name).parameters(), fused=True)
    users, items = map(to_tensor, ranking_batch(graph.reads, settings.batch, settings.negatives, 0))
    nodes = torch.cat([users[:, None], items + graph.user_count], dim=1)

    def step() -> None:
        rows = torch.nn.functional.embedding(nodes, model.get_embedding(adjacency))
        user_rows, item_rows = rows.split([1, items.shape[1]], dim=1)
        ranking_loss((user_rows * item_rows).sum(dim=2), "bpr").backward()
        optimizer.step()
        optimizer.zero_grad()

    return bench.median_seconds(step)


def lightgcn(bench: Bench) -> Iterator[Row]:
    settings, numbers = LightGCNSettings(), itertools.count()
    trainer = Trainer(bench.validation.graph, settings, seed=1)
    ours = bench.median_seconds(lambda: trainer.step(next(numbers)))
    yield Row("LightGCN step, ours: seconds", ours)
    theirs = _pyg_seconds(bench, settings) if installed("torch_geometric") else None
    yield Row("LightGCN step, PyG: seconds", theirs)
    if theirs is not None:
        yield Row("LightGCN step: speed-up", theirs / ours, bench.on_cpu(5) or 2)
