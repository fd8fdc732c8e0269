"""A small network on the stacker's columns. It follows smooth trends that trees cut into steps."""

from collections.abc import Callable

import torch
from torch import nn

from rapidsrec.backend import Array, Backend, backend_of
from rapidsrec.bundle import Bundle
from rapidsrec.ops.arrays import derive_seed, random_words
from rapidsrec.ops.autograd import to_array, to_tensor

BATCH = 1024
EPOCHS = 8
MIN_STEPS = 50
PEAK_RATE = 6e-3
WEIGHT_DECAY = 0.1
SAMPLED_ROWS = 50_000


class Network(nn.Module):
    """Inputs are logarithmic above a knee, since path weights span many decades."""

    def __init__(self, columns: int, seed: int = 0) -> None:
        super().__init__()
        self.knee, self.mean, self.gain = (nn.Buffer(torch.ones(columns)) for _ in range(3))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            hidden = nn.Linear(columns, 128), nn.SiLU(), nn.Linear(128, 64), nn.SiLU()
            self.layers = nn.Sequential(*hidden, nn.Linear(64, 1), nn.Flatten(0))

    def _compress(self, rows: torch.Tensor) -> torch.Tensor:
        return (rows / self.knee).abs_().log1p_().copysign_(rows)

    def fit_scaling(self, rows: torch.Tensor) -> None:
        low_end = torch.where(rows > 0, rows, torch.nan).nanquantile(0.1, dim=0).nan_to_num(1.0)
        signed = rows.amin(dim=0) < 0
        self.knee.copy_(torch.where(signed, rows.abs().amax(dim=0), low_end).clamp(min=1e-20))
        spread, mean = torch.std_mean(self._compress(rows), dim=0)
        self.mean.copy_(mean)
        self.gain.copy_(torch.where(spread > 1e-6, 1 / spread, 0))

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return self.layers(self._compress(rows).sub_(self.mean).mul_(self.gain))


def step_count(rows: int, most: int) -> int:
    return min(max(EPOCHS * rows // BATCH, MIN_STEPS), most)


def train_network(
    rows: Array, labels: Array, steps: int, seed: int, advance: Callable[[int], object]
) -> Bundle:
    """Weights that give log-odds for equally many true and false pairs."""
    backend, inputs, targets = backend_of(rows), to_tensor(rows), to_tensor(labels).float()
    network = Network(rows.shape[1], seed).to(inputs.device)
    network.fit_scaling(inputs[:: len(rows) // SAMPLED_ROWS + 1])
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, PEAK_RATE, total_steps=steps)
    loss = nn.BCEWithLogitsLoss(pos_weight=1 / targets.mean() - 1)
    draws = random_words(backend, steps * BATCH, derive_seed(seed, 0)) % len(rows)
    for batch in to_tensor(draws).view(steps, BATCH):
        loss(network(inputs[batch]), targets[batch]).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        advance(1)
    return {name: to_array(tensor, backend) for name, tensor in network.state_dict().items()}


def load_network(weights: Bundle, backend: Backend) -> Callable[[Array], Array]:
    """A function from rows to float32 log-odds."""
    network = Network(len(weights["knee"]))
    network.load_state_dict(
        {name: to_tensor(array) for name, array in weights.items()}, assign=True
    )
    network.double().requires_grad_(False)  # so that no score depends on its batch's rounding
    return lambda rows: to_array(network(to_tensor(rows).double()).float(), backend)
