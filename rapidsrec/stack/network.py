"""A small network on the stacker's columns. It follows smooth trends that trees cut into steps."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import nn

from rapidsrec.backend import Array, backend_of
from rapidsrec.ops.arrays import derive_seed, random_words
from rapidsrec.ops.autograd import to_array, to_tensor

BATCH = 1024
EPOCHS = 8
MIN_STEPS = 50
PEAK_RATE = 6e-3
WEIGHT_DECAY = 0.1
SAMPLED_ROWS = 50_000


@dataclass(frozen=True)
class _Scaling:
    """Logarithmic above a knee, since path weights span many decades, and then standardised."""

    knee: torch.Tensor
    mean: torch.Tensor
    gain: torch.Tensor

    @classmethod
    def of(cls, rows: torch.Tensor) -> "_Scaling":
        low_end = torch.where(rows > 0, rows, torch.nan).nanquantile(0.1, dim=0).nan_to_num(1.0)
        signed = rows.amin(dim=0) < 0
        knee = torch.where(signed, rows.abs().amax(dim=0), low_end).clamp(min=1e-20)
        spread, mean = torch.std_mean(_compress(rows, knee), dim=0)
        return cls(knee, mean, torch.where(spread > 1e-6, 1 / spread, 0))

    def __call__(self, rows: torch.Tensor) -> torch.Tensor:
        return _compress(rows, self.knee).sub_(self.mean).mul_(self.gain)


def _compress(rows: torch.Tensor, knee: torch.Tensor) -> torch.Tensor:
    return (rows / knee).abs_().log1p_().copysign_(rows)


def step_count(rows: int, most: int) -> int:
    return min(max(EPOCHS * rows // BATCH, MIN_STEPS), most)


def train_network(
    rows: Array, labels: Array, steps: int, seed: int, advance: Callable[[int], object]
) -> Callable[[Array], Array]:
    """A function from rows to float32 log-odds, for equally many true and false pairs."""
    backend, inputs, targets = backend_of(rows), to_tensor(rows), to_tensor(labels).float()
    scaling = _Scaling.of(inputs[:: len(rows) // SAMPLED_ROWS + 1])
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        layers = nn.Linear(rows.shape[1], 128), nn.SiLU(), nn.Linear(128, 64), nn.SiLU()
        network = nn.Sequential(*layers, nn.Linear(64, 1), nn.Flatten(0)).to(inputs.device)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, PEAK_RATE, total_steps=steps)
    loss = nn.BCEWithLogitsLoss(pos_weight=1 / targets.mean() - 1)
    draws = random_words(backend, steps * BATCH, derive_seed(seed, 0)) % len(rows)
    for batch in to_tensor(draws).view(steps, BATCH):
        loss(network(scaling(inputs[batch])), targets[batch]).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        advance(1)
    network.double().requires_grad_(False)  # so that no score depends on its batch's rounding

    def log_odds(rows: Array) -> Array:
        return to_array(network(scaling(to_tensor(rows).double())).float(), backend)

    return log_odds
