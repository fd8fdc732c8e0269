"""One LightGCN training step against PyG's: sampling, forward, backward and Adam."""

import itertools
import warnings

import torch

from bench.harness import Bench, installed
from bench.results import Results, Row
from rapidsrec.embeddings.factors import LightGCNSettings
from rapidsrec.embeddings.lightgcn import LightGCN
from rapidsrec.embeddings.trainer import Trainer, ranking_loss
from rapidsrec.ops.autograd import to_tensor
from rapidsrec.ops.sampling import ranking_batch


def _pyg(bench: Bench, settings: LightGCNSettings) -> tuple[float, float]:
    """At its fastest: a CSR matrix normalised once, fused Adam, and a batch drawn beforehand.

    Returns a step's seconds, and how far its vectors are from ours on the same weights.
    """
    from torch_geometric import nn

    graph = bench.validation.graph
    matrix = graph.normalised_union
    with warnings.catch_warnings(action="ignore"):
        adjacency = torch.sparse_csr_tensor(
            to_tensor(matrix.indptr),
            to_tensor(matrix.indices),
            to_tensor(matrix.data),
            matrix.shape,
        )
    model = nn.LightGCN(graph.node_count, settings.dim, settings.depth(graph), normalize=False)
    optimizer = torch.optim.Adam(model.to(bench.backend.name).parameters(), fused=True)
    users, items = map(
        to_tensor, ranking_batch(graph.interactions, settings.batch, settings.negatives, 0)
    )
    nodes = torch.cat([users[:, None], items + graph.user_count], dim=1)

    def step() -> None:
        rows = torch.nn.functional.embedding(nodes, model.get_embedding(adjacency))
        user_rows, item_rows = rows.split([1, items.shape[1]], dim=1)
        ranking_loss((user_rows * item_rows).sum(dim=2), "bpr").backward()
        optimizer.step()
        optimizer.zero_grad()

    ours = LightGCN(graph, settings.replace(degree_features=False), 1)
    with torch.no_grad():
        model.embedding.weight.copy_(torch.cat(list(ours.embedding), dim=1))
        difference = (model.get_embedding(adjacency) - torch.cat(list(ours()), dim=1)).abs().max()
    return bench.median_seconds(step, 2), float(difference)


def lightgcn(bench: Bench) -> Results:
    settings, numbers, graph = LightGCNSettings(), itertools.count(), bench.validation.graph
    trainer = Trainer(LightGCN(graph, settings, 1), graph, settings, 1)
    pairs = min(settings.batch, graph.interactions.nnz) * (1 + settings.negatives)
    gathered = settings.dim * (2 * settings.depth(graph) * graph.normalised_union.nnz + 4 * pairs)
    moved = 4 * gathered + 16 * settings.table_bytes(graph)
    yield (
        ours := bench.measure(
            "LightGCN",
            lambda: trainer.step(next(numbers)),
            1,
            "steps",
            moved,
            2 * gathered,
            repeats=5,
        )
    )
    seconds, difference = _pyg(bench, settings) if installed("torch_geometric") else (None, None)
    yield from bench.against(ours, {"PyG": seconds and 1 / seconds}, bench.on_cpu(6) or 3)
    yield Row("LightGCN: largest difference from the peer", difference, None, 1e-6, is_result=True)
