"""From a model's logits for the classes and its hidden states to one opinion. benchmarks/unlabelled/ has the study."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

RIDGE, RIDGE_WITHOUT_LABELS = 1.0, 3.0
# The weights that the states' ridge regression and the answer are expected to have, and how far they may stray.
USUAL_WEIGHTS, SPREAD = np.array([1.3, 0.3]), 0.6
# Added to a kernel, it leaves the intercept all but unpenalised.
INTERCEPT = 100.0
# With fewer unlabelled rows for each class, their mean says little about the opinions' biases.
FEWEST_A_CLASS = 10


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


def logits_without_labels(answers: np.ndarray, states: np.ndarray, names: np.ndarray | None = None) -> np.ndarray:
    """The `answers`, and any logits from the classes' `names`, vote on each row.

    Both are centred on these rows. A ridge regression on the other rows' votes then takes the answer's place.
    """

    def scaled(logits: np.ndarray) -> np.ndarray:
        return (centred := logits - logits.mean(0)) / median_margin(centred)

    if len(answers) < FEWEST_A_CLASS * answers.shape[1]:
        return answers
    named = 0 if names is None else scaled(names)
    votes, known = np.eye(answers.shape[1])[(scaled(answers) + named).argmax(1)], standardised(states, states)
    solved = np.linalg.solve(known.T @ known + RIDGE_WITHOUT_LABELS * np.eye(known.shape[1]), known.T).T
    votes, leverage = votes - votes.mean(0), (known * solved).sum(1, keepdims=True)
    return 2 * scaled((known @ (solved.T @ votes) - leverage * votes) / (1 - leverage)) + named
