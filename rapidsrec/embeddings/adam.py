"""Fused Adam through PyTorch's functional API. Its optimiser classes take a second to import."""

import torch
from torch.optim.adam import adam


class Adam:
    def __init__(
        self, model: torch.nn.Module, weight_decay: float, decoupled: bool = False
    ) -> None:
        self._model, self._decay, self._decoupled = model, weight_decay, decoupled
        self._states = {
            weights: (torch.zeros_like(weights), torch.zeros_like(weights), weights.new_zeros(()))
            for weights in model.parameters()
        }

    @torch.no_grad()
    def step(self, rate: float, momentum: float = 0.9) -> None:
        """Apply the gradients, and clear them."""
        moved = [(w, w.grad, *state) for w, state in self._states.items() if w.grad is not None]
        weights, gradients, means, squares, steps = map(list, zip(*moved, strict=True))
        adam(
            weights,
            gradients,
            means,
            squares,
            [],
            steps,
            fused=True,
            decoupled_weight_decay=self._decoupled,
            amsgrad=False,
            beta1=momentum,
            beta2=0.999,
            lr=rate,
            weight_decay=self._decay,
            eps=1e-8,
            maximize=False,
        )
        self._model.zero_grad()
