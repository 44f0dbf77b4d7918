"""The working head: a label's score is the distance on the ball from the code to the label's prototype."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import initialization as init

from .ball import TANGENT_LIMIT, distances, expmap0, norm
from .configuration_adapt import AdaptVIBConfig
from .head import BottleneckHead, inverse_softplus
from .head_linear import fit_linear
from .losses import MULTI_LABEL, REGRESSION

START_TEMPERATURE = 5.0
# The norm of the noise at the start, beside codes of norm 1. softplus(0) in 384 dimensions would have norm 13.6.
START_NOISE = 0.25


class PrototypeHead(BottleneckHead):
    """Multi-label scores the margin between a "no" and a "yes" prototype. Regression reads the point linearly."""

    def __init__(self, config: AdaptVIBConfig, width: int) -> None:
        super().__init__(config, width)
        if self.size > width:
            raise ValueError(f"bottleneck_size is {self.size}, but the features are only {width} wide.")
        # Both matrices are stored times `gain`. Adam moves every entry by about the learning rate, and at the head's
        # rate a plain matrix would shift a code by a third of its length in each step.
        self.gain = math.sqrt(width)
        self.to_mean = nn.Parameter(torch.empty(self.size, width))
        self.to_spread = nn.Parameter(torch.empty(self.size, width))
        self.spread_bias = nn.Parameter(torch.empty(self.size))
        if self.problem == REGRESSION:
            self.readout = nn.Parameter(torch.empty(config.num_labels, self.size))
        else:
            sides = 2 if self.problem == MULTI_LABEL else 1
            self.prototypes = nn.Parameter(torch.empty(config.num_labels, sides, self.size))
            self.log_temperature = nn.Parameter(torch.empty(()))
        self.bias = nn.Parameter(torch.empty(config.num_labels))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        unit = self.size**-0.5
        init.copy_(self.to_mean, self.gain * torch.eye(self.size, self.width))
        init.zeros_(self.to_spread)
        init.constant_(self.spread_bias, inverse_softplus(START_NOISE * unit))
        init.zeros_(self.prior_mean)
        init.constant_(self.prior_spread, inverse_softplus(unit))
        init.zeros_(self.bias)
        if self.problem == REGRESSION:
            init.normal_(self.readout, std=unit)
        else:
            init.normal_(self.prototypes, std=unit)
            init.constant_(self.log_temperature, math.log(START_TEMPERATURE))

    def start_labels(self, features: Tensor, targets: Tensor, new: Tensor) -> None:
        if new.all() and self.size < self.width:
            self.start_projection(self.standardise(features))
        codes = self.encode(features)[0]
        if self.problem == REGRESSION:
            weight, bias = fit_linear(self.on_ball(codes), targets, REGRESSION, len(new))
            self.readout.copy_(weight)
            self.bias.copy_(bias)
            return
        if self.problem == MULTI_LABEL:
            members = torch.stack([1 - targets, targets], -1).to(codes)
        else:
            members = (targets if targets.is_floating_point() else F.one_hot(targets, len(new))).to(codes)[..., None]
        counts = members.sum(0)
        seen = new[:, None] & (counts > 0)
        self.prototypes[seen] = (torch.einsum("nls,nw->lsw", members, codes) / counts[..., None])[seen]

    def start_projection(self, inputs: Tensor) -> None:
        """The leading principal directions, scaled so that the codes keep a mean norm of 1."""
        eigenvectors = torch.linalg.eigh((inputs.T @ inputs).cpu()).eigenvectors  # Apple GPUs have no eigh
        directions = eigenvectors.flip(1)[:, : self.size].T.to(inputs)
        self.to_mean.copy_(self.gain * directions / norm(inputs @ directions.T).mean().clamp(min=0.01))

    @torch.no_grad()
    def rescale(self, factor: float, offsets: Tensor) -> None:
        self.log_temperature.add_(math.log(factor))
        self.bias.mul_(factor).add_(offsets)

    def encode(self, features: Tensor) -> tuple[Tensor, Tensor | None, Tensor]:
        inputs, c = self.standardise(features) / self.gain, self.curvature()
        mean = F.linear(inputs, self.to_mean)
        spread = F.linear(inputs, self.to_spread, self.spread_bias) if self.training else None
        reach = norm(mean).squeeze(-1) * (0 if c is None else c.sqrt())
        return mean, spread, (reach >= TANGENT_LIMIT).float()

    def distance(self, features: Tensor) -> Tensor:
        """The cosine distance to the nearest prototype, about the encoder's own origin.

        Seen from the training rows' centre, even a foreign row points roughly at one of a few classes.
        """
        origin = self.encode(torch.zeros_like(self.centre))[0]
        codes, prototypes = self.encode(features)[0] - origin, self.prototypes.flatten(0, 1) - origin
        return 1 - ((codes / norm(codes)) @ (prototypes / norm(prototypes)).T).amax(-1)

    def on_ball(self, codes: Tensor) -> Tensor:
        c = self.curvature()
        return codes if c is None else expmap0(codes, c)

    def classify(self, codes: Tensor) -> Tensor:
        if self.problem == REGRESSION:
            return F.linear(self.on_ball(codes), self.readout, self.bias)
        distance = distances(codes, self.prototypes.flatten(0, 1), self.curvature())
        nearness = -self.log_temperature.exp() * distance.unflatten(-1, self.prototypes.shape[:2])
        if self.problem == MULTI_LABEL:
            return nearness[..., 1] - nearness[..., 0] + self.bias
        return nearness.logsumexp(-1) + self.bias
