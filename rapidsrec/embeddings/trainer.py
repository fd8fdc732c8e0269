"""Training node vectors so that a user's items score above the others."""

from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional

from rapidsrec.data.graph import Graph
from rapidsrec.embeddings.adam import Adam
from rapidsrec.embeddings.factors import FactorSettings
from rapidsrec.ops.arrays import derive_seed, ratio
from rapidsrec.ops.autograd import PairDots, sharing_stream, to_array
from rapidsrec.ops.backend import Array
from rapidsrec.ops.sampling import ranking_batch
from rapidsrec.ops.tables import untiled
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context

# Cosines are multiplied by this, so that a loss can tell a sure pair from a likely one.
COSINE_SCALE = 10.0
# At unit scale the features, whose weights every item shares, swamp the free embeddings.
FEATURE_SCALE = 0.03


def degree_features(graph: Graph) -> Array:
    """The standardised logs of `Graph.item_degrees`, as a row per node. Users get zeros."""
    xp, degrees = graph.backend.xp, list(graph.item_degrees().values())
    logs = xp.log1p(xp.stack(degrees, axis=1).astype(np.float64))
    spread = logs.std(axis=0)
    features = xp.zeros((graph.node_count, len(degrees)), dtype=np.float32)
    features[graph.user_count :] = ratio(logs - logs.mean(axis=0), spread * (spread > 1e-9))
    return features * np.float32(FEATURE_SCALE)


def ranking_loss(scores: torch.Tensor, loss: str) -> torch.Tensor:
    """`scores` has a row per edge: the positive, then its negatives."""
    positive, negative = scores[:, :1], scores[:, 1:]
    if loss == "bce":
        return functional.softplus(-positive).mean() + functional.softplus(negative).mean()
    if loss == "hinge":
        return functional.relu(1 + negative - positive).mean()
    return functional.softplus(negative - positive).mean()


class Trainer:
    """`model(nodes, seed)` gives a tiled table of all nodes, which need only be right at `nodes`.

    `nodes` is None when the final vectors are wanted.
    """

    def __init__(
        self, model: torch.nn.Module, graph: Graph, settings: FactorSettings, seed: int
    ) -> None:
        self.model, self.graph, self.settings, self.seed = model, graph, settings, seed
        self.steps, self.batch = settings.schedule(graph.interactions.nnz)
        self.optimizer = Adam(model, settings.l2 / graph.interactions.nnz)

    def _vectors(self, nodes: list[Array] | None, seed: int) -> torch.Tensor:
        table = self.model(nodes, seed)
        if not self.settings.normalise:
            return table
        squares = table.square().sum(dim=(0, 2), keepdim=True)
        return table * (COSINE_SCALE / (squares + 1e-12)).sqrt()

    def step(self, number: int) -> torch.Tensor:
        """Returns the loss."""
        graph, settings = self.graph, self.settings
        seed = derive_seed(self.seed, graph.node_count + number)
        users, items = ranking_batch(graph.interactions, self.batch, settings.negatives, seed)
        left, right = (
            graph.backend.xp.repeat(users, items.shape[1]),
            items.ravel() + graph.user_count,
        )
        scores = PairDots.apply(self._vectors([users, right], seed), left, right)
        loss = ranking_loss(scores.view(items.shape), settings.loss)
        loss.backward()
        left = (1 - number / self.steps) / settings.cooldown if settings.cooldown else 1
        self.optimizer.step(settings.learning_rate * min(left, 1))
        return loss.detach()

    def vectors(self) -> Array:
        with torch.no_grad():
            return untiled(to_array(self._vectors(None, self.seed), self.graph.backend))


def train(
    name: str,
    build: Callable[[int], torch.nn.Module],
    graph: Graph,
    settings: FactorSettings,
    context: Context,
) -> Bundle:
    """The vectors of users, then items, and each step's loss. `build` takes a seed."""
    seed, losses = derive_seed(context.seed, settings.seed), []
    steps = settings.schedule(graph.interactions.nnz)[0]
    with context.stage(name, steps, "steps") as advance, sharing_stream(graph.backend):
        trainer = Trainer(build(seed), graph, settings, seed)
        for number in range(trainer.steps):
            losses.append(trainer.step(number))
            advance(1)
        return {"vectors": trainer.vectors(), "loss": to_array(torch.stack(losses), graph.backend)}
