"""Chains of up to five sparse matrices with few paths, read exactly by following each path.

A user's vector stays in the CPU's own cache, where a dense block of users would not.
"""

from collections.abc import Sequence

import numpy as np

from rapidsrec.ops.arrays import Advance, runs
from rapidsrec.ops.backend import Array
from rapidsrec.ops.paths import Chain
from rapidsrec.ops.two_hop import CELLS_PER_PATH, team_scratch
from rapidsrec_kernels.cpu.short_chain import short_chain

# On average. With more, dense blocks or sampling are quicker.
PATHS_PER_USER = 60_000
PATHS_PER_ITEM = 400


def _mean_paths(chain: Chain) -> float:
    counts = chain[-1].degrees.astype(np.float64)
    for matrix in chain[-2::-1]:
        counts = np.bincount(matrix.rows, counts[matrix.indices], matrix.shape[0])
    return float(counts.mean())


class ShortProducts:
    """As `ExactProducts`, for chains that `suit`. From its second matrix on, a chain is as wide."""

    def __init__(self, chains: Sequence[Chain]) -> None:
        self.chains = chains
        starts = {chain[:length] for chain in chains for length in range(len(chain))}
        self._longest = [chain for chain in dict.fromkeys(chains) if chain not in starts]

    def suit(self) -> bool:
        return all(
            not chain[0].backend.on_gpu
            and len(chain) <= 5
            and len({matrix.shape[1] for matrix in chain[1:]}) == 1
            and _mean_paths(chain[:3]) <= PATHS_PER_USER
            and (len(chain) < 5 or _mean_paths((chain[4].T, chain[3].T)) <= PATHS_PER_ITEM)
            for chain in self._longest
        )

    def read(self, users: Array, items: Array, advance: Advance = lambda pairs: None) -> Array:
        backend, (distinct, offsets) = self.chains[0][0].backend, runs(users)
        out = backend.xp.zeros((len(self.chains), len(users)), dtype=np.float32)
        for chain in self._longest:
            if not (chain[0].nnz and chain[1].nnz):
                continue
            matrices = [
                *chain[:3],
                *(matrix.T for matrix in chain[3:]),
                *chain[:1] * (5 - len(chain)),
            ]
            scratch = [team_scratch(backend, len(distinct), chain[1].shape[1]) for _ in range(2)]
            cells = backend.xp.empty((len(chain) - 1, len(users)), dtype=np.float32)
            arrays = [part for matrix in matrices for part in matrix.unsigned]
            partners = items.view(np.uint32)
            backend.launch(
                short_chain,
                len(scratch[0]),
                *arrays,
                distinct,
                offsets,
                partners,
                chain[1].shape[1] // CELLS_PER_PATH,
                *scratch,
                cells,
                grain=1,
            )
            for index, wanted in enumerate(self.chains):
                if chain[: len(wanted)] == wanted:
                    out[index] = cells[len(wanted) - 2]
            advance(len(users) // len(self._longest))
        return out
