"""DeepWalk (Perozzi et al., 2014) and Node2Vec (Grover and Leskovec, 2016)."""

from rapidsrec.embeddings.skipgram import SkipGramSettings, train_skipgram
from rapidsrec.ops.arrays import derive_seed
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.walks import walk_starts
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.settings import within


class WalkSettings(SkipGramSettings):
    walks: int = within(1, 10_000, default=10)
    length: int = within(2, 10_000, default=40)
    weighted: bool = False
    p: float = within(1e-6, 1e6, default=1.0)
    q: float = within(1e-6, 1e6, default=1.0)


def embed_nodes(graph: Csr, settings: WalkSettings, context: Context) -> Array:
    """Skip-gram's input and output tables, learnt from walks that start at every node."""
    nodes = graph.shape[0]
    with context.stage("walks", nodes * settings.walks * (settings.length - 1), "steps"):
        walk_seed = derive_seed(context.seed, 0)
        walks = context.engine.sampler.walks(
            graph,
            walk_starts(graph.backend, nodes, settings.walks, walk_seed),
            settings.length,
            walk_seed,
            weighted=settings.weighted,
            p=settings.p,
            q=settings.q,
        )
    with context.stage("skip-gram", walks.size * settings.epochs, "tokens") as advance:
        return train_skipgram(walks, nodes, settings, derive_seed(context.seed, 1), advance)
