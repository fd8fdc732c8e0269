"""Each item's most similar items."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from rapidsrec.engines.tables import Batch
from rapidsrec.errors import SettingError, check_known
from rapidsrec.model.fitted import FittedModel
from rapidsrec.ops.backend import Array, to_host
from rapidsrec.ops.ranks import best_first
from rapidsrec.runtime.context import Context

CANDIDATES = 100  # by each way, or k if that is more
PAIRS_PER_BLOCK = {"cpu": 1 << 20, "cuda": 1 << 24}


def check_way(fitted: FittedModel, by: str) -> None:
    check_known("way to compare", [by], ("both", "behaviour", "content"))
    if by == "content" and fitted.dataset.graph.content is None:
        raise SettingError("the model has no item features in use, so compare by behaviour")


def similar_items(
    fitted: FittedModel,
    ids: pa.Array,
    k: int,
    by: str,
    allowed: Array | None,
    context: Context,
) -> Iterator[Batch]:
    """Rows of item, similar, rank and score for distinct, known ids, a block at a time."""
    check_way(fitted, by)
    items, xp = fitted.dataset.items, context.backend.xp
    count = min(max(k, CANDIDATES), len(items))
    size = PAIRS_PER_BLOCK[context.backend.name] // count + 1
    for first in range(0, max(len(ids), 1), size):
        block = ids[first : first + size]
        nodes = xp.asarray(items.vocabulary.nodes(block))
        places, found, scores = nodes, nodes, xp.empty(0, dtype=np.float32)
        with context.stage("similar items", len(block), "items"):
            if len(block):
                order, how = xp.argsort(nodes), (count, by, allowed, context.engine.estimators)
                pairs, scores = fitted.likeness.scored(nodes[order], *how)
                places, found = order[xp.searchsorted(nodes[order], pairs.users)], pairs.items
            best, ranks = best_first(scores, places)
        top = best[ranks < k]
        yield {
            "item": block.take(to_host(places[top])),
            "similar": items.ids.take(to_host(found[top])),
            "rank": to_host(ranks[ranks < k]) + 1,
            "score": to_host(scores[top]),
        }
