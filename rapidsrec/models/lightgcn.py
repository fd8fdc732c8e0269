"""LightGCN (He et al., 2020). With no layers and no degree features it is BPR-MF.

    vectors = mean over k in 0..layers of A^k (E + F W + X), score(u, i) = vectors[u] . vectors[i]

A is the symmetrically normalised graph, E the free embeddings, F the items' degree features and X
their content: fixed, and cut to the embedding's width.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch.nn import functional

from rapidsrec.backend import Array
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.ops.arrays import derive_seed, ratio
from rapidsrec.ops.autograd import MeanOfPowers, PairDots, to_array, to_tensor
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.sampling import ranking_batch
from rapidsrec.ops.tables import pair_dots, random_table, tiled_like, unit_rows
from rapidsrec.progress import Stages
from rapidsrec.settings import MAX_DIM, MAX_SEED, Settings, within
from rapidsrec_kernels import ROW_MULTIPLE

INITIAL_NORM = 0.1
# At unit scale the features, whose weights every item shares, swamp the free embeddings.
FEATURE_SCALE = 0.03


@dataclass(frozen=True, kw_only=True)
class FactorSettings(Settings):
    dim: int = within(1, MAX_DIM, default=512)
    loss: Literal["bpr", "bce", "hinge"] = "bpr"
    negatives: int = within(1, 64, default=3)
    batch: int = within(1, 1 << 22, default=131_072)
    steps: int = within(1, 1_000_000, default=100)
    min_epochs: int = within(0, 10_000, default=25)  # adds steps on a graph of many batches
    learning_rate: float = within(1e-6, 1, default=0.04)
    l2: float = within(0, 1000, default=0.05)  # weight decay times the number of edges
    seed: int = within(0, MAX_SEED, default=0)

    def step_count(self, edges: int) -> int:
        return max(self.steps, self.min_epochs * edges // self.batch)


@dataclass(frozen=True, kw_only=True)
class LightGCNSettings(FactorSettings):
    layers: int = within(0, 8, default=2)
    degree_features: bool = True
    content_weight: float = within(0, 100, default=0.0)


def degree_features(graph: Graph) -> Array:
    """Standardised log counts of each item's readers, references and citers; zeros for users."""
    xp = graph.backend.xp
    matrices = (graph.reads.T, graph.citations, graph.citations.T)
    logs = xp.log1p(xp.stack([matrix.degrees for matrix in matrices], axis=1).astype(np.float64))
    spread = logs.std(axis=0)
    features = xp.zeros((graph.node_count, 3), dtype=np.float32)
    features[graph.user_count :] = ratio(logs - logs.mean(axis=0), spread * (spread > 1e-9))
    return features * np.float32(FEATURE_SCALE)


class LightGCN(torch.nn.Module):
    """Vectors are tiled as in `ops.tables`: (tiles, nodes, width)."""

    def __init__(
        self, adjacency: Csr, features: Array | None, settings: LightGCNSettings, seed: int
    ) -> None:
        super().__init__()
        self.adjacency, self.layers = adjacency.symmetrically_normalised(), settings.layers
        backend, nodes = adjacency.backend, adjacency.shape[0]
        bound = INITIAL_NORM * (3 / settings.dim) ** 0.5
        table = random_table(backend, nodes, settings.dim, bound, seed)
        self.embedding = torch.nn.Parameter(to_tensor(table))
        self.content: torch.Tensor | None = None
        self.projection: torch.nn.Parameter | None = None
        if features is not None:
            count = features.shape[1]
            projection = random_table(backend, count, settings.dim, bound, seed + 1)
            self.projection = torch.nn.Parameter(to_tensor(projection))
            # Propagation is linear, so the few feature columns need it only once.
            padded = backend.table(1, nodes, ROW_MULTIPLE)
            padded[0, :, :count] = features
            self.smoothed_features = self._propagate(to_tensor(padded))[:, :, :count].contiguous()

    def add_content(self, rows: Array) -> None:
        """Centre the last nodes' embeddings on `rows`, rather than on zero."""
        table = to_array(self.embedding, self.adjacency.backend)
        self.content = to_tensor(tiled_like(table, rows, table.shape[1] - len(rows)))

    def _propagate(self, table: torch.Tensor) -> torch.Tensor:
        return MeanOfPowers.apply(table, self.adjacency, self.layers) if self.layers else table

    def vectors(self) -> torch.Tensor:
        free = self.embedding
        vectors = self._propagate(free if self.content is None else free + self.content)
        if self.projection is None:
            return vectors
        add = vectors.baddbmm_ if self.layers else vectors.baddbmm
        return add(self.smoothed_features.expand(len(vectors), -1, -1), self.projection)

    def forward(self, left: Array, right: Array) -> torch.Tensor:
        """The scores of pairs of nodes."""
        return PairDots.apply(self.vectors(), left, right)


def ranking_loss(scores: torch.Tensor, loss: str) -> torch.Tensor:
    """`scores` has a row per edge: the positive, then its negatives."""
    positive, negative = scores[:, :1], scores[:, 1:]
    if loss == "bce":
        return functional.softplus(-positive).mean() + functional.softplus(negative).mean()
    if loss == "hinge":
        return functional.relu(1 + negative - positive).mean()
    return functional.softplus(negative - positive).mean()


class Trainer:
    def __init__(self, graph: Graph, settings: LightGCNSettings, seed: int) -> None:
        self.graph, self.settings, self.seed = graph, settings, seed
        features = degree_features(graph) if settings.degree_features else None
        self.model = LightGCN(graph.union(), features, settings, seed)
        if settings.content_weight and graph.content is not None:
            rows = unit_rows(graph.content[:, : settings.dim])
            self.model.add_content(rows * np.float32(settings.content_weight))
        self.optimizer = torch.optim.Adam(
            self.model.parameters(),
            settings.learning_rate,
            weight_decay=settings.l2 / graph.reads.nnz,
            fused=True,
        )

    def step(self, number: int) -> None:
        graph, settings = self.graph, self.settings
        seed = derive_seed(self.seed, graph.node_count + number)
        users, items = ranking_batch(graph.reads, settings.batch, settings.negatives, seed)
        left = graph.backend.xp.repeat(users, items.shape[1])
        scores = self.model(left, items.ravel() + graph.user_count)
        ranking_loss(scores.view(items.shape), settings.loss).backward()
        self.optimizer.step()
        self.optimizer.zero_grad()

    def vectors(self) -> Array:
        with torch.no_grad():
            return to_array(self.model.vectors(), self.graph.backend)


def train_lightgcn(
    graph: Graph, settings: LightGCNSettings, seed: int, stages: Stages, stage_name: str
) -> Array:
    """The final vectors of users, then items, as a tiled table."""
    steps = settings.step_count(graph.reads.nnz)
    with stages.stage(stage_name, steps, "steps") as advance:
        trainer = Trainer(graph, settings, derive_seed(seed, settings.seed))
        for number in range(steps):
            trainer.step(number)
            advance(1)
        return trainer.vectors()


def node_scores(vectors: Array, graph: Graph, pairs: Pairs) -> Array:
    return pair_dots(vectors, pairs.users, pairs.items + graph.user_count)
