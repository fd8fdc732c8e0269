"""How often to draw each node for a fold's non-edges, so that its degree gives nothing away.

Holding edges out lowers the degrees of their ends. If every user has ten items, one who has nine
in a fold must have lost one, and a model trained against uniform non-edges learns that a user with
ten will never take another. Among nodes that simply differ in how active they are, the rate of
further edges cannot fall as the degree rises. So we fit a rate that never falls, and weight each
degree by its observed rate over the fitted one. On most graphs nearly every weight is 1.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from rapidsrec.ops.backend import Array, backend_of, to_host

# The rate of a node with no edges, against that of the least active nodes with some. The data may
# not tell it, since nodes with no edges can be listed in any number, or not at all.
UNSEEN_RATE = 0.5
# A sample of a graph that had a least degree does have a rate that falls at first. That is believed
# up to this factor, for degrees that are about as common in the whole graph as in the fold.
BELIEVED_FACTOR = 2.0


def _is_near(values: np.ndarray, others: np.ndarray | float) -> np.ndarray:
    return (values <= BELIEVED_FACTOR * others) & (others <= BELIEVED_FACTOR * values)


def _fitted_rates(nodes: np.ndarray, edges: np.ndarray, is_common: np.ndarray) -> np.ndarray:
    """Held-out edges per node, for each degree from 1 that some node has."""
    rates = edges / nodes
    rising = isotonic_regression(rates, weights=nodes).x
    is_chance = abs(edges - rising * nodes) <= 2 * np.sqrt(rising * nodes)
    is_falling = np.diff(rates, prepend=np.inf) <= 0
    is_believed = np.logical_and.accumulate(is_falling & is_common & _is_near(rates, rising))
    return np.where((is_chance & (rising > 0)) | is_believed, rates, rising)


def node_weights(degrees: Array, held_out: Array) -> Array:
    """`degrees` are in the fold's graph, and `held_out` has one end of each held-out edge."""
    xp = backend_of(degrees).xp
    whole = degrees + xp.bincount(held_out, minlength=len(degrees))
    nodes = to_host(xp.bincount(degrees))
    edges = to_host(xp.bincount(degrees[held_out], minlength=len(nodes)))
    is_common = BELIEVED_FACTOR * to_host(xp.bincount(whole))[: len(nodes)] >= nodes
    seen = np.flatnonzero(nodes[1:]) + 1
    fitted = np.zeros(len(nodes))
    fitted[seen] = _fitted_rates(nodes[seen], edges[seen], is_common[seen])
    least = next(iter(fitted[fitted > 0]), 0.0)
    weights = np.ones(len(nodes)) * bool(least)
    np.divide(edges, nodes * fitted, out=weights, where=fitted > 0)
    if edges[0] and is_common[0] and _is_near(edges[0] / nodes[0], least):
        return xp.asarray(weights)[degrees]
    # Otherwise the nodes that lost all their edges stand for those that never had any.
    emptied = nodes[0] - int((whole == 0).sum())
    weights[0] = edges[0] / max(emptied, 1) / (UNSEEN_RATE * least or 1)
    return xp.asarray(weights)[degrees] * (whole > 0)
