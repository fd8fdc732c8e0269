"""Choosing the rows to hold out, for validation folds and for `evaluate`."""

import numpy as np

from rapidsrec.data.ids import NO_IDS
from rapidsrec.data.sources import Edges
from rapidsrec.errors import SettingError
from rapidsrec.ops.arrays import distinct_with_inverse, permutation, run_starts
from rapidsrec.ops.backend import Array, backend_of, cpu_backend
from rapidsrec.ops.csr import ID_RANGE, pair_keys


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


def held_rows(
    users: np.ndarray,
    items: np.ndarray,
    times: np.ndarray | None,
    split: str,
    share: float,
    seed: int = 0,
) -> np.ndarray:
    """A mask of events, whose ends are nodes.

    "random" takes a share of the distinct pairs, and "time" the latest share of the rows. "last"
    takes the last event of each user who has another; at equal times, the later row.
    """
    if split == "random":
        keys, pair_of_row = distinct_with_inverse(pair_keys(users, items, ID_RANGE))
        return (permutation(cpu_backend(), len(keys), seed) < share * len(keys))[pair_of_row]
    if times is None:
        raise SettingError(f'the split "{split}" needs --time-column')
    if split == "time":
        return share_later(times, np.zeros(len(times), np.int32), share) < share
    order, held = np.lexsort((times, users)), np.zeros(len(users), dtype=bool)
    is_first = run_starts(users[order])
    held[order] = np.roll(is_first, -1) & ~is_first
    return held


def hold_out(
    edges: Edges, split: str, share: float, seed: int, undirected: bool = False
) -> np.ndarray:
    """As `held_rows`, for rows of ids. An undirected edge is held out whichever way it is given."""
    times = edges.values.get("times")
    if not undirected:
        users, items = (NO_IDS.with_ids([ids]).nodes(ids) for ids in (edges.starts, edges.ends))
        return held_rows(users, items, times, split, share, seed)
    starts, ends = edges.as_nodes()
    low, high = np.minimum(starts, ends), np.maximum(starts, ends)
    if split != "last":
        return held_rows(low, high, times, split, share, seed)
    keys = pair_keys(low, high, ID_RANGE)
    return np.isin(keys, keys[held_rows(starts, ends, times, split, share, seed)])
