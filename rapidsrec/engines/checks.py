"""Checks, on the device, of what a sampler returned. They keep a changed library from passing."""

from rapidsrec.errors import RapidsrecError
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import Csr


class EngineError(RapidsrecError):
    def __init__(self, fault: str) -> None:
        mend = "Run `rapidsrec doctor`, and use --engine builtin meanwhile"
        super().__init__(f"the engine returned {fault}. {mend}")


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise EngineError(fault)


def _all_below(values: Array, bound: int) -> bool:
    return bool(((values >= 0) & (values < bound)).all())


def checked_walks(graph: Csr, starts: Array, length: int, flat: Array) -> Array:
    """`flat` as a row per start."""
    wanted = len(starts) * length
    _require(flat.size == wanted, f"{flat.size:,} nodes of walks, where {wanted:,} were due")
    walks = flat.reshape(len(starts), length)
    _require((walks[:, 0] == starts).all(), "walks that do not begin at their starts")
    _require(_all_below(walks + 1, graph.shape[0] + 1), "walks with nodes that do not exist")
    here, there = walks[:, :-1].ravel(), walks[:, 1:].ravel()
    can_move = (here >= 0) & (graph.degrees[here] > 0)
    _require(((there >= 0) == can_move).all(), "walks that are not padded from a dead end on")
    _require(graph.holds(here[can_move], there[can_move]).all(), "a step that is not an edge")
    return walks


def check_neighbours(graph: Csr, nodes: Array, fanout: int, sources: Array, targets: Array) -> None:
    xp = graph.backend.xp
    due = xp.repeat(xp.sort(nodes[graph.degrees[nodes] > 0]), fanout)
    complete = len(sources) == len(targets) == len(due) and (xp.sort(sources) == due).all()
    _require(complete, f"other than {fanout} neighbours for each node")
    are_edges = _all_below(targets, graph.shape[1]) and graph.holds(sources, targets).all()
    _require(are_edges, "a neighbour that is not an edge")


def check_non_edges(edges: Csr, count: int, users: Array, items: Array) -> None:
    _require(len(users) == len(items) >= count, f"fewer than {count:,} non-edges")
    inside = _all_below(users, edges.shape[0] - 1) and _all_below(items, edges.shape[1] - 1)
    _require(inside, "a non-edge that is not a user and an item")
    _require(not edges.holds(users, items).any(), "a non-edge that is an edge")
