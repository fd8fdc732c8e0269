"""Chains of sparse products, read exactly at given pairs, without ever forming the product.

A dense block of users is pushed through the chain, its pairs' cells are read, and the next block
follows. Memory stays flat, and CuPy's sparse-by-sparse product, which can silently return zeros,
is never called. The time is in proportion to users times edges.
"""

from collections.abc import Callable, Sequence
from copy import copy

import numpy as np

from rapidsrec.ops.arrays import Advance, owners, runs
from rapidsrec.ops.backend import Array, to_host
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.two_hop import add_product
from rapidsrec_kernels.portable.pairs import product_cells

# On a CPU, up to this many users go through one at a time.
FEW_USERS = 6
# On a CPU, following one path costs as much as this many cells of a dense step.
DENSE_CELLS_PER_PATH = 16

Chain = tuple[Csr, ...]
# `matrix @ block`. It may put that in the memory that its last argument gives.
Multiply = Callable[[Csr, Array, Callable[[], Array]], Array]


def multiply_by_kernel(matrix: Csr, block: Array, buffer: Callable[[], Array]) -> Array:
    out = buffer()
    matrix.backend.kernels.spmm(matrix.indptr, matrix.indices, matrix.data, block, None, 1.0, out)
    return out


def cells_of_product(matrix: Csr, dense: Array, rows: Array, columns: Array) -> Array:
    """`(matrix @ dense)[rows, columns]`, without the rest of the product."""
    cells = matrix.backend.xp.empty(len(rows), dtype=np.float32)
    matrix.backend.launch(product_cells, len(cells), *matrix.unsigned, dense, rows, columns, cells)
    return cells


class ExactProducts:
    """Chains of two or more matrices. Neighbours that begin with the same objects share work.

    A block is held as (nodes, users), so a step by M is the product `M.T @ block`.
    """

    def __init__(self, chains: Sequence[Chain]) -> None:
        self.chains, self.backend = chains, chains[0][0].backend
        self._multiply: Multiply = multiply_by_kernel
        self._continued = {chain[:length] for chain in chains for length in range(len(chain))}
        self._scattered = {chain[:2] for chain in chains if self._has_few_paths(*chain[:2])}

    def using(self, multiply: Multiply) -> "ExactProducts":
        """The same chains, stepped by another library."""
        other = copy(self)
        other._multiply = multiply
        return other

    def _has_few_paths(self, first: Csr, second: Csr) -> bool:
        if self.backend.on_gpu:
            return False
        paths = int(second.degrees[first.indices].sum(dtype=np.int64))
        return paths * DENSE_CELLS_PER_PATH < first.shape[0] * second.nnz

    def _width(self, users: int) -> int:
        return self.backend.kernels.TILE_WIDTH if users > FEW_USERS or self.backend.on_gpu else 1

    def _block(self, chain: Chain, users: Array, blocks: "_Blocks") -> Array:
        """The product's rows for `users`."""
        if chain in blocks.held:
            return blocks.held[chain]
        if len(chain) > 1 and chain not in self._scattered:
            before = self._block(chain[:-1], users, blocks)
            block = self._multiply(chain[-1].T, before, lambda: blocks.buffer_for(chain))
        else:
            block = blocks.buffer_for(chain)
            block.fill(0)
            if len(chain) == 2:
                add_product(chain[0], chain[1], users, block.T)
            else:
                _write_rows(chain[0], users, block)
        blocks.held[chain] = block
        return block

    def read(self, users: Array, items: Array, advance: Advance = lambda pairs: None) -> Array:
        """`(A @ B @ ...)[users, items]` for each chain. `users` is sorted."""
        xp = self.backend.xp
        distinct, offsets = runs(users)
        places, width = owners(offsets), self._width(len(distinct))
        firsts = xp.minimum(xp.arange(0, len(distinct) + width, width), len(distinct))
        bounds = to_host(offsets[firsts]).tolist()
        blocks = _Blocks(lambda height: self.backend.table(height, width, zeroed=False))
        out = xp.zeros((len(self.chains), len(users)), dtype=np.float32)
        for number, first in enumerate(range(0, len(distinct), width)):
            low, high = bounds[number : number + 2]
            rows, columns = items[low:high], places[low:high] - first
            for index, chain in enumerate(self.chains):
                if not all(matrix.nnz for matrix in chain):
                    continue
                whole = chain in self._continued or chain in self._scattered
                blocks.keep_only_start_of(chain)
                block = self._block(
                    chain if whole else chain[:-1], distinct[first:][:width], blocks
                )
                if whole:
                    out[index, low:high] = block[rows, columns]
                else:  # no chain goes on from here, so only the pairs' cells are worked out
                    out[index, low:high] = cells_of_product(chain[-1].T, block, rows, columns)
            blocks.keep_only_start_of(())
            advance(high - low)
        return out


def _write_rows(matrix: Csr, rows: Array, block: Array) -> None:
    columns, entries = matrix.entries(rows)
    block[matrix.indices[entries], columns] = matrix.data[entries]


class _Blocks:
    """The blocks of the starts of one chain. Few buffers take turns, so as to stay in the cache."""

    def __init__(self, allocate: Callable[[int], Array]) -> None:
        self.held: dict[Chain, Array] = {}
        self._allocate = allocate
        self._buffers: dict[tuple[int, int], Array] = {}

    def keep_only_start_of(self, chain: Chain) -> None:
        self.held = {start: b for start, b in self.held.items() if chain[: len(start)] == start}

    def buffer_for(self, chain: Chain) -> Array:
        """Memory for the block of `chain`. The block that used it two steps earlier is dropped."""
        turn, height = len(chain) % 2, chain[-1].shape[1]
        if (turn, height) not in self._buffers:
            self._buffers[turn, height] = self._allocate(height)
        buffer = self._buffers[turn, height]
        self.held = {start: block for start, block in self.held.items() if block is not buffer}
        return buffer
