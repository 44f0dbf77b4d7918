"""How much each token matters to the loss."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


@contextmanager
def gradient_probes(embeddings: nn.Module) -> Iterator[list[Tensor]]:
    """Add zeros to the module's output. After a backward pass their `grad` is the loss gradient at each token.

    Unlike the output itself, the zeros have a gradient even when the embeddings are frozen.
    """
    probes: list[Tensor] = []

    def add_probe(module: nn.Module, inputs: object, output: Tensor) -> Tensor:
        probes.append(torch.zeros_like(output, requires_grad=True))
        return output + probes[-1]

    with embeddings.register_forward_hook(add_probe):
        yield probes


def unit_scaled(gradients: Tensor, tokens: Tensor) -> Tensor:
    """Gradients (rows, tokens, width) with a root mean square of 1 over each row's marked `tokens`.

    Real gradients are so small that the ball is flat around them, and curvature would change no ranking.
    """
    # A step that overflows in fp16 is skipped by the optimizer, but its spans must still be chosen.
    gradients = gradients.float().nan_to_num(0, 0, 0) * tokens[..., None]
    gradients = gradients / gradients.abs().amax((1, 2), keepdim=True).clamp(min=1e-30)
    mean_square = gradients.square().mean(2).sum(1) / tokens.sum(1).clamp(min=1)
    return gradients / mean_square.sqrt().clamp(min=1e-30)[:, None, None]


def saliency(gradients: Tensor, c: float) -> Tensor:
    """One score a token: the gradient's norm when `c` is 0, and otherwise ADAPT's eq. 16.

    Eq. 16 maps each squared coordinate u into a one-dimensional ball, and maps their gyromidpoint back. That equals
    (log mean exp(2√c u) - log mean exp(-2√c u)) / 4√c, a form with no edge to clip the largest coordinates.
    """
    gradients = gradients.float()
    if not c:
        return gradients.norm(dim=-1)
    exponents = 2 * c**0.5 * gradients.square()
    return (_log_mean_exp(exponents) - _log_mean_exp(-exponents)) / (4 * c**0.5)


def _log_mean_exp(values: Tensor) -> Tensor:
    """Unlike `logsumexp`, this keeps its precision for values near 0."""
    top = values.amax(-1, keepdim=True)
    return top.squeeze(-1) + (values - top).expm1().mean(-1).log1p()
