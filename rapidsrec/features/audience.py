"""With user features: how much likelier the item is among users like this one than among all."""

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.embeddings.audiences import Audiences
from rapidsrec.features.common.family import Columns
from rapidsrec.ops.arrays import Advance
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.settings import Settings

Config = Settings
USES_CONTENT = True
SERVES_VISITORS = True


def memory(config: Config, graph: Graph, content: int) -> int:
    return 0 if graph.user_content is None else 16 * graph.node_count * graph.user_content.shape[1]


def width(config: Config, graph: Graph, content: int) -> int:
    return 0 if graph.user_content is None else 3


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Audiences | None:
    return None if graph.user_content is None else Audiences(graph)


def columns(prepared: Audiences | None, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    if prepared is not None:
        yield "lift", (lifts := prepared.lifts(pairs))
        yield "users", lifts * graph.interactions.T.degrees[pairs.items]
        yield "is_described", prepared.is_described[pairs.users]
