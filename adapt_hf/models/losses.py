"""The task loss of every head and trainer, for hard and for mixed targets."""

import torch
from torch import Tensor
from torch.nn import functional as F

SINGLE_LABEL = "single_label_classification"
MULTI_LABEL = "multi_label_classification"
REGRESSION = "regression"
IGNORED = -100


def problem_of(config: object) -> str:
    """A config's problem type. Where it names none, one output is a regression and several are classes."""
    return getattr(config, "problem_type", None) or (
        REGRESSION if getattr(config, "num_labels", 2) == 1 else SINGLE_LABEL
    )


def is_target(targets: Tensor, problem: str) -> Tensor:
    """Which rows (or tokens) carry a target. A class index of -100, or all-zero soft targets, carry none."""
    if problem != SINGLE_LABEL:
        return torch.ones(len(targets), dtype=torch.bool, device=targets.device)
    return targets.sum(-1) > 0 if targets.is_floating_point() else targets != IGNORED


def summed_loss(
    logits: Tensor, targets: Tensor, problem: str, class_weights: Tensor | None = None, smoothing: float = 0.0
) -> Tensor:
    """The loss summed over rows (or tokens). The caller divides, because only it knows the whole batch.

    For single labels, `targets` holds class indices or probabilities. `class_weights` has one weight a class, or for
    multi-label one (no, yes) pair a label; a mixed target is weighed class by class.
    """
    logits = logits.float()
    if problem == REGRESSION:
        return F.mse_loss(logits, targets.float().view_as(logits), reduction="sum") / logits.shape[-1]
    if problem == MULTI_LABEL:
        logits = torch.stack([torch.zeros_like(logits), logits], -1)
        shares = torch.stack([1 - targets.float(), targets.float()], -1) / targets.shape[-1]
    elif targets.is_floating_point():
        shares = targets.float()
    else:
        targets = targets.view(logits.shape[:-1])
        shares = F.one_hot(targets.clamp(min=0), logits.shape[-1]).float() * (targets != IGNORED)[..., None]
    shares = (1 - smoothing) * shares + smoothing * shares.mean(-1, keepdim=True)
    if class_weights is not None:
        shares = shares * class_weights
    return -(shares * logits.log_softmax(-1)).sum()


def summed_over_targets(values: Tensor, targets: Tensor, problem: str) -> Tensor:
    """The sum of one value a row (or token), such as the KL term, over those that carry a target."""
    return (values * is_target(targets, problem).view_as(values)).sum()
