"""What a trainer may add to the task's loss: class weights, and a contrastive term."""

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


def contrast_loss(codes: Tensor, targets: Tensor, classes: int) -> Tensor:
    """Draws the cosine of two rows of one class to 1, and that of two classes down to 0. Both kinds weigh the same.

    It goes on teaching after cross-entropy has reached 0. `targets` are class indices, or a mixup's probabilities.
    """
    if not targets.is_floating_point():
        targets = targets[:, None] == torch.arange(classes, device=targets.device)
    shares, directions = targets.detach().float(), F.normalize(codes.float(), dim=-1)
    cosines, same, labelled = directions @ directions.T, shares @ shares.T, shares.sum(1)
    pairs = labelled.outer(labelled).fill_diagonal_(0)
    terms = ((pairs * same, 1 - cosines), (pairs * (1 - same), cosines.clamp(min=0)))
    return torch.stack([(weight * error.square()).sum() / weight.sum().clamp(min=1) for weight, error in terms]).sum()
