"""The network's log-odds from its saved weights, so that serving needs no PyTorch."""

from collections.abc import Callable

import numpy as np

from rapidsrec.ops.backend import Array, backend_of
from rapidsrec.runtime.bundle import Bundle

ROWS_AT_ONCE = {"cpu": 1 << 10, "cuda": 1 << 19}
LAYERS = (0, 2, 4)  # as `network.Network` numbers them
LARGEST_EXPONENT = 700


def load_network(weights: Bundle) -> Callable[[Array], Array]:
    """A function from rows to float32 log-odds, worked out in float64 to be alike in any batch."""
    wide, backend = (
        {k: v.astype(np.float64) for k, v in weights.items()},
        backend_of(weights["knee"]),
    )
    xp, step = backend.xp, ROWS_AT_ONCE[backend.name]

    def forward(rows: Array) -> Array:
        values = xp.log1p(abs(rows) / wide["knee"])
        xp.copysign(values, rows, out=values)
        values -= wide["mean"]
        values *= wide["gain"]
        for layer in LAYERS:
            if layer:
                values /= 1 + xp.exp(xp.minimum(-values, LARGEST_EXPONENT))
            values = values @ wide[f"layers.{layer}.weight"].T
            values += wide[f"layers.{layer}.bias"]
        return values[:, 0].astype(np.float32)

    def log_odds(rows: Array) -> Array:
        return xp.concatenate([forward(rows[at:][:step]) for at in range(0, len(rows) or 1, step)])

    return log_odds
