"""New items in lists. The ranker says how high they stand, and their own stacker in what order."""

import numpy as np

from rapidsrec.data.graph import Pairs
from rapidsrec.features.common.new_items import NewItemColumns
from rapidsrec.features.common.paths import sampled_products
from rapidsrec.ops.arrays import distinct, is_member
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import pair_keys
from rapidsrec.ops.ranks import best_first, is_among_best
from rapidsrec.ranking.stacker import Stacker
from rapidsrec.runtime.context import Context


class NewItems:
    def __init__(self, columns: NewItemColumns, stacker: Stacker, budget: int) -> None:
        self._columns, self._stacker = columns, stacker
        chains = [c for name, c in columns.chains.items() if name.endswith("similar_users")]
        self._paths = [sampled_products([chain], columns.graph, budget) for chain in chains]
        self._share = float(columns.is_new.mean())

    def added_to(self, pairs: Pairs, users: Array, count: int, allowed: Array | None) -> Pairs:
        """With more new items for these users: of `count`, their share of the allowed items."""
        graph, is_new = self._columns.graph, self._columns.is_new
        xp, offered, share = graph.backend.xp, is_new, self._share
        if allowed is not None:
            share = int((offered := is_new & allowed).sum()) / max(int(allowed.sum()), 1)
        if not (each := int(min(count, graph.item_count) * share / len(self._paths))):
            return pairs
        keys = [pair_keys(pairs.users, pairs.items, graph.item_count)]
        for paths in self._paths:
            best = paths.best(users, offered.astype(np.float32), graph.barred, each)[0].ravel()
            keys.append(pair_keys(users.repeat(each), best, graph.item_count)[best >= 0])
        return Pairs.from_keys(distinct(xp.concatenate(keys)), graph.item_count)

    def rivals(self, pairs: Pairs, is_chosen: Array) -> Array:
        """A mask of the new items of each user who has one among the chosen pairs."""
        graph = self._columns.graph
        is_new = self._columns.is_new[pairs.items] & (graph.interactions.degrees[pairs.users] > 0)
        return is_new & is_member(pairs.users, pairs.users[is_new & is_chosen])

    def reordered(self, pairs: Pairs, scores: Array, k: int, context: Context) -> Array:
        """Each user's new items share out their scores again, the highest to the likeliest."""
        columns, is_listed = self._columns, is_among_best(scores, pairs.users, k)
        at = context.backend.xp.flatnonzero(self.rivals(pairs, is_listed))
        if len(at):
            own = self._stacker.predict(columns.matrix(pairs[at], context), context)
            users = pairs.users[at]
            likeliest, (highest, places) = best_first(own, users)[0], best_first(scores[at], users)
            # Each place also steps down to the next float, so that equal scores keep the order.
            bits = scores[at[highest]].view(np.int32) - places.astype(np.int32)
            scores[at[likeliest]] = bits.clip(0, None).view(np.float32)
        return scores
