"""Choosing the rows to hold out, for validation folds and for `evaluate`."""

import numpy as np

from rapidsrec.data.ids import NO_IDS
from rapidsrec.data.sources import Edges
from rapidsrec.errors import SettingError
from rapidsrec.ops.arrays import distinct_with_inverse, permutation
from rapidsrec.ops.backend import Array, backend_of, cpu_backend
from rapidsrec.ops.csr import pair_keys


def share_later(times: Array, groups: Array, rounding: Array | float) -> Array:
    """The split by time: to hold out the latest share s of each group, take the values under s.

    A row's value is the share of its group's other rows that are as late or later. `rounding`,
    from 0 to 1, is added to their count. A group may be one user's rows, or the whole log.
    """
    xp, count = backend_of(times).xp, len(times)
    keys = pair_keys(groups, distinct_with_inverse(times)[1], count)
    sizes = xp.bincount(groups)
    later = xp.cumsum(sizes)[groups] - xp.searchsorted(xp.sort(keys), keys) - 1
    return (later + rounding) / sizes[groups]


def hold_out(edges: Edges, split: str, share: float, seed: int) -> np.ndarray:
    """A mask of rows: a random share of the distinct pairs, or the latest rows of the log."""
    if split == "time":
        if "times" not in edges.values:
            raise SettingError("a split by time needs --time-column")
        return share_later(edges.values["times"], np.zeros(len(edges), np.int32), share) < share
    users, items = (NO_IDS.with_ids([ids]).nodes(ids) for ids in (edges.starts, edges.ends))
    keys, pair_of_row = distinct_with_inverse(pair_keys(users, items, int(items.max()) + 1))
    return (permutation(cpu_backend(), len(keys), seed) < share * len(keys))[pair_of_row]
