"""Temperature scaling (Guo et al., 2017), Platt scaling and F1 thresholds, from a model's logits on unseen rows.

There may be only a handful of rows, so the log of the factor and each weight have a standard normal prior.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax


def margin(logits: np.ndarray) -> float:
    """How far a row's highest logit lies above the mean of its logits, on average."""
    return max(float((logits.max(1) - logits.mean(1)).mean()), 1e-3)


def fit_temperature(logits: np.ndarray, targets: np.ndarray, log_counts: np.ndarray) -> tuple[float, float]:
    """The likeliest `factor` and `weight` for `factor * logits + weight * log_counts`.

    The biases are one multiple of the log of the classes' sizes, since a few rows cannot fix a bias for each class.
    """
    rows, classes = logits.shape
    # Platt's smoothed targets: without them, a few rows that are all right would make the model certain.
    smoothed = (rows * np.eye(classes)[targets] + 2 / classes) / (rows + 2)

    def penalised_nll(values: np.ndarray) -> float:
        log_chances = log_softmax(np.exp(values[0]) * logits + values[1] * log_counts, axis=1)
        return np.square(values).sum() / 2 - (smoothed * log_chances).sum()

    log_factor, weight = minimize(penalised_nll, np.zeros(2)).x
    return float(np.exp(log_factor)), float(weight)


def fit_biases(logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """What to add to each class's logit, whatever their temperature, for it to be predicted as often as it occurs."""

    def penalised_nll(values: np.ndarray) -> float:
        log_chances = log_softmax(np.exp(values[0]) * logits + values[1:], axis=1)
        return np.square(values).sum() / 2 - log_chances[np.arange(len(targets)), targets].sum()

    values = minimize(penalised_nll, np.zeros(1 + logits.shape[1])).x
    return values[1:] / np.exp(values[0])


def fit_yes_or_no(logits: np.ndarray, truth: np.ndarray, *others: np.ndarray | float) -> list[float]:
    """The likeliest weights of the `logits`, and of `others` that broadcast to them, in the log odds of the `truth`."""
    terms = np.stack(np.broadcast_arrays(logits, *others), -1)

    def weights(values: np.ndarray) -> np.ndarray:
        return np.array([np.exp(values[0]), *values[1:]])

    def penalised_nll(values: np.ndarray) -> float:
        return np.square(values).sum() / 2 - log_expit((2 * truth - 1) * (terms @ weights(values))).sum()

    return weights(minimize(penalised_nll, np.zeros(1 + len(others))).x).tolist()


def best_expected_f1(chances: np.ndarray) -> float:
    """Of saying yes to the likeliest of these decisions, if their probabilities are honest."""
    hits = np.sort(chances, axis=None)[::-1].cumsum()
    return float((2 * hits / (np.arange(1, len(hits) + 1) + hits[-1])).max())


def label_thresholds(chances: np.ndarray) -> np.ndarray:
    """A yes raises an F1 if its probability is over half of that F1. Each blends the label's F1 with the micro F1.

    No true label is read, since a rare label has too few to choose a threshold by.
    """
    return np.sqrt(np.array([best_expected_f1(own) for own in chances.T]) * best_expected_f1(chances)) / 2
