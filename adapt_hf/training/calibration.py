"""How sharp a classifier's logits should be, judged from rows that it has not seen and, where they are few, a guess."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

# How far the logarithm of the factor, and the weight of the class shares, are expected to lie from their guesses.
SPREADS = np.array([0.4, 0.5])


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
    guess, leaning = np.array([np.log(factor), share_weight]), np.log(shares) - np.log(shares).mean()

    def surprise(values: np.ndarray) -> float:
        chances = log_softmax(np.exp(values[0]) * logits + values[1] * leaning, axis=1)
        return np.square((values - guess) / SPREADS).sum() / 2 - chances[np.arange(len(targets)), targets].sum()

    log_factor, share_weight = minimize(surprise, guess, method="Nelder-Mead").x if len(targets) else guess
    return float(np.exp(log_factor)), share_weight * leaning
