"""Mixed labels."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ...models.losses import IGNORED, MULTI_LABEL, REGRESSION, SINGLE_LABEL, summed_loss


def are_tags(labels: Tensor, problem: str) -> bool:
    """Whether there is one class a token, and not one target a row."""
    return problem == SINGLE_LABEL and not labels.is_floating_point() and labels.dim() == 2 and labels.shape[1] > 1


def mix_targets(own: Tensor, partner: Tensor, weights: Tensor, problem: str, num_labels: int) -> Tensor:
    """(1 - weight) of the row's target and `weight` of its partner's, with one weight a row or a token.

    Classes become probabilities. Where only one of the two has a class, that one is used whole.
    """
    if problem == SINGLE_LABEL and not own.is_floating_point():
        own, partner = own.view_as(weights), partner.view_as(weights)
        weights = favour_present(weights, own != IGNORED, partner != IGNORED)
        own, partner = (F.one_hot(y.clamp(min=0), num_labels) * (y != IGNORED)[..., None] for y in (own, partner))
    return torch.lerp(own.float(), partner.float(), weights[..., None] if own.dim() > weights.dim() else weights)


def favour_present(weights: Tensor, own: Tensor, partner: Tensor) -> Tensor:
    """The partner's weights, set to 0 or 1 where only the row, or only the partner, is marked present."""
    return torch.where(own == partner, weights, partner.to(weights))


def entropy(targets: Tensor, problem: str, class_weights: Tensor | None) -> Tensor:
    """The summed loss of predicting mixed targets exactly. Cross-entropy less this is the KL divergence."""
    if problem == REGRESSION:
        return targets.new_zeros(())
    logits = targets.logit(1e-6) if problem == MULTI_LABEL else targets.clamp(min=1e-12).log()
    return summed_loss(logits, targets, problem, class_weights)
