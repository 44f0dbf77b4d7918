"""What every head shares: fp32 arithmetic, one curvature, a start from the data, and the variational bottleneck."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import initialization as init

from .configuration_adapt import AdaptVIBConfig
from .losses import MULTI_LABEL, REGRESSION, problem_of


class HeadOutput(NamedTuple):
    """A bottleneck in training also gives `kl`, `at_edge` and its mean `codes`, for each row (or token)."""

    logits: Tensor
    kl: Tensor | None = None
    at_edge: Tensor | None = None
    codes: Tensor | None = None


def inverse_softplus(value: float) -> float:
    return value + math.log(-math.expm1(-value))


class Head(nn.Module):
    """Scores features of shape (..., width). Tensors with a value for each label have the labels first."""

    started: Tensor
    #: δ_rel, its spread, its noise reference and the curvature that they gave; zeros if it was not estimated.
    start_geometry: Tensor
    centre: Tensor
    scale: Tensor
    target_centre: Tensor
    target_scale: Tensor
    log_curvature: Tensor | None

    def __init__(self, config: AdaptVIBConfig, width: int) -> None:
        super().__init__()
        if config.curvature is not None and not 0 <= config.curvature < math.inf:
            raise ValueError(f"curvature is {config.curvature}; give c >= 0 for a ball of curvature -c.")
        self.config = config
        self.width = width
        self.register_buffer("started", torch.empty(config.num_labels, dtype=torch.bool))
        self.register_buffer("start_geometry", torch.empty(4))
        self.register_buffer("centre", torch.empty(width))
        self.register_buffer("scale", torch.empty(()))
        if self.problem == REGRESSION:
            self.register_buffer("target_centre", torch.empty(config.num_labels))
            self.register_buffer("target_scale", torch.empty(config.num_labels))
        if config.curvature == 0 or config.head_type == "linear":
            self.log_curvature = None
        elif config.train_curvature:
            self.log_curvature = nn.Parameter(torch.empty(()))
        else:
            self.register_buffer("log_curvature", torch.empty(()))

    @property
    def problem(self) -> str:
        return problem_of(self.config)

    def curvature(self) -> Tensor | None:
        """c, or `None` for a Euclidean head."""
        return None if self.log_curvature is None else self.log_curvature.exp()

    def reset_parameters(self) -> None:
        """Values that train under any `Trainer`. Tensors that were loaded from a checkpoint are left alone."""
        init.zeros_(self.started)
        init.zeros_(self.start_geometry)
        init.zeros_(self.centre)
        init.constant_(self.scale, math.sqrt(self.width) / 3)  # near the norm of a pooled BERT-like vector
        if self.problem == REGRESSION:
            init.zeros_(self.target_centre)
            init.ones_(self.target_scale)
        if self.log_curvature is not None:
            init.constant_(self.log_curvature, math.log(self.config.curvature or 1.0))

    @torch.no_grad()
    def start_from(self, features: Tensor, targets: Tensor, measure: Callable[[Tensor], Sequence[float]]) -> None:
        """Fit a new head to the training rows' features (n, width). A trained head only starts its new labels.

        `measure` gives the features' `start_geometry`.
        """
        features, targets = features.to(self.centre), targets.to(self.centre.device)
        if not self.started.any():
            self.centre.copy_(features.mean(0))
            spread = (features - self.centre).norm(dim=-1).mean()
            self.scale.copy_(spread if spread > 1e-4 else self.scale)
            if self.log_curvature is not None and self.config.curvature is None:
                self.start_geometry.copy_(torch.tensor(measure(features)))
                self.log_curvature.copy_(self.start_geometry[-1].log())
            if self.problem == REGRESSION:
                targets = targets.float().view(len(features), -1)
                self.target_centre.copy_(targets.mean(0))
                self.target_scale.copy_(targets.std(0, correction=0).clamp(min=1e-12))
                targets = (targets - self.target_centre) / self.target_scale
        self.start_labels(features, targets, ~self.started)
        self.started.fill_(True)

    def start_labels(self, features: Tensor, targets: Tensor, new: Tensor) -> None:
        """Fit what belongs to the labels marked `new`. Regression targets come standardised."""

    def rescale(self, factor: float, offsets: Tensor) -> None:
        """From now on, give `factor * logits + offsets`."""
        raise NotImplementedError

    def standardise(self, features: Tensor) -> Tensor:
        """Centred features of mean norm 1. Raw ones have norms near 10, which would all land on the ball's edge."""
        return (features - self.centre) / self.scale

    def distance(self, features: Tensor) -> Tensor:
        """How far each row lies from the training data, by what the head has learned anyway."""
        return self.standardise(features).norm(dim=-1)

    def score(self, features: Tensor) -> HeadOutput:
        raise NotImplementedError

    def forward(self, features: Tensor) -> HeadOutput:
        if self.training and torch.is_grad_enabled():
            self.started.fill_(True)  # also under the stock Trainer: a trained head is never started again
        with torch.autocast(features.device.type, enabled=False):
            output = self.score(features.to(self.centre.dtype))
        if self.problem == REGRESSION:
            return output._replace(logits=self.target_centre + self.target_scale * output.logits)
        return output

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Follow the model to any device, but not into half precision, where the ball's maths overflows."""

        def without_halving(tensor: Tensor) -> Tensor:
            changed = fn(tensor)
            return tensor.to(changed.device) if changed.dtype in (torch.float16, torch.bfloat16) else changed

        return super()._apply(without_halving, recurse)


class BottleneckHead(Head):
    """A Gaussian code for each row, held to a learned Gaussian prior. Prediction uses the code's mean."""

    def __init__(self, config: AdaptVIBConfig, width: int) -> None:
        super().__init__(config, width)
        self.size = width if config.bottleneck_size is None else config.bottleneck_size
        if self.size < 1 or config.samples < 0:
            raise ValueError(f"bottleneck_size is {self.size} and samples {config.samples}; the least are 1 and 0.")
        self.prior_mean = nn.Parameter(torch.empty(self.size))
        self.prior_spread = nn.Parameter(torch.empty(self.size))

    def encode(self, features: Tensor) -> tuple[Tensor, Tensor | None, Tensor]:
        """The code's mean, in training its spread before the softplus, and which rows reach the ball's edge."""
        raise NotImplementedError

    def classify(self, codes: Tensor) -> Tensor:
        raise NotImplementedError

    def score(self, features: Tensor) -> HeadOutput:
        mean, spread, at_edge = self.encode(features)
        if spread is None:
            return HeadOutput(self.classify(mean))
        sigma, prior_sigma = F.softplus(spread) + 1e-6, F.softplus(self.prior_spread) + 1e-6
        ratio, offset = sigma / prior_sigma, (mean - self.prior_mean) / prior_sigma
        kl = ((ratio.square() + offset.square() - 1) / 2 - ratio.log()).sum(-1)
        if not self.config.samples:
            return HeadOutput(self.classify(mean), kl, at_edge, mean)
        noise = torch.randn(self.config.samples, *mean.shape, device=mean.device, dtype=mean.dtype)
        return HeadOutput(self.average(self.classify(mean + sigma * noise)), kl, at_edge, mean)

    def average(self, logits: Tensor) -> Tensor:
        """Logits of the samples' mean probability, so that any trainer's ordinary loss is the bottleneck's."""
        if self.problem == REGRESSION:
            return logits.mean(0)
        if self.problem == MULTI_LABEL:
            return F.logsigmoid(logits).logsumexp(0) - F.logsigmoid(-logits).logsumexp(0)
        return logits.log_softmax(-1).logsumexp(0) - math.log(len(logits))
