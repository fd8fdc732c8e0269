"""Each user's best unread items: retrieved and reranked, or popular ones for a stranger."""

from collections import deque
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from rapidsrec.backend import Array, to_host
from rapidsrec.bundle import Bundle
from rapidsrec.engines.builtin import Columns
from rapidsrec.ops.arrays import places_in_runs
from rapidsrec.ops.ranks import best_first
from rapidsrec.progress import Stages
from rapidsrec.runtime import Runtime
from rapidsrec.serving.fitted import Fitted
from rapidsrec.stack.retrieval import first_unread
from rapidsrec.stack.scoring import batch_size

PAIRS_PER_BLOCK = 1 << 20
SOURCES = pa.array(["popular", "model"])


def block_lists(
    fitted: Fitted, users: Array, k: int, allowed: Array | None, stages: Stages
) -> Bundle:
    """Rows sorted by `place` in `users`, and then by `rank`. Only the spare user may repeat."""
    graph, retriever, xp = fitted.data.graph, fitted.retriever(stages.engine), stages.backend.xp
    has_edges = graph.normalised_union.degrees[users] > 0
    strangers, known = xp.flatnonzero(~has_edges), xp.flatnonzero(has_edges)
    places, items, scores = [known[:0]], [users[:0]], [xp.empty(0, dtype=np.float32)]
    if len(strangers):
        order = (
            retriever.popular if allowed is None else retriever.popular[allowed[retriever.popular]]
        )
        at, popular = first_unread(graph, users[strangers], order, k)
        share = graph.reads.T.degrees[popular] / (graph.user_count - 1)
        places, items, scores = [strangers[at]], [popular], [share.astype(np.float32)]
    if len(known):
        known = known[xp.argsort(users[known])]
        with stages.stage("retrieval", len(known), "users"):
            pairs = retriever.candidates(users[known], 2 * k, allowed)
        if len(pairs):
            scores.append(fitted.ranker.predict(fitted.features.matrix(pairs, stages), stages))
            places.append(known[xp.searchsorted(users[known], pairs.users)])
            items.append(pairs.items)
    place, item, score = map(xp.concatenate, (places, items, scores))
    order, ranks = best_first(score, place)
    top = order[ranks < k]
    return {
        "place": place[top],
        "item": item[top],
        "score": score[top],
        "ranked": has_edges[place[top]],
    }


def recommendations(
    fitted: Fitted, users: pa.Array, k: int, allowed: np.ndarray | None, runtime: Runtime
) -> Iterator[Columns]:
    """Rows of user, item, rank, score and source for distinct ids, a block at a time."""
    data, upload, settings = fitted.data, runtime.stages.backend.xp.asarray, fitted.recipe.ranking
    k, nodes = min(k, len(data.items)), data.users.nodes(users)
    per_user = max(settings.candidates, 2 * k) + settings.similar
    pairs = min(
        batch_size(fitted.ranker, per_user * len(users), runtime.worker_count), PAIRS_PER_BLOCK
    )
    size, mask = max(pairs // per_user, 1), None if allowed is None else upload(allowed)

    def rows(first: int, lists: Bundle) -> Columns:
        places = to_host(lists["place"])
        return {
            "user": users.take(places + first),
            "item": data.items.ids.take(to_host(lists["item"])),
            "rank": places_in_runs(places) + 1,
            "score": to_host(lists["score"]),
            "source": SOURCES.take(to_host(lists["ranked"]).astype(np.int8)),
        }

    waiting: deque = deque()
    firsts = range(0, max(len(users), 1), size)
    for first in firsts:
        block = upload(nodes[first : first + size])
        waiting.append((first, runtime.start("lists", None, block_lists, fitted, block, k, mask)))
        while waiting and (len(waiting) > runtime.worker_count or first == firsts[-1]):
            start, wait = waiting.popleft()
            yield rows(start, wait())
