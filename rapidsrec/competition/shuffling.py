"""How many candidates have more to do with their user than another candidate's item has.

This assumes nothing about the true pairs, so it can tell when they are unlike the held-out edges.
"""

from rapidsrec.data.graph import Pairs
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.scoring import score_rows
from rapidsrec.ops.arrays import permutation
from rapidsrec.ops.backend import Array
from rapidsrec.runtime.context import Context

SHUFFLED_PAIRS = 20_000
LOW_SCORES = 0.4  # the part of the shuffled pairs among which true pairs are taken to be rare
STANDARD_ERRORS = 2


def related_share(fitted: FittedModel, pairs: Pairs, scores: Array, context: Context) -> float:
    """A lower bound, from how rare low scores are beside those of shuffled pairs (Storey, 2002)."""
    rows = permutation(context.backend, len(pairs), 0)[:SHUFFLED_PAIRS]
    users, items = pairs.users[rows], context.backend.xp.roll(pairs.items[rows], 1)
    shuffled = score_rows(fitted, users, items, context)
    if not len(shuffled := context.backend.xp.sort(shuffled[shuffled < 1])):
        return 0.0
    low = shuffled[int(LOW_SCORES * len(shuffled))]
    found, by_chance = int((scores <= low).sum()) + 1, int((shuffled <= low).sum())
    noise = STANDARD_ERRORS * (1 / found + 1 / by_chance) ** 0.5
    return 1 - found / len(scores) / (by_chance / len(shuffled)) * (1 + noise)
