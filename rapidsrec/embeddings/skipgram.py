"""Skip-gram with negative sampling (Mikolov et al., 2013), on walks.

Unlike word2vec, a token's five negatives serve its whole window (Ji et al., 2016).
"""

import numpy as np

from rapidsrec.ops.arrays import Advance, derive_seed
from rapidsrec.ops.backend import Array, backend_of
from rapidsrec.ops.tables import padded_width
from rapidsrec.runtime.settings import MAX_DIM, Settings, within
from rapidsrec_kernels import MAX_WINDOW
from rapidsrec_kernels.portable.sampling import PLAN_SLOTS, TARGETS, fill_uniform, plan_windows

FINAL_RATE = 1e-4
NOISE_EXPONENT = 0.75
NOISE_SLOTS_PER_NODE = 16


class SkipGramSettings(Settings):
    dim: int = within(1, MAX_DIM, default=128)
    window: int = within(1, MAX_WINDOW, default=10)
    epochs: int = within(1, 1000, default=3)
    learning_rate: float = within(FINAL_RATE, 1, default=0.025)


def noise_table(counts: Array) -> Array:
    """Each node in a share of the slots that follows its count to the power 0.75."""
    xp = backend_of(counts).xp
    mass = xp.cumsum(counts.astype(np.float64) ** NOISE_EXPONENT)
    slots = max(NOISE_SLOTS_PER_NODE * len(counts), 1 << 16)
    marks = (xp.arange(slots, dtype=np.float64) + 0.5) * (mass[-1] / slots)
    return xp.searchsorted(mass, marks).astype(np.int32)


def row_use(counts: Array) -> Array:
    """The chance that each node is a step's context, and that it is among the step's targets."""
    xp, noise = backend_of(counts).xp, counts.astype(np.float64) ** NOISE_EXPONENT
    share = counts / counts.sum()
    return xp.stack([share, share + (TARGETS - 1) * noise / noise.sum()]).astype(np.float32)


def train_skipgram(
    walks: Array,
    nodes: int,
    settings: SkipGramSettings,
    seed: int,
    advance: Advance = lambda tokens: None,
) -> Array:
    """The input and output vectors, as (2, nodes, padded width). `walks` may be padded with -1."""
    backend = backend_of(walks)
    xp, length = backend.xp, walks.shape[1]
    per_pass = max(backend.kernels.TOKENS_PER_PASS // length, 1)
    passes = [walks[first : first + per_pass] for first in range(0, len(walks), per_pass)]
    counts = xp.zeros(nodes + 1, dtype=np.int64)
    for part in passes:
        counts += xp.bincount(part.ravel() + 1, minlength=nodes + 1)
    noise, use = noise_table(counts[1:]), row_use(counts[1:])

    tables = backend.table(2, nodes, padded_width(settings.dim))
    backend.launch(fill_uniform, nodes, settings.dim, 1 / settings.dim, seed, tables[:1])
    plan = xp.empty((passes[0].size, PLAN_SLOTS), dtype=np.int32)
    rate = float(settings.learning_rate)
    decay = (rate - FINAL_RATE) / (settings.epochs * len(walks))
    for turn, part in enumerate(passes * settings.epochs):
        draws = derive_seed(seed, nodes + turn)
        backend.launch(plan_windows, part.size, part, noise, settings.window, draws, plan)
        backend.kernels.skipgram_pass(part, plan, tables[0], tables[1], use, rate, decay)
        backend.synchronize()  # so that progress shows work done, not work queued
        rate -= decay * len(part)
        advance(part.size)
    return tables
