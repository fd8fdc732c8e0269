"""Sparse vectors pushed through a sparse matrix within a budget of edges. A team takes each.

Each user has a stretch of `nodes` and `values`, from its offset on, of which `sizes` are in use.
A team lists nodes in the order in which one thread would meet them, since later draws follow it.
"""

import math

import numpy as np
from numba.extending import register_jitable

from .. import Array, Scalar
from . import team
from .hashing import RANGE, stream
from .search import lower_bound

# The most entries that a cell reads from its column. A longer one is read with a stride.
PULLED = 2048
# How far one cell of an estimate may pass the sum of the exact vector, and still fit its sum.
HEADROOM = float(1 << 22)

_inline = register_jitable(forceinline=True)


@_inline
def _pull(
    indptr: Array, indices: Array, data: Array, row: int, reached: Array, scale: Scalar
) -> Scalar:
    start, stop = np.int64(indptr[row]), np.int64(indptr[row + 1])
    stride, total = (stop - start) // PULLED + 1, np.float32(0)
    for edge in range(start + team.lane() * stride, stop, team.lanes() * stride):
        total += data[np.uint64(edge)] * team.read(reached, indices[np.uint64(edge)], scale)
    return team.lanes_total(total) * stride


@_inline
def _mass_and_edges(
    row_shapes: Array, nodes: Array, values: Array, start: int, stop: int
) -> tuple[float, float]:
    """The sum of the exact product, and the number of edges that it would take."""
    mass, edges = 0.0, 0.0
    for entry in team.members_share(start, stop):
        node = nodes[np.uint64(entry)]
        mass += values[np.uint64(entry)] * row_shapes[node, 0] * row_shapes[node, 1]
        edges += row_shapes[node, 1]
    return team.scan(mass)[1], team.scan(edges)[1]


@_inline
def _choose(
    row_shapes: Array,
    nodes: Array,
    values: Array,
    start: int,
    stop: int,
    floor: Scalar,
    owed: Scalar,
    new_nodes: Array,
    new_values: Array,
    lowest: int,
    chosen: int,
) -> int:
    """A systematic sample: a node is taken whenever the amounts carried add up to another floor.

    The sample is stacked downwards from `chosen`, as far as `lowest`. Returns where it now begins.
    """
    for first in range(start, stop, team.size()):
        entry, active = team.own_turn(first, stop)
        node, value = nodes[np.uint64(entry)], values[np.uint64(entry)]
        carried = value * row_shapes[node, 0] * np.float32(active)
        amount = min(carried, floor)
        earlier, added = team.scan(amount)
        level = owed
        if team.size() > 1 and floor > 0:  # less what the earlier members' picks settle
            level += earlier
            level = max(level - floor * np.float32(math.floor(level / floor)), np.float32(0))
        taken = level + amount >= floor and carried > 0 and chosen > lowest
        place, count = team.scan(int(taken))
        if team.size() > 1:
            count = min(count, chosen - lowest)
        if team.size() == 1 or (taken and place < count):  # a lone thread is faster with no branch
            slot = np.uint64(chosen - 1 - place)
            new_nodes[slot] = node
            new_values[slot] = max(value, floor / max(row_shapes[node, 0], 1e-30))
        owed = owed + added - floor * np.float32(count)
        chosen -= count
    return chosen


@_inline
def _spread(
    indptr: Array,
    indices: Array,
    data: Array,
    budget: int,
    nodes: Array,
    values: Array,
    chosen: int,
    end: int,
    size: int,
    reached: Array,
    scale: Scalar,
) -> int:
    """Add the rows of `nodes[chosen:end]` to `reached`, and list new nodes from `size` on.

    Returns the end of that list. A row is left out if the list could run into the sample.
    """
    for first in range(chosen, end, team.size()):
        entry, has_row = team.own_turn(first, end)
        node = nodes[np.uint64(entry)]
        start, stop = np.int64(indptr[node]), np.int64(indptr[np.int64(node) + 1])
        stride, count = 1, int(stop - start)
        if count > budget:
            stride = count // budget + 1
            count = (count + stride - 1) // stride
        weight, room = values[np.uint64(entry)] * np.float32(stride), min(int(stop - start), budget)
        if size + team.scan(room)[0] + room > entry or not has_row:
            count = 0
        edges, deck = team.deal(int(start), stride, count, weight)
        for step in range(0, edges, team.size()):
            position, active = team.own_turn(step, edges)
            edge, factor = team.dealt(deck, position)
            target, amount = indices[np.uint64(edge)], factor * data[np.uint64(edge)]
            is_new = team.add_first(reached, target, amount, scale, active)
            place, found = team.scan(int(is_new))
            if team.size() == 1 or is_new:
                nodes[np.uint64(size + place)] = target
            size += found
    return size


@team.body
def push(
    first: int,
    last: int,
    indptr: Array,
    indices: Array,
    data: Array,
    row_shapes: Array,
    pull_indptr: Array,
    pull_indices: Array,
    pull_data: Array,
    users: Array,
    budgets: Array,
    seed: int,
    offsets: Array,
    sizes: Array,
    nodes: Array,
    values: Array,
    new_sizes: Array,
    new_nodes: Array,
    new_values: Array,
    pair_offsets: Array,
    columns: Array,
    cells: Array,
    scratch: Array,
) -> None:
    """Estimate `vector @ matrix`, and its product with a second matrix at each user's columns.

    Within the budget the result is exact. Past it, a node whose edges would each carry less than
    a floor is pushed with the chance that raises them to the floor, which keeps the expectation.
    `row_shapes` holds each row's mean value and length, and `pull_*` the second matrix transposed.
    An item is a team's share of the users. It owns a row of `scratch`, which it leaves zeroed.
    """
    for share in range(first, last):
        reached = scratch[share]
        for at in range(share, users.size, scratch.shape[0]):
            base, end = np.int64(offsets[at]), np.int64(offsets[at + 1])
            budget, stop = np.int64(budgets[at]), base + sizes[at]
            mass, edges = _mass_and_edges(row_shapes, nodes, values, base, stop)
            scale = team.scale_for(mass * HEADROOM)
            floor = np.float32(mass / budget if edges > budget else 0.0)
            owed = np.float32(stream(seed, np.int64(users[at])) / RANGE) * floor
            # First choose the nodes, into the end of the stretch, so that their reads overlap.
            chosen = _choose(
                row_shapes, nodes, values, base, stop, floor, owed,
                new_nodes, new_values, base + budget, end,
            )  # fmt: skip
            team.sync()
            size = _spread(
                indptr, indices, data, budget, new_nodes, new_values, chosen, end,
                base, reached, scale,
            )  # fmt: skip
            team.sync()
            for pair in team.groups_share(pair_offsets[at], pair_offsets[at + 1]):
                cell = _pull(pull_indptr, pull_indices, pull_data, columns[pair], reached, scale)
                if team.lane() == 0:
                    cells[pair] = cell
            team.sync()
            for entry in team.members_share(base, size):
                node = new_nodes[np.uint64(entry)]
                new_values[np.uint64(entry)] = team.read(reached, node, scale)
                reached[node] = 0
            if team.member() == 0:
                new_sizes[at] = size - base


@_inline
def replace_least(nodes: Array, values: Array, at: int, node: int, value: Scalar) -> None:
    """Row `at` is a heap, with its least value first."""
    slot, count = 0, nodes.shape[1]
    while 2 * slot + 1 < count:
        child = 2 * slot + 1
        if child + 1 < count and values[at, child + 1] < values[at, child]:
            child += 1
        if values[at, child] >= value:
            break
        nodes[at, slot], values[at, slot] = nodes[at, child], values[at, child]
        slot = child
    nodes[at, slot], values[at, slot] = node, value


@team.body
def keep_best(
    first: int,
    last: int,
    offsets: Array,
    sizes: Array,
    nodes: Array,
    values: Array,
    factors: Array,
    users: Array,
    seen_indptr: Array,
    seen_indices: Array,
    best_nodes: Array,
    best_values: Array,
) -> None:
    """Each user's unseen nodes with the largest positive `value * factor`, in heap order.

    The team sifts the vector in place, and its first member keeps the heap.
    """
    for at in range(first, last):
        low, high = int(seen_indptr[users[at]]), int(seen_indptr[users[at] + 1])
        stop = offsets[at] + sizes[at]
        for start in range(offsets[at], stop, team.size()):
            entry, active = team.own_turn(start, stop)
            node = nodes[np.uint64(entry)]
            value = values[np.uint64(entry)] * factors[node]
            passes = active and value > best_values[at, 0]
            if passes:
                found = lower_bound(seen_indices, low, high, np.int64(node))
                passes = found == high or seen_indices[found] != np.int64(node)
            place, count = team.scan(int(passes))
            if count == 0:
                continue
            if passes:
                nodes[start + place], values[start + place] = node, value
            team.sync()
            for kept in range(start, start + count * (team.member() == 0)):
                if values[kept] > best_values[at, 0]:
                    replace_least(best_nodes, best_values, at, nodes[kept], values[kept])
            team.sync()
