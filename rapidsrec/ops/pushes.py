"""Chains of sparse products, estimated within a budget of edges per user: linear in the graph.

A user's estimate is drawn from a hash of its node, so it depends on no other user in the batch.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from rapidsrec.ops.arrays import Advance, offsets_of, ratio, runs, spans
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.memory import block_bytes
from rapidsrec.ops.paths import Chain
from rapidsrec.ops.two_hop import lent_scratch
from rapidsrec_kernels.portable import pushes as bodies

# For the vectors of one block of users. A GPU needs many users in flight.
VECTOR_BYTES = {"cpu": 64 << 20, "cuda": 2 << 30}
# A vector's room, in budgets: the edges that are pushed can exceed their expected number.
ROOM = 3


class _Vectors(NamedTuple):
    sizes: Array
    nodes: Array
    values: Array


class _Block(NamedTuple):
    first: int
    users: Array
    budgets: Array
    offsets: Array
    scratch: Array


def _row_shapes(matrix: Csr) -> Array:
    """Each row's mean value and length."""
    shapes = matrix.backend.xp.empty((matrix.shape[0], 2), dtype=np.float32)
    totals = offsets_of(matrix.data, np.float64)[matrix.indptr]
    shapes[:, 1] = matrix.degrees
    shapes[:, 0] = ratio((totals[1:] - totals[:-1]).astype(np.float32), shapes[:, 1])
    return shapes


class SampledProducts:
    """Chains as for `ExactProducts`. `budgets` gives each user's edges per step."""

    def __init__(self, chains: Sequence[Chain], budgets: Array) -> None:
        self.chains, self.budgets, self.backend = chains, budgets, chains[0][0].backend
        matrices = {matrix for chain in chains for matrix in chain}
        self._row_shapes = {matrix: _row_shapes(matrix) for matrix in matrices}

    def after(self, first: Csr, budgets: Array) -> "SampledProducts":
        """The same chains after one more matrix, at a cost that follows that matrix alone."""
        other = copy(self)
        other.chains, other.budgets = [(first, *chain) for chain in self.chains], budgets
        other._row_shapes = self._row_shapes | {first: _row_shapes(first)}
        return other

    def _blocks(self, users: Array) -> Iterator[tuple[_Block, list[_Vectors]]]:
        """Blocks of users, each with room for two vectors per user."""
        backend, xp, budgets = self.backend, self.backend.xp, self.budgets[users]
        offsets = offsets_of(ROOM * budgets)
        cells = block_bytes(backend, VECTOR_BYTES[backend.name]) // 8
        room = min(cells + ROOM * int(budgets.max()), int(offsets[-1]))
        scratch = lent_scratch(backend, len(users), max(m.shape[1] for m in self._row_shapes))
        buffers = [
            _Vectors(
                xp.empty(len(users), dtype=np.int64),
                xp.empty(room, dtype=np.uint32),
                xp.empty(room, dtype=np.float32),
            )
            for _ in range(2)
        ]
        for first, last in spans(offsets, cells):
            local = offsets[first : last + 1] - offsets[first]
            yield _Block(first, users[first:last], budgets[first:last], local, scratch), buffers

    def _push(
        self, chain: Chain, steps: range, block: _Block, buffers: list[_Vectors], *reading: Array
    ) -> _Vectors:
        """Take these steps of the chain. After the last, read the next matrix at the pairs."""
        xp, count = self.backend.xp, len(block.users)
        if steps.start == 0:
            start = buffers[0]
            start.sizes[:count] = 1
            start.nodes[block.offsets[:-1]] = block.users.astype(np.uint32)
            start.values[block.offsets[:-1]] = 1
        no_pairs = xp.zeros(count + 1, dtype=np.int64), block.users, buffers[0].values
        for step in steps:
            reads = reading and step == steps[-1]
            self.backend.launch(
                bodies.push,
                min(len(block.scratch), count),
                *chain[step].unsigned,
                self._row_shapes[chain[step]],
                *(chain[step + 1].T if reads else chain[step]).unsigned,
                block.users,
                block.budgets,
                step,
                block.offsets,
                *buffers[step % 2],
                *buffers[(step + 1) % 2],
                *(reading if reads else no_pairs),
                block.scratch,
                grain=1,
            )
        return buffers[steps.stop % 2]

    def read(self, users: Array, items: Array, advance: Advance = lambda pairs: None) -> Array:
        """`(A @ B @ ...)[users, items]` for each chain. `users` is sorted."""
        distinct, offsets = runs(users)
        out = self.backend.xp.zeros((len(self.chains), len(users)), dtype=np.float32)
        for block, buffers in self._blocks(distinct):
            bounds, pushed = offsets[block.first :][: len(block.users) + 1], self.chains[0][:0]
            for index, chain in enumerate(self.chains):
                goes_on = len(pushed) < len(chain) - 1 and chain[: len(pushed)] == pushed
                steps = range(len(pushed) if goes_on else 0, len(chain) - 1)
                self._push(chain, steps, block, buffers, bounds, items, out[index])
                pushed = chain[:-1]
            advance(int(bounds[-1] - bounds[0]))
        return out

    def best(self, users: Array, factors: Array, seen: Csr, count: int) -> tuple[Array, Array]:
        """Per user, the first chain's best unseen columns by `value * factor`, and those products.

        They are in no order, and a column of -1 is none.
        """
        xp, chain = self.backend.xp, self.chains[0]
        columns = xp.full((len(users), count), -1, dtype=np.int32)
        values = xp.zeros((len(users), count), dtype=np.float32)
        for block, buffers in self._blocks(users):
            self.backend.launch(
                bodies.keep_best,
                len(block.users),
                block.offsets,
                *self._push(chain, range(len(chain)), block, buffers),
                factors,
                block.users,
                seen.indptr,
                seen.indices,
                columns[block.first :],
                values[block.first :],
                grain=1,
            )
        return columns, values
