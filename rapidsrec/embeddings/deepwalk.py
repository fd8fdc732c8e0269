"""DeepWalk (Perozzi et al., 2014) and Node2Vec (Grover and Leskovec, 2016)."""

from rapidsrec.embeddings.skipgram import SkipGramSettings, train_skipgram
from rapidsrec.ops.arrays import derive_seed
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.memory import COMPILED_CODE
from rapidsrec.ops.tables import padded_width
from rapidsrec.ops.walks import walk_starts
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.settings import within
from rapidsrec_kernels.portable.sampling import PLAN_SLOTS

PER_NODE = 200  # bytes, for its counts, its slots in the noise table and its id


class WalkSettings(SkipGramSettings):
    walks: int = within(1, 10_000, default=10)
    length: int = within(2, 10_000, default=40)
    weighted: bool = False
    p: float = within(1e-6, 1e6, default=1.0)
    q: float = within(1e-6, 1e6, default=1.0)


def embedding_memory(graph: Csr, settings: WalkSettings) -> dict[str, int]:
    """About how many bytes `embed_nodes` takes, by what to change to lower them."""
    nodes, on_host = graph.shape[0], not graph.backend.on_gpu
    tokens = nodes * settings.walks * settings.length
    plan = 4 * PLAN_SLOTS * min(tokens, graph.backend.kernels.TOKENS_PER_PASS)
    return {
        "the code": COMPILED_CODE * on_host + plan,
        "the walks: lower --walks or --length": 4 * tokens + 4 * nodes * settings.walks,
        "the vectors: lower --dim": nodes * (8 * padded_width(settings.dim) + PER_NODE),
    }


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
