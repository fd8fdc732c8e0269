"""The network's log-odds from its saved weights, so that serving needs no PyTorch."""

from collections.abc import Callable
from functools import partial

import numpy as np

from rapidsrec.ops.backend import Array, backend_of
from rapidsrec.runtime.bundle import Bundle
from rapidsrec_kernels.cpu import network

LAYERS = (0, 2, 4)  # as `network.Network` numbers them
LARGEST_EXPONENT = 700
ROWS_PER_THREAD = 1024


def _by_kernel(weights: Bundle, rows: Array) -> Array:
    backend, columns = backend_of(rows), np.ascontiguousarray(rows.T, dtype=np.float32)
    layers = [weights[f"layers.{n}.{part}"] for n in LAYERS for part in ("weight", "bias")]
    scaling = [weights[name] for name in ("knee", "mean", "gain")]
    shares = min(len(rows) // ROWS_PER_THREAD + 1, backend.kernels.TEAMS)
    work = backend.table(shares, 2, max(*layers[0].shape, len(layers[2])), network.ROWS)
    out = np.empty(-(-len(rows) // network.ROWS) * network.ROWS, dtype=np.float32)
    backend.launch(network.forward, shares, columns, *scaling, *layers, work, out, grain=1)
    return out[: len(rows)]


def _by_arrays(weights: Bundle, rows: Array) -> Array:
    """In float64, since a library's matrix product rounds by the size of the batch."""
    xp = backend_of(rows).xp
    values = xp.log1p(abs(rows) / weights["knee"])
    xp.copysign(values, rows, out=values)
    values -= weights["mean"]
    values *= weights["gain"]
    for layer in LAYERS:
        if layer:
            values /= 1 + xp.exp(xp.minimum(-values, LARGEST_EXPONENT))
        values = values @ weights[f"layers.{layer}.weight"].T
        values += weights[f"layers.{layer}.bias"]
    return values[:, 0].astype(np.float32)


def load_network(weights: Bundle) -> Callable[[Array], Array]:
    """A function from rows to float32 log-odds, which are the same in any batch."""
    if backend_of(weights["knee"]).on_gpu:
        return partial(_by_arrays, {k: v.astype(np.float64) for k, v in weights.items()})
    return partial(_by_kernel, {k: np.ascontiguousarray(v) for k, v in weights.items()})
