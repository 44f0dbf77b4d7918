"""From a model's logits for the classes and its hidden states to one opinion. benchmarks/unlabelled/ has the study."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

RIDGE = 1.0
# The weights that the states' ridge regression and the answer are expected to have, and how far they may stray.
USUAL_WEIGHTS, SPREAD = np.array([1.3, 0.3]), 0.6
# Added to a kernel, it leaves the intercept all but unpenalised.
INTERCEPT = 100.0
# Without labels: the rounds for each set of features, and what the first guesses weigh beside the regression's 2.
ROUNDS, GUESS_WEIGHT = 4, 0.3
# Its penalty grows with the rows of a class, or it would only repeat the guesses.
LEAST_PENALTY, PENALTY_A_ROW = 3.0, 0.04


def median_margin(logits: np.ndarray) -> float:
    second, best = np.sort(logits, axis=1)[:, -2:].T
    return max(float(np.median(best - second)), 1e-6)


def standardised(states: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Of length 1. A few of T5's dimensions are far larger than the rest, and would decide alone."""
    spread = like.std(0)
    states = (states - like.mean(0)) / (spread + 1e-3 * spread.mean() + 1e-12)
    return states / np.linalg.norm(states, axis=1, keepdims=True).clip(1e-12)


class Fit:
    """Calibrated logits from labelled rows, whose `targets` are one-hot. The rows of a unit are held out together."""

    def __init__(self, answers: np.ndarray, states: np.ndarray, targets: np.ndarray, units: list[list[int]]) -> None:
        self.states, self.mean_answer = states, answers.mean(0)
        known, centred = standardised(states, states), targets - targets.mean(0)
        inverse = np.linalg.inv(known @ known.T + INTERCEPT + RIDGE * np.eye(len(known)))
        dual, held_out = inverse @ centred, centred.copy()
        for unit in units:
            held_out[unit] -= np.linalg.solve(inverse[np.ix_(unit, unit)], dual[unit])
        self.slopes = known.T @ dual
        opinions = np.stack([held_out, answers - self.mean_answer], -1)
        margins = np.array([median_margin(opinions[..., index]) for index in range(2)])

        def penalised_nll(weights: np.ndarray) -> float:
            chances = log_softmax(opinions @ (weights / margins), axis=1)
            return np.square((weights - USUAL_WEIGHTS) / SPREAD).sum() / 2 - (targets * chances).sum()

        self.weights = minimize(penalised_nll, USUAL_WEIGHTS, bounds=[(0, None)] * 2).x / margins
        #: For the exam, so with weights that no label has moved.
        self.held_out_logits = opinions @ (USUAL_WEIGHTS / margins)

    def logits(self, answers: np.ndarray, states: np.ndarray) -> np.ndarray:
        return (
            np.stack([standardised(states, self.states) @ self.slopes, answers - self.mean_answer], -1) @ self.weights
        )


def logits_without_labels(guesses: np.ndarray, *features: np.ndarray) -> np.ndarray:
    """Self-training on frozen `features`, which moves the borders between classes to where the rows are few.

    In each round, a ridge regression on the other rows' classes gives a row its class anew. The first logits,
    `guesses`, keep a small vote. All logits are centred on these rows, since some names lie near to any text at all.

    The `features` join in one after another. Flan-T5's states should come last: from poor guesses, they find
    sentiment where that was not the question.
    """

    def scaled(logits: np.ndarray) -> np.ndarray:
        return (centred := logits - logits.mean(0)) / median_margin(centred)

    rows, classes = guesses.shape
    penalty = max(LEAST_PENALTY, PENALTY_A_ROW * rows / classes)
    logits = first = scaled(guesses)
    for count in range(1, len(features) + 1):
        known = np.hstack([standardised(one, one) for one in features[:count]]) / np.sqrt(count)
        solved = np.linalg.solve(known.T @ known + penalty * np.eye(known.shape[1]), known.T).T
        leverage = (known * solved).sum(1, keepdims=True)
        for _ in range(ROUNDS * count):
            votes = np.eye(classes)[logits.argmax(1)]
            votes -= votes.mean(0)
            held_out = (known @ (solved.T @ votes) - leverage * votes) / (1 - leverage)
            logits = 2 * scaled(held_out) + GUESS_WEIGHT * first
    return logits
