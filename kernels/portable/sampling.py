"""The random draws of training: initial weights, ranking batches and skip-gram windows."""

from numba.extending import register_jitable

from .. import Array
from .hashing import RANGE, draw, draw_below, stream

# A token's plan: its own node, five negatives (-1 where skipped), then its window's bounds.
TARGETS = 6
WINDOW_START = 6
WINDOW_STOP = 7
PLAN_SLOTS = 8


@register_jitable
def fill_uniform(first: int, last: int, dim: int, bound: float, seed: int, table: Array) -> None:
    """Fill the first `dim` columns of a (tiles, nodes, width) table from [-bound, bound)."""
    width = table.shape[2]
    for node in range(first, last):
        key = stream(seed, node)
        for tile in range(table.shape[0]):
            for column in range(min(width, dim - tile * width)):
                unit = draw(key, tile * width + column) / RANGE
                table[tile, node, column] = (2.0 * unit - 1.0) * bound


@register_jitable
def ranking_batch(
    first: int,
    last: int,
    indptr: Array,
    indices: Array,
    edge_users: Array,
    item_count: int,
    seed: int,
    users: Array,
    items: Array,
) -> None:
    """Draw one edge per row into `users` and `items[:, 0]`, and unread items after it.

    Row r draws from the r-th equal slice of the edges, so a batch is sorted and has no repeats.
    A user who has read everything gets the positive again, which carries no ranking gradient.
    """
    for row in range(first, last):
        key = stream(seed, row)
        low = row * indices.size // users.size
        edge = low + draw_below(key, 0, (row + 1) * indices.size // users.size - low)
        user = int(edge_users[edge])
        start, stop = int(indptr[user]), int(indptr[user + 1])
        unread = item_count - (stop - start)
        users[row] = user
        items[row, 0] = indices[edge]
        for slot in range(1, items.shape[1]):
            # The n-th unread item is n plus the number of read items that come before it.
            nth = draw_below(key, slot, unread)
            low, high = start, stop
            while low < high:
                middle = (low + high) >> 1
                if indices[middle] - (middle - start) <= nth:
                    low = middle + 1
                else:
                    high = middle
            items[row, slot] = nth + low - start if unread else int(indices[edge])


@register_jitable
def plan_windows(
    first: int, last: int, walks: Array, noise: Array, window: int, seed: int, plan: Array
) -> None:
    """Draw each token's shrunk window and negatives. Padding gets an empty window.

    `walks` is (walks, length) and `plan` (tokens, PLAN_SLOTS); bounds are positions in the walk.
    """
    length = walks.shape[1]
    for token in range(first, last):
        key = stream(seed, token)
        for slot in range(1, TARGETS):
            plan[token, slot] = noise[draw_below(key, slot, noise.size)]
    row, position = first // length, first % length
    for token in range(first, last):
        centre = walks[row, position]
        plan[token, 0] = centre
        for slot in range(1, TARGETS):
            for earlier in range(slot):
                if plan[token, slot] == plan[token, earlier]:
                    plan[token, slot] = -1
        reach = 1 + draw_below(stream(seed, token), 0, window)
        start, stop = max(position - reach, 0), min(position + reach + 1, length)
        while stop > start and (centre < 0 or walks[row, stop - 1] < 0):
            stop -= 1
        plan[token, WINDOW_START] = start
        plan[token, WINDOW_STOP] = stop
        position += 1
        if position == length:
            row, position = row + 1, 0
