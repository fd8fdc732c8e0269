"""DeepWalk (Perozzi et al., 2014) and Node2Vec (Grover and Leskovec, 2016)."""

from dataclasses import dataclass

from rapidsrec.backend import Array
from rapidsrec.models.skipgram import SkipGramSettings, train_skipgram
from rapidsrec.ops.arrays import derive_seed
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.walks import walk_starts
from rapidsrec.progress import Stages
from rapidsrec.settings import within


@dataclass(frozen=True, kw_only=True)
class WalkSettings(SkipGramSettings):
    walks: int = within(1, 10_000, default=10)
    length: int = within(2, 10_000, default=40)
    weighted: bool = False
    p: float = within(1e-6, 1e6, default=1.0)
    q: float = within(1e-6, 1e6, default=1.0)


def embed_nodes(graph: Csr, settings: WalkSettings, seed: int, stages: Stages) -> Array:
    """Skip-gram's input and output tables, learnt from walks that start at every node."""
    nodes = graph.shape[0]
    with stages.stage("walks", nodes * settings.walks * (settings.length - 1), "steps"):
        walk_seed = derive_seed(seed, 0)
        walks = stages.engine.walks(
            graph,
            walk_starts(graph.backend, nodes, settings.walks, walk_seed),
            settings.length,
            walk_seed,
            weighted=settings.weighted,
            p=settings.p,
            q=settings.q,
        )
    with stages.stage("skip-gram", walks.size * settings.epochs, "tokens") as advance:
        return train_skipgram(walks, nodes, settings, derive_seed(seed, 1), advance)
