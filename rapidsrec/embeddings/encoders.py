"""GraphSAGE (Hamilton et al., 2017) and HGT (Hu et al., 2020), from PyG's layers.

A node's input is a free embedding, plus a projection of its degrees and content. Each layer adds
to it what its neighbours send: all of them, or a sample that the engine draws for each step.
"""

from itertools import product

import numpy as np
import torch
from torch import nn

from rapidsrec.data.graph import Graph
from rapidsrec.embeddings.factors import EncoderSettings
from rapidsrec.embeddings.trainer import degree_features, train
from rapidsrec.engines.credits import credit
from rapidsrec.engines.sampling import Sampler
from rapidsrec.errors import needs_extra
from rapidsrec.ops.arrays import derive_seed, distinct
from rapidsrec.ops.autograd import to_tensor
from rapidsrec.ops.backend import Array
from rapidsrec.ops.tables import padded_width, unit_rows
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context

with needs_extra("the encoder family", "encoders"):
    from torch_geometric.nn import HGTConv, SAGEConv

INITIAL_SPREAD = 0.05
# The final vectors come from a sample that is this many times as wide as in training.
FINAL_FANOUT = 4
KINDS = ("user", "item")


class _Hgt(nn.Module):
    """HGTConv on nodes that are numbered together, users first."""

    def __init__(self, dim: int, users: int) -> None:
        super().__init__()
        self.users, self.relations = users, [(a, "to", b) for a, b in product(KINDS, KINDS)]
        self.layer = HGTConv(dim, dim, (list(KINDS), self.relations), heads=2 - dim % 2)

    def forward(self, rows: torch.Tensor, edges: torch.Tensor) -> torch.Tensor:
        is_item = edges >= self.users
        local, relation = edges - self.users * is_item, 2 * is_item[0] + is_item[1]
        typed = {name: local[:, relation == at] for at, name in enumerate(self.relations)}
        out = self.layer({"user": rows[: self.users], "item": rows[self.users :]}, typed)
        return torch.cat([out[kind] for kind in KINDS])


class Encoder(nn.Module):
    def __init__(
        self, graph: Graph, settings: EncoderSettings, sampler: Sampler, seed: int
    ) -> None:
        super().__init__()
        self.settings, self.sampler, dim = settings, sampler, settings.dim
        self.union = graph.union("full", settings.read_weight)
        features = to_tensor(degree_features(graph))
        if graph.content is not None:
            content = nn.functional.pad(
                to_tensor(unit_rows(graph.content)), (0, 0, graph.user_count, 0)
            )
            features = torch.cat([features, content], dim=1)
        self.features = features
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.embedding = nn.Parameter(INITIAL_SPREAD * torch.randn(graph.node_count, dim))
            self.projection = nn.Linear(features.shape[1], dim, bias=False)
            self.layers = nn.ModuleList(
                SAGEConv(dim, dim) if settings.kind == "sage" else _Hgt(dim, graph.user_count)
                for _ in range(settings.layers)
            )
        self.to(features.device)

    def _edges(self, nodes: list[Array] | None, seed: int) -> list[tuple[Array, Array]]:
        """For each layer, the senders and receivers that the next layer, or `nodes`, depend on."""
        union, settings, xp = self.union, self.settings, self.union.backend.xp
        if not settings.fanout:
            return [(union.indices, union.rows)] * settings.layers
        fanout = settings.fanout * (1 if nodes else FINAL_FANOUT)
        reached, edges = nodes or [xp.arange(union.shape[0], dtype=np.int32)], []
        for layer in range(settings.layers):
            wanted = distinct(xp.concatenate(reached))
            receivers, senders = self.sampler.neighbours(
                union, wanted, fanout, derive_seed(seed, layer), weighted=settings.biased
            )
            reached = [wanted, senders]
            edges.append((senders, receivers))
        return edges[::-1]

    def forward(self, nodes: list[Array] | None, seed: int) -> torch.Tensor:
        rows = self.embedding + self.projection(self.features)
        for layer, ends in zip(self.layers, self._edges(nodes, seed), strict=True):
            rows = rows + layer(rows.tanh(), torch.stack(list(map(to_tensor, ends))).long())
        return nn.functional.pad(rows, (0, padded_width(rows.shape[1]) - rows.shape[1]))[None]


def train_encoder(graph: Graph, settings: EncoderSettings, context: Context) -> Bundle:
    def build(seed: int) -> Encoder:
        credit("PyG")
        return Encoder(graph, settings, context.engine.sampler, seed)

    name = {"sage": "GraphSAGE", "hgt": "HGT"}[settings.kind]
    return train(name, build, graph, settings, context)
