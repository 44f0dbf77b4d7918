"""ADAPT's head with the layers and sizes exactly as printed (eq. 14, appendix C).

log0(HL(exp0(u), W)) equals Wu for every curvature, so here the curvature acts only where the ball's edge clips a
point. The features are not centred or scaled either, as in the paper.
"""

import torch
from torch import Tensor, nn
from transformers import initialization as init

from .ball import BOUNDARY, expmap0, logmap0, mobius_matvec, norm
from .configuration_adapt import AdaptVIBConfig
from .head import BottleneckHead


class PrintedHead(BottleneckHead):
    def __init__(self, config: AdaptVIBConfig, width: int) -> None:
        super().__init__(config, width)
        first, second = (3 * width + self.size) // 4, (width + self.size) // 2
        self.mlp = nn.Sequential(nn.Linear(width, first), nn.ReLU(), nn.Linear(first, second), nn.ReLU())
        self.to_mean = nn.Linear(second, self.size, bias=False)
        self.to_spread = nn.Linear(second, self.size, bias=False)
        hidden = config.classifier_hidden_size
        self.classifier = (
            nn.Sequential(nn.Linear(self.size, hidden), nn.Tanh(), nn.Linear(hidden, config.num_labels))
            if hidden
            else nn.Linear(self.size, config.num_labels)
        )

    def reset_parameters(self) -> None:
        super().reset_parameters()
        init.zeros_(self.prior_mean)
        init.zeros_(self.prior_spread)

    def encode(self, features: Tensor) -> tuple[Tensor, Tensor | None, Tensor]:
        hidden, c = self.mlp(features), self.curvature()
        if c is None:
            mean, spread = self.to_mean(hidden), self.to_spread(hidden)
            at_edge = torch.zeros_like(mean[..., 0])
        else:
            point = expmap0(hidden, c)
            mean = logmap0(mobius_matvec(self.to_mean.weight, point, c), c)
            spread = logmap0(mobius_matvec(self.to_spread.weight, point, c), c)
            at_edge = ((c.sqrt() * norm(hidden)).tanh() >= BOUNDARY).squeeze(-1).float()
        return mean, spread if self.training else None, at_edge

    def classify(self, codes: Tensor) -> Tensor:
        return self.classifier(codes)
