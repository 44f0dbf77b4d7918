"""From a text's token states to one vector, in the ways that sentence encoders are trained."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

# Each token's weight, from its place in the row (from 1) and the mask of the tokens that count.
WEIGHTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mean": lambda places, mask: mask,
    "cls": lambda places, mask: mask * (mask.cumsum(1) == 1),
    "lasttoken": lambda places, mask: mask * (places == places[:, -1:]),
    "weightedmean": lambda places, mask: mask * places,
}
POOLINGS = (*WEIGHTS, "max")
ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "SiLU", "Sigmoid")


def pooled(states: Tensor, mask: Tensor, pooling: str, skipped: int = 0) -> Tensor:
    """The first `skipped` tokens of each row do not count."""
    places = mask.cumsum(1)
    mask = mask * (places > skipped)
    if pooling == "max":
        return states.masked_fill(mask[..., None] == 0, torch.finfo(states.dtype).min).amax(1)
    weights = WEIGHTS[pooling](places, mask).to(states.dtype)
    return (states * weights[..., None]).sum(1) / weights.sum(1, keepdim=True).clamp(min=1)


class Dense(nn.Module):
    """Its weights have the names that sentence-transformers gives them."""

    def __init__(self, activation: str, **sizes: Any) -> None:
        super().__init__()
        self.linear = nn.Linear(**sizes)
        self.activation = getattr(nn, ACTIVATIONS[ACTIVATIONS.index(activation)])()

    def forward(self, vectors: Tensor) -> Tensor:
        return self.activation(self.linear(vectors.to(self.linear.weight.dtype))).float()
