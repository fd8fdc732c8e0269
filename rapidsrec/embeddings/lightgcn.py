"""LightGCN (He et al., 2020). With no layers and no degree features it is BPR-MF.

    vectors = mean over k in 0..layers of A^k (E + F W + X), score(u, i) = vectors[u] . vectors[i]

A is the symmetrically normalised graph, E the free embeddings, F the items' degree features and X
their content. That is cut to the embedding's width, or with `content_rate` learns a projection.
"""

from functools import partial

import numpy as np
import torch
from torch.nn import functional

from rapidsrec.data.graph import Graph
from rapidsrec.embeddings.factors import LightGCNSettings
from rapidsrec.embeddings.trainer import degree_features, train
from rapidsrec.ops.autograd import MeanOfPowers, to_tensor
from rapidsrec.ops.backend import Array
from rapidsrec.ops.tables import padded_width, random_table, unit_rows
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context

INITIAL_NORM = 0.1


class _Content(torch.nn.Module):
    """Adds the items' content to a tiled table."""

    def __init__(self, graph: Graph, settings: LightGCNSettings, table: Array) -> None:
        super().__init__()
        assert graph.content is not None
        self.rate, self.first_item = settings.content_rate, graph.user_count
        rows = unit_rows(graph.content if self.rate else graph.content[:, : settings.dim])
        self.rows, (tiles, _, width) = to_tensor(rows), table.shape
        start = torch.eye(rows.shape[1], tiles * width, device=self.rows.device)
        self.is_used = torch.arange(tiles * width, device=start.device) < settings.dim
        lengths = (self.rows @ (start * self.is_used)).norm(dim=1)
        self.start = start * settings.content_weight / lengths[lengths > 0].mean().nan_to_num(1.0)
        if self.rate:
            self.change = torch.nn.Parameter(torch.zeros_like(start))
        else:
            self.rows = self.rows @ (self.start * self.is_used)

    def forward(self, table: torch.Tensor) -> torch.Tensor:
        rows = self.rows
        if self.rate:
            rows = rows @ ((self.start + self.rate * self.change) * self.is_used)
        tiled = rows.view(len(rows), len(table), -1).transpose(0, 1)
        return table + functional.pad(tiled, (0, 0, self.first_item, 0))


class LightGCN(torch.nn.Module):
    """Vectors are tiled as in `ops.tables`: (tiles, nodes, width)."""

    def __init__(self, graph: Graph, settings: LightGCNSettings, seed: int) -> None:
        super().__init__()
        self.graph, self.layers = graph, settings.depth(graph)
        backend, nodes = graph.backend, graph.node_count
        bound = INITIAL_NORM * (3 / settings.dim) ** 0.5
        table = random_table(backend, nodes, settings.dim, bound, seed)
        self.embedding = torch.nn.Parameter(to_tensor(table))
        if settings.batch_l2:  # its expected gradient, for one negative per edge
            edges, xp = graph.interactions, backend.xp
            shares = [edges.degrees / edges.nnz, edges.T.degrees / edges.nnz + 1 / graph.item_count]
            decay = to_tensor((settings.batch_l2 * xp.concatenate(shares)).astype(np.float32))
            weights = self.embedding.detach()
            self.embedding.register_hook(lambda gradient: gradient.addcmul(weights, decay[:, None]))
        self.content: torch.nn.Module | None = None
        if settings.content_weight and graph.content is not None:
            self.content = _Content(graph, settings, table)
        self.projection: torch.nn.Parameter | None = None
        if settings.degree_features:
            features = degree_features(graph)
            count = features.shape[1]
            projection = random_table(backend, count, settings.dim, bound, seed + 1)
            self.projection = torch.nn.Parameter(to_tensor(projection))
            # Propagation is linear, so the few feature columns need it only once.
            padded = backend.table(1, nodes, padded_width(count))
            padded[0, :, :count] = features
            self.smoothed_features = self._propagate(to_tensor(padded))[:, :, :count].contiguous()

    def _propagate(self, table: torch.Tensor) -> torch.Tensor:
        if not self.layers:
            return table
        return MeanOfPowers.apply(table, self.graph.normalised_union, self.layers)

    def forward(self, nodes: list[Array] | None = None, seed: int = 0) -> torch.Tensor:
        free = self.embedding
        vectors = self._propagate(free if self.content is None else self.content(free))
        if self.projection is None:
            return vectors
        add = vectors.baddbmm_ if self.layers else vectors.baddbmm
        return add(self.smoothed_features.expand(len(vectors), -1, -1), self.projection)


def train_lightgcn(graph: Graph, settings: LightGCNSettings, context: Context) -> Bundle:
    name = "LightGCN" if settings.layers else "BPR-MF"
    return train(name, partial(LightGCN, graph, settings), graph, settings, context)
