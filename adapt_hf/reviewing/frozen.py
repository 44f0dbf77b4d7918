"""A second opinion on each text's class, from the untrained encoder. It has learned no wrong label by heart."""

from collections import defaultdict

import numpy as np
from accelerate import PartialState
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from ..data.examples import Examples
from ..data.identity import input_keys
from ..recipes.plan import Plan
from ..runs.building import build_model
from ..training.features import row_features

RIDGE, BATCH_SIZE = 1.0, 32


def frozen_features(plan: Plan, rows: Examples) -> np.ndarray:
    """A vector for each row, and then one for each row of the labels' names."""
    task, model = plan.task, build_model(plan)
    processor = task.prepare(model, plan.base.processor, rows)
    encoded = [row for part in (rows, plan.names) if part for row in task.encode(part, processor, model.config)]
    return row_features(model.to(PartialState().device), encoded, task.collator(processor), BATCH_SIZE).numpy()


def frozen_scores(features: np.ndarray, plan: Plan, rows: Examples) -> np.ndarray:
    """Each row's log probabilities, by a ridge fit on all the other inputs."""
    labels = rows.column("label") + (plan.names.column("label") if plan.names else [])
    targets = np.array([plan.outputs.index(label) for label in labels])
    x = features.astype(float) - features.mean(0)
    x /= np.linalg.norm(x, axis=1, keepdims=True).clip(1e-9)
    scores = left_out_scores(np.column_stack([x, np.ones(len(x))]), np.eye(len(plan.outputs))[targets], rows)

    def surprise(scale: float) -> float:
        return -log_softmax(scale * scores, axis=1)[range(len(rows)), targets[: len(rows)]].mean()

    return log_softmax(minimize_scalar(surprise, bounds=(0, 50), method="bounded").x * scores, axis=1)


def left_out_scores(x: np.ndarray, y: np.ndarray, rows: Examples) -> np.ndarray:
    """What a ridge fit without a row and its copies gives that row, for all of them from one fit."""
    solved = np.linalg.solve(x.T @ x + RIDGE * np.eye(x.shape[1]), x.T)
    fitted, copies = x @ (solved @ y), defaultdict(list)
    for index, key in enumerate(input_keys(rows)):
        copies[key].append(index)
    for own in copies.values():
        leverage = x[own[0]] @ solved[:, own[0]]
        fitted[own] = (fitted[own] - leverage * y[own].sum(0)) / (1 - leverage * len(own))
    return fitted[: len(rows)]
