"""Random-walk embeddings: eleven columns per block, and eleven across the blocks."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from rapidsrec.backend import Array
from rapidsrec.data.graph import Graph, GraphChoice, Pairs
from rapidsrec.features import Advance, Columns, FitContext
from rapidsrec.features._scores import across, rank_columns
from rapidsrec.models.deepwalk import WalkSettings, embed_nodes
from rapidsrec.ops.arrays import derive_seed, ratio
from rapidsrec.ops.tables import copy_table, pair_distances, row_norms
from rapidsrec.settings import MAX_SEED, Settings, within


@dataclass(frozen=True, kw_only=True)
class Block(WalkSettings):
    graph: GraphChoice = "full"
    read_weight: float = within(1e-6, 1e6, default=3.0)  # against 1 for a link, if `weighted`
    seed: int = within(0, MAX_SEED, default=202)


@dataclass(frozen=True, kw_only=True)
class Config(Settings):
    blocks: tuple[Block, ...] = (Block(),)


Fitted = list[tuple[Block, Array]]


def embed_block(graph: Graph, block: Block, context: FitContext) -> Array:
    """Skip-gram's input and output tables."""
    union = graph.union(block.graph, block.read_weight)
    return embed_nodes(union, block, derive_seed(context.seed, block.seed), context.stages)


def _input_vectors(graph: Graph, block: Block, context: FitContext) -> Array:
    return copy_table(embed_block(graph, block, context)[0])


def fit(graph: Graph, config: Config, context: FitContext) -> Fitted:
    fitted = []
    for block in context.stages.each("block", config.blocks):
        train = partial(_input_vectors, graph, block, context)
        fitted.append((block, context.checkpoint("walks", block, train)))
    return fitted


def columns(fitted: Fitted, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    item_nodes = pairs.items + graph.user_count
    blocks = []
    for number, (block, vectors) in enumerate(fitted, 1):
        dot, l1, l2 = pair_distances(vectors, pairs.users, item_nodes)
        norms = row_norms(vectors)
        own = {
            "dot": dot,
            "cosine": ratio(dot, norms[pairs.users] * norms[item_nodes]),
            "mean_product": dot / np.float32(block.dim),
            "mean_gap": l1 / np.float32(block.dim),
            "l2": l2,
        }
        for score in ("dot", "cosine"):
            own |= {f"{score}_{k}": v for k, v in rank_columns(own[score], pairs).items()}
        yield from ((f"block{number}_{name}", column) for name, column in own.items())
        blocks.append(own)
        advance(len(pairs) // len(fitted))
    every = ("mean", "std", "max", "min")
    yield from across("cosine", [own["cosine"] for own in blocks], every)
    yield from across("dot", [own["dot"] for own in blocks], ("mean", "std"))
    if pairs.comparable:
        percentiles = [own["cosine_user_percentile"] for own in blocks]
        yield from across("percentile", percentiles, every)
        yield "agree", graph.backend.xp.stack([rank >= 0.5 for rank in percentiles]).sum(axis=0)
