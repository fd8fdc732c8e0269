"""Steps from an item to those that come near it in users' histories."""

from dataclasses import replace

import numpy as np

from rapidsrec.data.sequences import Sequences
from rapidsrec.ops.csr import Csr

# The weight of an item that comes one event later, two, and so on.
NEXT = (1, 0.37, 0.14)
SOON = tuple(0.78**gap for gap in range(8))
BACKWARD = 0.5  # of a step back, against one forward
RECENT, LONG = 1.5, 6  # the half-lives of a user's recent events, and of a longer view


def latest_views(sequences: Sequences) -> dict[str, Csr]:
    """From users to their last item, the one before, and their recent ones."""
    last, previous = (sequences.histories(1.0 * (sequences.later == n)) for n in (0, 1))
    return {"last": last, "previous": previous, "recent": sequences.recent(RECENT)}


def damped(counts: Csr, sequences: Sequences) -> Csr:
    """Over the root of both items' degrees."""
    roots = sequences.edges.T.degrees.astype(np.float32) ** 0.5
    return replace(counts, data=counts.data / (roots[counts.rows] * roots[counts.indices]))


def either_way(forward: Csr) -> Csr:
    """Each step, and also its reverse."""
    join = forward.backend.xp.concatenate
    ends = join([forward.rows, forward.indices]), join([forward.indices, forward.rows])
    return Csr.from_edges(*ends, forward.shape, join([forward.data, BACKWARD * forward.data]))
