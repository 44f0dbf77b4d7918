"""CIAug's matrix M: each row's candidate partners, how far away they are, and which of them are eligible."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ...console import track
from ...models.ball import distances

# Up to 1,414 rows keep every other row as a candidate. Beyond that the matrix stays near this size.
MAX_PAIRS = 2_000_000
MIN_CANDIDATES = 32
POOL_SIZE = 2048
_ROWS_AT_ONCE = 512


def find_candidates(
    features: Tensor, curvatures: Sequence[float], by_row: bool, generator: torch.Generator, relative: bool = False
) -> tuple[Tensor, Tensor]:
    """Each row's candidates (rows, k), and their distances (curvatures, rows, k) scaled to run from 0 to 1.

    A curvature of 0 is the Euclidean distance. Candidates lie at even quantiles of the first distance, among all other
    rows or a random pool of them, so that time and memory grow only linearly. With `by_row`, each row's nearest
    candidate is at 0 and its farthest at 1; otherwise all distances are divided by the largest.

    A few bland rows lie near to all the others, and would be the near partners of most. With `relative`, a candidate's
    distance counts from its mean distance to the rows.
    """
    size, centre = len(features), features.float().mean(0)
    spread = sum(float((part - centre).norm(dim=-1).sum()) for part in features.split(POOL_SIZE)) / size or 1.0
    others = min(size, POOL_SIZE) - 1
    count = min(others, max(MIN_CANDIDATES, MAX_PAIRS // size))
    quantiles = torch.linspace(0, others - 1, count).round().long()
    candidates, lengths = torch.empty(size, count, dtype=torch.int32), torch.empty(len(curvatures), size, count)
    for rows in track(torch.arange(size).split(_ROWS_AT_ONCE), "Finding partners"):
        pool = torch.randperm(size, generator=generator)[:POOL_SIZE].sort().values
        # Raw features would all land on the ball's edge, where distance only ranks by angle.
        u, v = (features[rows] - centre) / spread, (features[pool] - centre) / spread
        measured = {c: _between(u, v, c) for c in set(curvatures)}
        if relative:
            some = v[:: math.ceil(len(v) / _ROWS_AT_ONCE)]
            measured = {c: own - _between(some, v, c).mean(0) for c, own in measured.items()}
        ranked = measured[curvatures[0]].masked_fill(rows[:, None] == pool, torch.inf).argsort(dim=1, stable=True)
        kept = ranked[:, quantiles]
        candidates[rows] = pool[kept].int()
        lengths[:, rows] = torch.stack([measured[c].gather(1, kept) for c in curvatures])
    if by_row:
        lengths -= lengths.amin(2, keepdim=True)
    return candidates, lengths.div_(lengths.amax(2 if by_row else (1, 2), keepdim=True).clamp(min=1e-12))


def eligible_by_share(diversity: Tensor, difficulty: Tensor, cut: float, reach: float) -> Tensor:
    """Leave out the share `cut` nearest by `diversity`, and keep the share `reach` of the rest nearest by `difficulty`.

    At least one candidate is always kept.
    """
    count = diversity.shape[1]
    dropped = min(int(cut * count + 1e-9), count - 1)
    remaining = difficulty.masked_fill(_ranks(diversity) < dropped, torch.inf)
    return _ranks(remaining) < max(round(reach * (count - dropped)), 1)


def eligible_by_distance(diversity: Tensor, difficulty: Tensor, cut: float, reach: float) -> tuple[Tensor, int]:
    """CIAug's eq. 6, `cut`·max(M_i) ≤ M_ik ≤ `reach`, and the number of rows that it leaves without a partner.

    Such a row gets its nearest candidate beyond the lower threshold.
    """
    diverse = diversity >= cut * diversity.amax(1, keepdim=True)
    eligible = diverse & (difficulty <= reach)
    empty = int((~eligible.any(1)).sum())
    return eligible.scatter_(1, difficulty.masked_fill(~diverse, torch.inf).argmin(1, keepdim=True), True), empty


def draw_eligible(eligible: Tensor, generator: torch.Generator) -> Tensor:
    """The column of one eligible candidate for each row, all equally likely."""
    return torch.rand(eligible.shape, generator=generator).masked_fill_(~eligible, -1).argmax(1)


def draw_any(size: int, generator: torch.Generator) -> Tensor:
    """For each row, any row but itself."""
    return (torch.arange(size) + torch.randint(1, size, (size,), generator=generator)) % size


def _between(u: Tensor, v: Tensor, curvature: float) -> Tensor:
    return distances(u, v, torch.tensor(curvature) if curvature else None)


def _ranks(values: Tensor) -> Tensor:
    order = values.argsort(dim=1, stable=True)
    return torch.empty_like(order).scatter_(1, order, torch.arange(values.shape[1]).expand_as(order))
