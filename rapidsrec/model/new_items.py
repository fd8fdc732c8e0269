"""New items in lists. The ranker says how high they stand, and their own stacker in what order."""

import numpy as np

from rapidsrec.data.graph import Pairs
from rapidsrec.features.common.new_items import NewItemColumns
from rapidsrec.features.common.paths import sampled_products
from rapidsrec.ops.arrays import distinct
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import pair_keys
from rapidsrec.ops.ranks import best_first
from rapidsrec.ranking.stacker import Stacker
from rapidsrec.runtime.context import Context


class NewItems:
    def __init__(self, columns: NewItemColumns, stacker: Stacker, budget: int) -> None:
        self._columns, self._stacker, self._budget = columns, stacker, budget

    def added_to(self, pairs: Pairs, users: Array, count: int, allowed: Array | None) -> Pairs:
        """With more new items for these users: of `count`, their share of the allowed items."""
        graph, is_new = self._columns.graph, self._columns.is_new
        xp = graph.backend.xp
        offered = is_new if allowed is None else is_new & allowed
        share = int(offered.sum()) / max(len(is_new) if allowed is None else int(allowed.sum()), 1)
        chains = [c for name, c in self._columns.chains.items() if name.endswith("similar_users")]
        keys = [pair_keys(pairs.users, pairs.items, graph.item_count)]
        each = int(min(count, graph.item_count) * share / len(chains))
        for chain in chains if each else ():
            paths = sampled_products([chain], graph, self._budget)
            best = paths.best(users, offered.astype(np.float32), graph.barred, each)[0].ravel()
            keys.append(pair_keys(users.repeat(each), best, graph.item_count)[best >= 0])
        return Pairs.from_keys(distinct(xp.concatenate(keys)), graph.item_count)

    def reordered(self, pairs: Pairs, scores: Array, context: Context) -> Array:
        """Each user's new items share out their scores again, the highest to the likeliest."""
        columns = self._columns
        has_history = columns.graph.interactions.degrees[pairs.users] > 0
        at = context.backend.xp.flatnonzero(columns.is_new[pairs.items] & has_history)
        if len(at):
            own = self._stacker.predict(columns.matrix(pairs[at], context), context)
            users = pairs.users[at]
            likeliest, (highest, places) = best_first(own, users)[0], best_first(scores[at], users)
            # Each place also steps down to the next float, so that equal scores keep the order.
            bits = scores[at[highest]].view(np.int32) - places.astype(np.int32)
            scores[at[likeliest]] = bits.clip(0, None).view(np.float32)
        return scores
