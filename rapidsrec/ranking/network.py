"""A small network on the stacker's columns. It follows smooth trends that trees cut into steps."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, pairwise

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from rapidsrec.embeddings.adam import Adam
from rapidsrec.ops.arrays import (
    Advance,
    derive_seed,
    offsets_of,
    permutation,
    random_words,
    runs,
    segment_places,
)
from rapidsrec.ops.autograd import sharing_stream, to_array, to_tensor
from rapidsrec.ops.backend import Array, Backend, backend_of, to_host
from rapidsrec.runtime.bundle import Bundle

WIDTH = 128  # of the first layer. The second has half
BATCH = 1024
EPOCHS = 12
MIN_STEPS = 50
PEAK_RATE = 6e-3
WARM_UP = 0.3
WEIGHT_DECAY = 0.1
SAMPLED_ROWS = 50_000
# A GPU spends a step on launching, not on computing. It joins up to this many batches into one,
# as long as that leaves it AMPLE_STEPS.
JOINED_BATCHES = {"cpu": 1, "cuda": 5}
AMPLE_STEPS = 500

LISTS_PER_BATCH = 64
LIST_EPOCHS = 8
MIN_LIST_STEPS = 400
# Beside the softmax, which alone would leave one list's scores unrelated to another's.
LOGISTIC_WEIGHT = 0.3
LARGEST_MARGIN = 30


class Network(nn.Module):
    """Inputs are logarithmic above a knee, since path weights span many decades.

    `inference` repeats `forward` for a trained one.
    """

    def __init__(self, columns: int, seed: int = 0, width: int = WIDTH) -> None:
        super().__init__()
        self.knee, self.mean, self.gain = (nn.Buffer(torch.ones(columns)) for _ in range(3))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            hidden = nn.Linear(columns, width), nn.SiLU(), nn.Linear(width, width // 2), nn.SiLU()
            self.layers = nn.Sequential(*hidden, nn.Linear(width // 2, 1), nn.Flatten(0))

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


def _one_cycle(done: float) -> tuple[float, float]:
    """The rate and the momentum (Smith and Topin, 2018)."""
    rising = done < WARM_UP
    height = math.sin(math.pi / 2 * (done / WARM_UP if rising else (1 - done) / (1 - WARM_UP))) ** 2
    return PEAK_RATE * (height + rising * (1 - height) / 25), 0.95 - 0.1 * height


def list_step_count(lists: int, most: int) -> int:
    return min(max(LIST_EPOCHS * lists // LISTS_PER_BATCH, MIN_LIST_STEPS), most)


def _joined(backend: Backend, steps: int) -> int:
    return min(max(steps // AMPLE_STEPS, 1), JOINED_BATCHES[backend.name])


def _descend(
    rows: Array,
    losses: Callable[[Network], Iterable[torch.Tensor]],
    steps: int,
    seed: int,
    advance: Advance,
    width: int = WIDTH,
) -> Bundle:
    """`losses` gives one for each step, from a batch of `rows`."""
    backend, inputs = backend_of(rows), to_tensor(rows)
    joined = _joined(backend, steps)
    network = Network(rows.shape[1], seed, width).to(inputs.device)
    network.fit_scaling(inputs[:: len(rows) // SAMPLED_ROWS + 1])
    optimizer = Adam(network, WEIGHT_DECAY, decoupled=True)
    for number, loss in enumerate(islice(losses(network), steps // joined)):
        loss.backward()
        rate, momentum = _one_cycle((number + 0.5) / (steps // joined))
        optimizer.step(rate * joined**0.5, momentum)
        advance(joined)
    return {name: to_array(tensor, backend) for name, tensor in network.state_dict().items()}


def train_network(rows: Array, labels: Array, steps: int, seed: int, advance: Advance) -> Bundle:
    """Weights that give log-odds for equally many true and false pairs."""
    backend = backend_of(rows)
    joined = _joined(backend, steps)
    draws = random_words(backend, steps // joined * joined * BATCH, derive_seed(seed, 0)) % len(
        rows
    )

    def losses(network: Network) -> Iterator[torch.Tensor]:
        inputs, targets = to_tensor(rows), to_tensor(labels).float()
        loss = nn.BCEWithLogitsLoss(pos_weight=1 / targets.mean() - 1)
        for batch in to_tensor(draws).view(-1, BATCH * joined):
            yield loss(network(inputs[batch]), targets[batch])

    with sharing_stream(backend):
        return _descend(rows, losses, steps, seed, advance)


def _list_batches(lists: Array, size: int, seed: int) -> Iterator[tuple[Array, Array]]:
    """Without end: the rows of `size` lists, and each row's list among those, from 0."""
    backend, starts = backend_of(lists), runs(lists)[1]
    while True:
        order = permutation(backend, len(starts) - 1, seed := derive_seed(seed, 0))
        sizes = starts[order + 1] - starts[order]
        owners, places = segment_places(sizes)
        rows, owners = starts[order][owners] + places, owners.astype("int64") % size
        bounds = to_host(offsets_of(sizes)[:: min(size, len(order))]).tolist()
        yield from ((rows[low:high], owners[low:high]) for low, high in pairwise(bounds))


def train_on_lists(
    rows: Array, labels: Array, lists: Array, steps: int, seed: int, advance: Advance, width: int
) -> Bundle:
    """Weights that put each list's true rows first, by a softmax over it. `lists` is sorted."""
    backend = backend_of(rows)
    size, prior = LISTS_PER_BATCH * _joined(backend, steps), math.log(float(labels.mean()))

    def losses(network: Network) -> Iterator[torch.Tensor]:
        inputs, targets = to_tensor(rows), to_tensor(labels).float()
        for batch, owners in (map(to_tensor, each) for each in _list_batches(lists, size, seed)):
            margins, truths = network(inputs[batch]).clamp(max=LARGEST_MARGIN), targets[batch]
            totals = margins.new_full((size,), 1e-30).index_add(0, owners, margins.exp())
            softmax = (totals.log()[owners] - margins) @ truths
            logistic = binary_cross_entropy_with_logits(margins + prior, truths, reduction="sum")
            yield (softmax + LOGISTIC_WEIGHT * logistic) / size

    with sharing_stream(backend):
        return _descend(rows, losses, steps, seed, advance, width)
