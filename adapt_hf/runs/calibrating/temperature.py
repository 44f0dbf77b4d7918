"""From a model's logits on unseen rows to the few numbers that make its probabilities honest.

Each fit starts from a guess, and strays from it only as far as the rows warrant.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax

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
    guess, log_shares = np.array([1.0, share_weight]), np.log(shares) - np.log(shares).mean()

    def penalised_nll(values: np.ndarray) -> float:
        chances = log_softmax(values[0] * factor * logits + values[1] * log_shares, axis=1)
        return np.square((values - guess) / SPREADS).sum() / 2 - chances[range(len(targets)), targets.astype(int)].sum()

    multiple, share_weight = minimize(penalised_nll, guess, bounds=[(LOWEST_MULTIPLE, None), (None, None)]).x
    return float(multiple * factor), share_weight * log_shares


def fit_yes_or_no(logits: np.ndarray, truth: np.ndarray, *others: np.ndarray | float) -> list[float]:
    """The likeliest weights of the `logits`, and of `others` that broadcast to them, in the log odds of the `truth`."""
    terms = np.stack(np.broadcast_arrays(logits, *others), -1)
    guess, spreads = np.array([1.0, *[0.0] * len(others)]), SPREADS[[0, *[1] * len(others)]]

    def penalised_nll(values: np.ndarray) -> float:
        return np.square((values - guess) / spreads).sum() / 2 - log_expit((2 * truth - 1) * (terms @ values)).sum()

    return minimize(penalised_nll, guess, bounds=[(LOWEST_MULTIPLE, None), *[(None, None)] * len(others)]).x.tolist()


def best_expected_f1(chances: np.ndarray) -> float:
    """Of saying yes to the likeliest of these decisions, if their probabilities are honest."""
    hits = np.sort(chances, axis=None)[::-1].cumsum()
    return float((2 * hits / (np.arange(1, len(hits) + 1) + hits[-1])).max())


def label_thresholds(chances: np.ndarray) -> np.ndarray:
    """A yes raises an F1 if its probability is over half of that F1. Each blends the label's F1 with the micro F1.

    No true label is read, since a rare label has too few to choose a threshold by.
    """
    return np.sqrt(np.array([best_expected_f1(own) for own in chances.T]) * best_expected_f1(chances)) / 2
