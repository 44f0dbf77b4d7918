"""How usual a row is, from how far it lies from the training data. The model keeps only quantiles of that distance."""

from collections.abc import Sequence

from torch import Tensor


def familiarity(distance: Tensor, quantiles: Sequence[float]) -> Tensor:
    """The share of genuine unseen rows that are stranger. `quantiles` are theirs, at even steps from 0 to 1."""
    steps = distance.new_tensor(quantiles)
    passed = (distance[..., None] - steps[:-1]) / (steps[1:] - steps[:-1]).clamp(min=1e-9)
    return 1 - passed.clamp(0, 1).mean(-1)
