"""How far back "popular now" should look, for users of whom nothing is known."""

import numpy as np

from rapidsrec.data.graph import Graph
from rapidsrec.data.sequences import NOW
from rapidsrec.ops.backend import Array
from rapidsrec.ops.ranks import score_order

HALF_LIVES = (NOW / 25, NOW / 5, 5 * NOW, np.inf)  # besides NOW, as shares of the log
LATEST_SHARE = 0.1
LIST_LENGTH = 20
# Another half-life must find more than NOW does, by this many standard errors.
MARGIN = 3


def newcomer_shares(graph: Graph) -> Array:
    """Items' recent shares, at the half-life that would have served the latest new users best."""
    xp, events = graph.backend.xp, graph.events
    cut = max(int(len(events) * (1 - LATEST_SHARE)), 1)
    earlier, later = graph.with_events(xp.arange(len(events)) < cut), events[cut:]
    taken = later.items[earlier.interactions.degrees[later.users] == 0]

    def hits(half_life: float) -> int:
        listed = score_order(-earlier.sequences.recent_shares(half_life))[:LIST_LENGTH]
        return int((taken[:, None] == listed).sum())

    usual, (most, rival) = hits(NOW), max((hits(each), each) for each in HALF_LIVES)
    is_better = most - usual > MARGIN * (most + usual) ** 0.5
    return graph.sequences.recent_shares(rival if is_better else NOW)
