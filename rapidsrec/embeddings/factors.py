"""The settings of the models that learn by gradient. Reading them does not import PyTorch."""

import math
from typing import Annotated, Literal

from pydantic import Field

from rapidsrec.data.graph import Graph
from rapidsrec.runtime.settings import MAX_DIM, MAX_SEED, Settings, within

MAX_BATCH = 1 << 22
FEWEST_LAYERS, MOST_LAYERS = 3, 5  # for "auto"


class FactorSettings(Settings):
    dim: int = within(1, MAX_DIM, default=512)
    loss: Literal["bpr", "bce", "hinge"] = "bpr"
    normalise: bool = False  # score by cosine
    negatives: int = within(1, 64, default=3)
    batch: int = within(1, MAX_BATCH, default=131_072)
    steps: int = within(1, 1_000_000, default=100)
    min_epochs: int = within(0, 10_000, default=25)
    learning_rate: float = within(1e-6, 1, default=0.04)
    cooldown: float = within(0, 1, default=0.0)  # the last share of steps, as the rate falls to 0
    l2: float = within(0, 1000, default=0.05)  # weight decay times the number of edges
    seed: int = within(0, MAX_SEED, default=0)

    def schedule(self, edges: int) -> tuple[int, int]:
        """The steps and the batch. Every step costs the whole graph, so the batch grows first."""
        wanted = self.min_epochs * edges
        batch = min(max(self.batch, wanted // self.steps), MAX_BATCH)
        return max(self.steps, wanted // batch), batch

    def table_bytes(self, graph: Graph) -> int:
        return 4 * self.dim * graph.node_count


class LightGCNSettings(FactorSettings):
    layers: Annotated[int, Field(ge=0, le=8)] | Literal["auto"] = 2
    degree_features: bool = True
    content_weight: float = within(0, 100, default=0.0)
    content_rate: float = within(0, 100, default=0.0)  # of its projection, over `learning_rate`
    # The paper's penalty on the embeddings in each batch, which grows with a node's degree.
    batch_l2: float = within(0, 1, default=0.0)

    def depth(self, graph: Graph) -> int:
        """For "auto", about as many layers as there are hops between two nodes."""
        if self.layers != "auto":
            return self.layers
        hops = math.log(graph.node_count, max(graph.entry_count / graph.node_count, 2))
        return min(max(int(hops), FEWEST_LAYERS), MOST_LAYERS)


class EncoderSettings(FactorSettings):
    kind: Literal["sage", "hgt"] = "sage"
    dim: int = within(2, MAX_DIM, default=64)
    layers: int = within(1, 4, default=2)
    fanout: int = within(0, 1000, default=0)  # neighbours drawn per node and layer; 0 takes all
    biased: bool = False  # draw them by weight
    read_weight: float = within(1e-6, 1e6, default=3.0)  # against 1 for a link, if `biased`
    learning_rate: float = within(1e-6, 1, default=0.01)
    l2: float = within(0, 1000, default=10.0)
