"""The probe's head: a linear classifier that starts at the regularised fit to the training features."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import initialization as init

from .alignment import aligned_units
from .configuration_adapt import AdaptVIBConfig
from .head import Head, HeadOutput
from .losses import MULTI_LABEL, REGRESSION, summed_loss

# The labels of pairs are noisy beside these features, so their fit is held back far more.
ALIGNED_PENALTY = 1.5


def fit_linear(
    inputs: Tensor, targets: Tensor, problem: str, outputs: int, penalty: float = 0.01
) -> tuple[Tensor, Tensor]:
    """The weight and bias of a logistic (or ridge) regression on inputs of norm near 1."""
    penalty = {REGRESSION: 1.0, MULTI_LABEL: penalty / outputs}.get(problem, penalty)
    weight = inputs.new_zeros(outputs, inputs.shape[1], requires_grad=True)
    bias = inputs.new_zeros(outputs, requires_grad=True)
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=100, history_size=10, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimizer.zero_grad()
        loss = summed_loss(F.linear(inputs, weight, bias), targets, problem) + penalty * weight.square().sum()
        loss.backward()
        return loss.detach()

    optimizer.step(objective)
    return weight.detach(), bias.detach()


class LinearHead(Head):
    def __init__(self, config: AdaptVIBConfig, width: int) -> None:
        super().__init__(config, width)
        self.weight = nn.Parameter(torch.empty(config.num_labels, width))
        self.bias = nn.Parameter(torch.empty(config.num_labels))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        init.normal_(self.weight, std=0.02)
        init.zeros_(self.bias)

    def start_labels(self, features: Tensor, targets: Tensor, new: Tensor) -> None:
        inputs = self.standardise(features)
        if self.config.pooling == "aligned":
            units = aligned_units(inputs)
            weight, bias = fit_linear(inputs / units, targets, self.problem, len(new), ALIGNED_PENALTY)
            weight = weight / units
        else:
            weight, bias = fit_linear(inputs, targets, self.problem, len(new))
        self.weight[new], self.bias[new] = weight[new], bias[new]

    @torch.no_grad()
    def rescale(self, factor: float, offsets: Tensor) -> None:
        self.weight.mul_(factor)
        self.bias.mul_(factor).add_(offsets)

    def score(self, features: Tensor) -> HeadOutput:
        return HeadOutput(F.linear(self.standardise(features), self.weight, self.bias))
