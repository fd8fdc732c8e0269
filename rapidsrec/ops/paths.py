"""Chains of sparse products, read at given pairs, without ever forming the product.

A dense block of users is pushed through the chain, its pairs' cells are read, and the next block
follows. Memory stays flat, and CuPy's sparse-by-sparse product, which can silently return zeros,
is never called.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rapidsrec.backend import Array, Backend, to_host
from rapidsrec.ops.csr import Csr
from rapidsrec_kernels.portable.pairs import product_cells

GPU_BLOCK_CELLS = 1 << 26

Chain = tuple[Csr, ...]


class _Pusher:
    """Holds a block as (nodes, users), so a step by M is the product `M.T @ block`."""

    def __init__(self, backend: Backend, tallest: int, users: int) -> None:
        self.backend = backend
        self.width = (
            min(max(GPU_BLOCK_CELLS // tallest, 1), users)
            if backend.sparse
            else backend.kernels.TILE_WIDTH
        )
        self._kept: dict[Any, Any] = {}

    def _buffer(self, depth: int, height: int) -> Array:
        if (depth, height) not in self._kept:
            self._kept[depth, height] = self.backend.table(height, self.width)
        return self._kept[depth, height]

    def rows_of(self, matrix: Csr, first: int, start: int, stop: int) -> Array:
        """The block of rows from `first` on, whose entries are `start` to `stop`."""
        block = self._buffer(0, matrix.shape[1])
        block.fill(0)
        block[matrix.indices[start:stop], matrix.rows[start:stop] - first] = matrix.data[start:stop]
        return block

    def step(self, block: Array, matrix: Csr, depth: int) -> Array:
        pull = matrix.T
        if self.backend.sparse is None:
            out = self._buffer(depth, pull.shape[0])
            self.backend.kernels.spmm(pull.indptr, pull.indices, pull.data, block, None, 1.0, out)
            return out
        if matrix not in self._kept:
            parts = (pull.data, pull.indices, pull.indptr)
            self._kept[matrix] = self.backend.sparse.csr_matrix(parts, shape=pull.shape)
        return self._kept[matrix] @ block


def cells_of_product(matrix: Csr, dense: Array, rows: Array, columns: Array) -> Array:
    """`(matrix @ dense)[rows, columns]`, without the rest of the product."""
    cells = matrix.backend.xp.empty(len(rows), dtype=np.float32)
    matrix.backend.launch(
        product_cells,
        len(cells),
        matrix.indptr,
        matrix.indices,
        matrix.data,
        dense,
        rows,
        columns,
        cells,
    )
    return cells


def read_products(
    chains: Sequence[Chain],
    users: Array,
    items: Array,
    advance: Callable[[int], object] = lambda pairs: None,
) -> Array:
    """`(A @ B @ ...)[users, items]` for each chain of two or more matrices. `users` is sorted.

    Chains that begin with the same matrix objects share that work, if they are listed together.
    """
    backend, user_count = chains[0][0].backend, chains[0][0].shape[0]
    xp = backend.xp
    pusher = _Pusher(backend, max(m.shape[1] for chain in chains for m in chain), user_count)
    bounds = xp.minimum(xp.arange(0, user_count + pusher.width, pusher.width), user_count)
    pair_bounds = to_host(xp.searchsorted(users, bounds.astype(np.int32))).tolist()
    entry_bounds = {chain[0]: to_host(chain[0].indptr[bounds]).tolist() for chain in chains}
    continued = {chain[:length] for chain in chains for length in range(len(chain))}
    out = xp.zeros((len(chains), len(users)), dtype=np.float32)
    for number, first in enumerate(range(0, user_count, pusher.width)):
        low, high = pair_bounds[number : number + 2]
        rows, columns = items[low:high], users[low:high] - first
        blocks: list[tuple[Csr, Array]] = []  # after each matrix of the chain last pushed
        for index, chain in enumerate(chains):
            pushed = chain if chain in continued else chain[:-1]
            start, stop = entry_bounds[chain[0]][number : number + 2]
            if low == high or start == stop or not all(matrix.nnz for matrix in chain):
                continue
            for depth, matrix in enumerate(pushed):
                if depth < len(blocks) and blocks[depth][0] is matrix:
                    continue
                del blocks[depth:]
                if depth == 0:
                    blocks.append((matrix, pusher.rows_of(matrix, first, start, stop)))
                else:
                    blocks.append((matrix, pusher.step(blocks[-1][1], matrix, depth)))
            block, cells = blocks[len(pushed) - 1][1], out[index, low:high]
            if pushed is chain:
                cells[...] = block[rows, columns]
            else:  # no chain goes on from here, so only the pairs' cells are worked out
                cells[...] = cells_of_product(chain[-1].T, block, rows, columns)
        advance(high - low)
    return out
