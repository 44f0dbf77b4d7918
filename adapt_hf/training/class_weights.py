"""Weights that give every class the same share of the loss."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..errors import AdaptError
from ..models.losses import MULTI_LABEL, REGRESSION, is_target


def balanced_weights(batches: list[Tensor], problem: str, classes: int) -> Tensor:
    """One weight a class, or a (no, yes) pair a label, averaging 1 over the training targets in `batches`."""
    if problem == REGRESSION:
        raise AdaptError("class_weights needs classes, and these labels are numbers to regress on. Leave it out.")
    targets = torch.cat([labels[is_target(labels, problem)] for labels in batches])
    if problem == MULTI_LABEL:
        counts = torch.stack([(1 - targets.float()).sum(0), targets.float().sum(0)], -1)
    else:
        counts = (targets if targets.is_floating_point() else F.one_hot(targets, classes)).sum(0).float()
    seen = counts > 0
    return torch.where(seen, counts.sum(-1, keepdim=True) / (seen.sum(-1, keepdim=True) * counts), 1.0)


def log_odds(weights: Tensor) -> Tensor:
    """What these weights add to each logit of a classifier that was fitted without them."""
    return weights.log() if weights.ndim == 1 else (weights[:, 1] / weights[:, 0]).log()
