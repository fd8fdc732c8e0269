"""Sparse vectors pushed through a sparse matrix within a budget of edges.

Each user has a stretch of `nodes` and `values`, from its offset on, of which `sizes` are in use.
"""

import numpy as np
from numba.extending import register_jitable

from .. import Array, Scalar
from .hashing import RANGE, stream
from .search import lower_bound

# The most entries that a cell reads from its column. A longer one is read with a stride.
PULLED = 2048


@register_jitable(forceinline=True)
def _pull(indptr: Array, indices: Array, data: Array, row: int, reached: Array) -> Scalar:
    start, stop = np.int64(indptr[row]), np.int64(indptr[row + 1])
    stride, total = (stop - start) // PULLED + 1, np.float32(0)
    for edge in range(start, stop, stride):
        total += data[np.uint64(edge)] * reached[indices[np.uint64(edge)]]
    return total * stride


@register_jitable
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
    An item is a lane: it owns a row of `scratch`, which it leaves zeroed.
    """
    for lane in range(first, last):
        reached = scratch[lane]
        for at in range(lane, users.size, scratch.shape[0]):
            base, end = np.int64(offsets[at]), np.int64(offsets[at + 1])
            budget = np.int64(budgets[at])
            mass, edges = 0.0, 0.0
            for entry in range(base, base + sizes[at]):
                node = nodes[np.uint64(entry)]
                mass += values[np.uint64(entry)] * row_shapes[node, 0] * row_shapes[node, 1]
                edges += row_shapes[node, 1]
            floor = np.float32(mass / budget if edges > budget else 0.0)
            owed = np.float32(stream(seed, np.int64(users[at])) / RANGE) * floor
            # First choose the nodes, into the end of the stretch, so that their reads overlap.
            chosen = end
            for entry in range(base, base + sizes[at]):
                node, value = nodes[np.uint64(entry)], values[np.uint64(entry)]
                carried = value * row_shapes[node, 0]
                owed += min(carried, floor)
                taken = owed >= floor and carried > 0 and chosen > base + budget
                new_nodes[np.uint64(chosen - 1)] = node
                new_values[np.uint64(chosen - 1)] = max(
                    value, floor / max(row_shapes[node, 0], 1e-30)
                )
                owed -= floor * np.float32(taken)
                chosen -= int(taken)
            size = base
            for entry in range(chosen, end):
                node = new_nodes[np.uint64(entry)]
                start, stop = np.int64(indptr[node]), np.int64(indptr[np.int64(node) + 1])
                stride = 1 if stop - start <= budget else (stop - start) // budget + 1
                weight = new_values[np.uint64(entry)] * np.float32(stride)
                if size + min(stop - start, budget) > entry:
                    continue
                for edge in range(start, stop, stride):
                    target = indices[np.uint64(edge)]
                    before = reached[target]
                    new_nodes[np.uint64(size)] = target
                    size += int(before == 0)
                    reached[target] = before + weight * data[np.uint64(edge)]
            for pair in range(pair_offsets[at], pair_offsets[at + 1]):
                cells[pair] = _pull(pull_indptr, pull_indices, pull_data, columns[pair], reached)
            for entry in range(base, size):
                node = new_nodes[np.uint64(entry)]
                new_values[np.uint64(entry)] = reached[node]
                reached[node] = 0
            new_sizes[at] = size - base


@register_jitable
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
    """Each user's unseen nodes with the largest positive `value * factor`, in heap order."""
    count = best_nodes.shape[1]
    for at in range(first, last):
        low, high = int(seen_indptr[users[at]]), int(seen_indptr[users[at] + 1])
        for entry in range(offsets[at], offsets[at] + sizes[at]):
            node = np.int64(nodes[entry])
            value = values[entry] * factors[node]
            if value <= best_values[at, 0]:
                continue
            found = lower_bound(seen_indices, low, high, node)
            if found < high and seen_indices[found] == node:
                continue
            slot = 0
            while 2 * slot + 1 < count:
                child = 2 * slot + 1
                if child + 1 < count and best_values[at, child + 1] < best_values[at, child]:
                    child += 1
                if best_values[at, child] >= value:
                    break
                best_nodes[at, slot] = best_nodes[at, child]
                best_values[at, slot] = best_values[at, child]
                slot = child
            best_nodes[at, slot], best_values[at, slot] = node, value
