"""Random-walk embeddings: eleven columns per block, and eleven across the blocks."""

from dataclasses import replace

import numpy as np

from rapidsrec.data.graph import Graph, GraphChoice, Pairs
from rapidsrec.embeddings.deepwalk import WalkSettings, embed_nodes
from rapidsrec.features.common.family import Columns, FirstStageModel
from rapidsrec.features.common.scores import across, pair_norms, rank_columns
from rapidsrec.ops.arrays import Advance, derive_seed, ratio
from rapidsrec.ops.backend import Array
from rapidsrec.ops.tables import copy_table, pair_distances
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.settings import MAX_SEED, Settings, table_list, within


class Block(WalkSettings):
    graph: GraphChoice = "full"
    read_weight: float = within(1e-6, 1e6, default=3.0)  # against 1 for a link, if `weighted`
    seed: int = within(0, MAX_SEED, default=202)

    def memory(self, graph: Graph, tables: int) -> int:
        """The tables that are kept, or as much as makes room for the walks while they train."""
        return graph.node_count * max(4 * tables * self.dim, self.walks * self.length)


class Config(Settings):
    blocks: tuple[Block, ...] = table_list(Block())


Prepared = list[tuple[Block, Array]]


def embed_block(graph: Graph, block: Block, context: Context) -> Bundle:
    """Skip-gram's input and output tables."""
    union = graph.union(block.graph, block.read_weight)
    seeded = replace(context, seed=derive_seed(context.seed, block.seed))
    return {"vectors": embed_nodes(union, block, seeded)}


def input_vectors(graph: Graph, block: Block, context: Context) -> Bundle:
    return {"vectors": copy_table(embed_block(graph, block, context)["vectors"][:1])}


def models(config: Config) -> list[FirstStageModel]:
    return [FirstStageModel(input_vectors, block) for block in config.blocks]


def memory(config: Config, graph: Graph, content: int) -> int:
    return sum(block.memory(graph, tables=1) for block in config.blocks)


def width(config: Config, graph: Graph, content: int) -> int:
    return 12 * len(config.blocks)


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Prepared:
    return [(block, model["vectors"]) for block, model in zip(config.blocks, trained, strict=True)]


def columns(prepared: Prepared, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    blocks = []
    for number, (block, vectors) in enumerate(prepared, 1):
        dot, l1, l2 = pair_distances(vectors[0], pairs.users, pairs.items + graph.user_count)
        user_norm, item_norm = pair_norms(vectors, graph, pairs)
        own = {
            "dot": dot,
            "cosine": ratio(dot, user_norm * item_norm),
            "mean_product": dot / np.float32(block.dim),
            "mean_gap": l1 / np.float32(block.dim),
            "l2": l2,
        }
        for score in ("dot", "cosine"):
            own |= {f"{score}_{k}": v for k, v in rank_columns(own[score], pairs).items()}
        yield from ((f"block{number}_{name}", column) for name, column in own.items())
        blocks.append(own)
        advance(len(pairs) // len(prepared))
    every = ("mean", "std", "max", "min")
    yield from across("cosine", [own["cosine"] for own in blocks], every)
    yield from across("dot", [own["dot"] for own in blocks], ("mean", "std"))
    if pairs.comparable:
        percentiles = [own["cosine_user_percentile"] for own in blocks]
        yield from across("percentile", percentiles, every)
        yield "agree", graph.backend.xp.stack([rank >= 0.5 for rank in percentiles]).sum(axis=0)
