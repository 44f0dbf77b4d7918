"""A second opinion on each text's class, from the untrained encoder. It has learned no wrong label by heart."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.preprocessing import normalize

from ..data.examples import Examples, input_keys
from ..recipes.plan import Plan
from ..runs.building import starting_model
from ..runs.embedding import embed

RIDGE = 0.5
# A second fit does without this share of the rows, the most doubtful. More rows than these are fitted in blocks.
DISTRUSTED_SHARE, MOST_ROWS = 0.1, 3_000


def frozen_features(plan: Plan, rows: Examples) -> np.ndarray:
    """A vector for each row, and then one for each row of the labels' names."""
    encoder = starting_model(plan, rows)
    return np.concatenate([embed(encoder, part) for part in (rows, plan.names) if part])


def frozen_scores(features: np.ndarray, outputs: Sequence[str], *parts: Examples) -> np.ndarray:
    """The log probabilities of the first part's rows, each by a kernel ridge fit on the other inputs of all parts."""
    numbers: dict[Hashable, int] = {}
    inputs = np.array([numbers.setdefault(key, len(numbers)) for part in parts for key in input_keys(part)])
    targets = np.array([outputs.index(label) for part in parts for label in part.column("label")])
    x, y = features[np.unique(inputs, return_index=True)[1]].astype(float), np.zeros((len(numbers), len(outputs)))
    np.add.at(y, (inputs, targets), 1)
    x, y = normalize(x - x.mean(0)), normalize(y, "l1")
    scores, by_class, blocks = np.empty_like(y), np.argsort(y.argmax(1)), math.ceil(len(x) / MOST_ROWS)
    for own in (by_class[start::blocks] for start in range(blocks)):
        kernel = np.exp(x[own] @ x[own].T - 1)
        first = left_out_scores(kernel, y[own], np.arange(len(own)))
        leads = (first * y[own]).sum(1) - np.where(y[own] > 0, first.min(), first).max(1)
        scores[own] = left_out_scores(kernel, y[own], np.argsort(leads)[int(DISTRUSTED_SHARE * len(own)) :])
    scores, targets = scores[inputs[: len(parts[0])]], targets[: len(parts[0])]

    def negative_log_likelihood(scale: float) -> float:
        return -log_softmax(scale * scores, axis=1)[range(len(targets)), targets].mean()

    return log_softmax(minimize_scalar(negative_log_likelihood, bounds=(0, 50), method="bounded").x * scores, axis=1)


def left_out_scores(kernel: np.ndarray, y: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """What a fit on the `trusted` rows other than itself gives each row, for all of them from one inverse."""
    inverse = np.linalg.inv(kernel[np.ix_(trusted, trusted)] + RIDGE * np.eye(len(trusted)))
    scores = kernel[:, trusted] @ (weights := inverse @ y[trusted])
    scores[trusted] = y[trusted] - weights / inverse.diagonal()[:, None]
    return scores
