"""The split by time."""

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from rapidsrec.data.sources import Edges
from rapidsrec.data.split import hold_out, share_later
from rapidsrec.ops.backend import to_host


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 2)), min_size=1, max_size=20))
def test_share_later_counts_the_rows_of_a_group_that_are_as_late(backend, rows):
    times, groups = np.array(rows).T
    same = groups[:, None] == groups
    expected = ((same & (times >= times[:, None])).sum(1) - 1 + 0.25) / same.sum(1)
    found = share_later(backend.xp.asarray(times * 1.0), backend.xp.asarray(groups), 0.25)
    np.testing.assert_allclose(to_host(found), expected)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=40), st.sampled_from([0.125, 0.25, 0.5]))
def test_a_log_is_cut_after_a_quantile_and_never_within_a_moment(times, share):
    ids, times = pa.array(range(len(times))), np.array(times, float)
    held = hold_out(Edges("log", ids, ids, {"times": times}), "time", share, 0)
    np.testing.assert_array_equal(held, times > np.quantile(times, 1 - share, method="lower"))


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3)), min_size=1, max_size=20))
def test_the_last_event_of_each_user_with_another_is_held_out(rows):
    users, times = np.array(rows).T
    held = hold_out(Edges("log", pa.array(users), pa.array(users), {"times": times}), "last", 0, 0)
    own = ([(t, row) for row, (u, t) in enumerate(rows) if u == user] for user in set(users))
    assert set(np.flatnonzero(held)) == {max(events)[1] for events in own if len(events) > 1}
