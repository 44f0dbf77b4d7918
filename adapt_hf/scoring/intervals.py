"""95% confidence intervals for the sampling error of the scored rows.

A unit is a cluster of correlated rows, such as one group's, or else a single row. Variances are cluster-robust: the sum
of each unit's squared `influence` on the score.
"""

import math

import numpy as np
from scipy.special import ndtri, stdtrit

UPPER = 0.975
Z = float(ndtri(UPPER))

Bounds = list[float]


def wilson_interval(right: float, total: float) -> Bounds:
    """Wilson's interval, which stays wide where a few rows are all right."""
    if total <= 0:
        return [0.0, 1.0]
    middle, margin = right + Z**2 / 2, Z * math.sqrt(max(right * (total - right), 0) / total + Z**2 / 4)
    return [round(min(max(float(end) / (total + Z**2), 0.0), 1.0), 12) for end in (middle - margin, middle + margin)]


def half_width(squares: float, units: int) -> float:
    """Half the width of Student's interval, from the sum of the squared influences."""
    return float(stdtrit(units - 1, UPPER) * math.sqrt(squares * units / (units - 1))) if units > 1 else math.inf


def clustered_wilson_interval(share: float, total: float, squares: float, units: int) -> Bounds:
    """Wilson's interval at the effective sample size of `total` correlated trials (Korn and Graubard)."""
    if squares > 1e-15 and 0 < share < 1:
        alone = half_width(share * (1 - share) / total, max(units, math.ceil(total)))
        total *= min(1, (alone / half_width(squares, units)) ** 2)
    return wilson_interval(share * total, total)


def error_interval(errors: np.ndarray, units: np.ndarray) -> Bounds | None:
    """For the mean of errors, which are skewed and never negative, so it is symmetric on a log scale."""
    mean = float(errors.mean())
    influence = np.bincount(units, errors - mean) / len(errors)
    if len(influence) < 2:
        return None
    factor = math.exp(half_width(np.square(influence).sum(), len(influence)) / mean) if mean else 1.0
    return [mean / factor, mean * factor]


def correlation_interval(one: np.ndarray, other: np.ndarray, units: np.ndarray) -> Bounds | None:
    """Fisher's z interval, widened where groups or outliers carry the correlation. Both sides must vary."""
    x, y = ((side - side.mean()) / side.std() for side in (one, other))
    value = float(np.clip((x * y).mean(), -1 + 1e-12, 1 - 1e-12))
    influence = np.bincount(units, x * y - value * (x**2 + y**2) / 2) / len(x) / (1 - value**2)
    if len(x) < 4 or len(influence) < 2:
        return None
    margin = max(Z / math.sqrt(len(x) - 3), half_width(np.square(influence).sum(), len(influence)))
    return [round(math.tanh(math.atanh(value) + step), 9) for step in (-margin, margin)]
