"""The `aligned` pooling of sentence pairs: each sentence is encoded alone, and their tokens are then matched.

A few hundred rows cannot teach an encoder to compare two sentences, but they can weigh comparisons that are given.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

# The features end with this many similarities, after two vectors as wide as the encoder.
SIMILARITIES = 5


def sentences_apart(ids: Tensor, mask: Tensor, separator: int, padding: int) -> tuple[Tensor, Tensor]:
    """Ids and mask of all the first sentences and then all the second ones, each as if it had been tokenized alone."""
    real = mask.bool()
    ends = (ids == separator) & real
    first = real & (ends.cumsum(1) - ends.long() == 0)
    second = real & ~first
    doubled = ends & second & (second.cumsum(1) == 1) & (second.sum(1, keepdim=True) > 1)  # RoBERTa's </s></s>
    opening = real & (real.cumsum(1) == 1)
    kept = torch.cat([first, opening | (second & ~doubled)])
    order = (~kept).long().argsort(dim=1, stable=True)[:, : int(kept.sum(1).max())]
    kept = kept.gather(1, order)
    return ids.repeat(2, 1).gather(1, order).masked_fill(~kept, padding), kept.long()


def aligned_features(states: Tensor, mask: Tensor) -> Tensor:
    """What a pair is about, what its second sentence adds to the first, and how well each covers the other."""
    a, b = (F.normalize(states, dim=-1) * mask[..., None]).unflatten(0, (2, -1)).unbind()
    in_a, in_b = mask.bool().unflatten(0, (2, -1)).unbind()
    with torch.autocast(states.device.type, enabled=False):
        cosines = (a @ b.mT).masked_fill(~(in_a[:, :, None] & in_b[:, None]), -1)
    best_a, best_b = cosines.amax(2), cosines.amax(1)
    u, v = F.normalize(a.sum(1), dim=-1), F.normalize(b.sum(1), dim=-1)
    added = ((1 - best_b)[..., None] * b).sum(1) / in_b.sum(1, keepdim=True)
    similarities = [(u * v).sum(1)]
    for best, real in ((best_a, in_a), (best_b, in_b)):
        similarities += [(best * real).sum(1) / real.sum(1), best.masked_fill(~real, 1).amin(1)]
    return torch.cat([(u + v) / 2, added, torch.stack(similarities, 1)], 1)


def aligned_units(centred: Tensor) -> Tensor:
    """A unit for each feature, in which a single similarity weighs about as much as a whole vector."""
    width = (centred.shape[1] - SIMILARITIES) // 2
    topic, added, similarities = centred.split([width, width, SIMILARITIES], 1)
    units = [(2 * topic).norm(dim=1).mean().expand(width), added.norm(dim=1).mean().expand(width)]
    return torch.cat([*units, 2 * similarities.square().mean(0).sqrt()]).clamp(min=0.01)
