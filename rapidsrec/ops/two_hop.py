"""Two hops through sparse matrices, at a cost that follows the number of paths."""

import threading

import numpy as np

from rapidsrec.ops.arrays import runs
from rapidsrec.ops.backend import Array, Backend
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.memory import block_count
from rapidsrec_kernels.portable import two_hop as bodies
from rapidsrec_kernels.portable.team import scale_for

SCRATCH_BYTES = 4 << 30
# A CPU zeroes this many adjacent cells in the time that it takes to retrace one path.
CELLS_PER_PATH = 24
# In one launch. Short launches even out a GPU's teams, and keep within a display's watchdog.
ANCHORS_PER_TEAM = {"cpu": 1 << 31, "cuda": 128}
FEW_ANCHORS = 8

_kept = threading.local()


def team_scratch(backend: Backend, most_teams: int, width: int) -> Array:
    """A row of zeroed sums for each team that works at once."""
    kind, teams = np.dtype(backend.kernels.SUM_TYPE), min(backend.kernels.TEAMS, most_teams)
    row_bytes = kind.itemsize * width
    fitting = block_count(backend, min(teams, SCRATCH_BYTES // row_bytes), row_bytes)
    return backend.xp.zeros((fitting, width), dtype=kind)


def lent_scratch(backend: Backend, most_teams: int, width: int) -> Array:
    """As `team_scratch`, for one kernel at a time, which must leave it zeroed.

    For a few anchors a CPU thread keeps one row, so that a query need not clear a graph's worth.
    """
    if backend.on_gpu or most_teams > FEW_ANCHORS:
        return team_scratch(backend, most_teams, width)
    if len(getattr(_kept, "row", ())) < width:
        _kept.row = team_scratch(backend, 1, width)[0]
    return _kept.row[None, :width]


def _cell_bound(first: Csr, second: Csr) -> float:
    """No cell of `first @ second` is larger."""
    return first.longest_row * first.largest_value * second.largest_value


def add_product(first: Csr, second: Csr, rows: Array, out: Array) -> None:
    """Add `first[rows] @ second` to the dense float32 `out`."""
    backend, bound = first.backend, _cell_bound(first, second)

    def add(part: Array, sums: Array) -> None:
        matrices = *first.unsigned, *second.unsigned
        backend.launch(bodies.dense_product, len(part), *matrices, part, bound, sums, grain=16)

    if out.dtype == backend.kernels.SUM_TYPE:
        add(rows, out)
        return
    scratch = team_scratch(backend, len(rows), out.shape[1])
    for start in range(0, len(rows), len(scratch)):
        part = rows[start : start + len(scratch)]
        add(part, sums := scratch[: len(part)])
        out[start : start + len(part)] += sums.astype(np.float32) / scale_for(bound)
        sums.fill(0)


def path_statistics(
    first: Csr, second: Csr, members: Csr, anchors: Array, partners: Array
) -> dict[str, Array]:
    """Statistics of `(first @ second)[anchor] * members[partner]`. `anchors` is sorted."""
    return statistics_of_runs(first, second, members, *runs(anchors), partners)


def statistics_of_runs(
    first: Csr, second: Csr, members: Csr, distinct: Array, offsets: Array, partners: Array
) -> dict[str, Array]:
    """As `path_statistics`, given the `runs` of the anchors."""
    backend, far = first.backend, second.shape[1]
    scratch = lent_scratch(backend, len(distinct), far)
    out = backend.xp.empty((len(bodies.STATISTICS), len(partners)), dtype=np.float32)
    launches = -(-len(distinct) // (len(scratch) * ANCHORS_PER_TEAM[backend.name]))
    for number in range(launches):
        low, high = (len(distinct) * cut // launches for cut in (number, number + 1))
        backend.launch(
            bodies.path_statistics,
            len(scratch),
            *first.unsigned,
            *second.unsigned,
            *members.unsigned,
            distinct[low:high],
            offsets[low:],
            partners,
            _cell_bound(first, second),
            far // CELLS_PER_PATH,
            scratch,
            out,
            grain=1,
        )
    return {name: out[index] for index, name in enumerate(bodies.STATISTICS)}
