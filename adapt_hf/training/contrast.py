"""A loss over all the pairs of rows in a batch. It goes on teaching after a few rows' cross-entropy has reached 0."""

import torch
from torch import Tensor
from torch.nn import functional as F


def contrast_loss(codes: Tensor, targets: Tensor, classes: int) -> Tensor:
    """Draws the cosine of two rows of one class to 1, and that of two classes down to 0. Both kinds weigh the same.

    `targets` holds class indices or, from a mixup, probabilities.
    """
    if not targets.is_floating_point():
        targets = targets[:, None] == torch.arange(classes, device=targets.device)
    shares, directions = targets.detach().float(), F.normalize(codes.float(), dim=-1)
    cosines, same, labelled = directions @ directions.T, shares @ shares.T, shares.sum(1)
    pairs = labelled.outer(labelled).fill_diagonal_(0)
    terms = ((pairs * same, 1 - cosines), (pairs * (1 - same), cosines.clamp(min=0)))
    return torch.stack([(weight * error.square()).sum() / weight.sum().clamp(min=1) for weight, error in terms]).sum()
