"""How sharp a classifier's logits should be, judged from rows that it has not seen and, where they are few, a guess."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

# How far the factor, as a multiple of its guess, and the weight of the class shares are expected to stray. On this
# scale, a few rows at chance can bring the factor near 0, but a few lucky ones cannot double it.
SPREADS = np.array([0.35, 0.5])
LOWEST_MULTIPLE = 0.02


def margin(logits: np.ndarray) -> float:
    """How far a row's highest logit lies above the mean of its others, on average."""
    classes = logits.shape[1]
    return max(float((logits.max(1) - logits.mean(1)).mean()) * classes / (classes - 1), 1e-3)


def fit_calibration(
    logits: np.ndarray, targets: np.ndarray, shares: np.ndarray, factor: float, share_weight: float
) -> tuple[float, np.ndarray]:
    """The likeliest `factor` and `offsets` for `factor * logits + offsets`, starting from the two guesses.

    The offsets are a multiple of the log of the classes' `shares`: one number, since few rows cannot fix one a class.
    """
    guess, leaning = np.array([1.0, share_weight]), np.log(shares) - np.log(shares).mean()

    def surprise(values: np.ndarray) -> float:
        chances = log_softmax(values[0] * factor * logits + values[1] * leaning, axis=1)
        return (
            np.square((values - guess) / SPREADS).sum() / 2
            - chances[np.arange(len(targets)), targets.astype(int)].sum()
        )

    multiple, share_weight = minimize(surprise, guess, bounds=[(LOWEST_MULTIPLE, None), (None, None)]).x
    return float(multiple * factor), share_weight * leaning
