"""Calibrating a student, which learned from a teacher's labels and so is surer of new rows than it should be."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, softmax

from ...data.examples import Examples
from ...data.sampling import sample_rows
from ...models.losses import MULTI_LABEL
from ...recipes.plan import Distillation, Plan
from ..training import Run, TrainHooks
from .calibration import calibrate
from .logits import logits_and_distances, quantiles, rescale
from .temperature import fit_biases

# A model's mean answers, and how they spread, are measured on this many rows.
MEASURED_ROWS = 300


def calibrate_student(
    plan: Plan, distillation: Distillation, rows: Examples, run: Run, hooks: TrainHooks, accuracy: float | None = None
) -> None:
    """`accuracy` is what people's labels lead us to expect of a model with one class a row, if they say."""
    unseen = distillation.held_out_pool or sample_rows(distillation.pool, MEASURED_ROWS, 0)
    if not (accuracy and distillation.held_out_pool):  # with both, a held-out run has nothing to add
        # A student gives rare labels as readily as its teacher does.
        honest = calibrate(replace(plan, lifts_rare_labels=False), rows, run, hooks)
        if honest is not None and plan.task.problem_type == MULTI_LABEL:
            own = logits_and_distances(run, unseen).logits
            factor = math.sqrt(honest.var(0).sum() / own.var(0).sum()) if own.var(0).any() else 1.0
            rescale(run, factor, honest.mean(0) - factor * own.mean(0))
    if accuracy and plan.calibrates:
        match_confidence(run, unseen, accuracy)


def match_confidence(run: Run, unseen: Examples, accuracy: float) -> None:
    """Set the temperature at which the mean probability of the predicted class is this `accuracy`."""
    logits = logits_and_distances(run, unseen).logits

    def gap(log_factor: float) -> float:
        return abs(softmax(math.exp(log_factor) * logits, axis=1).max(1).mean() - accuracy)

    rescale(run, math.exp(minimize_scalar(gap, bounds=(-5, 3)).x), np.zeros(logits.shape[1]))


def match_biases(plan: Plan, run: Run, answered: Examples) -> None:
    """A student gives each class to about as many of these rows as its teacher did.

    It trained on texts with words missing. A whole text has more cues, such as insults, which tilts it to their class.
    """
    targets = np.array([plan.outputs.index(name) for name in answered.column("label")])
    rescale(run, 1.0, fit_biases(logits_and_distances(run, answered).logits, targets))


def match_thresholds(plan: Plan, run: Run, answered: Examples) -> None:
    """A student gives each label to as many of these rows as its teacher did.

    It learned from answers that favoured rare labels already, so the held-out run's thresholds would do that twice.
    """
    chances, config = expit(logits_and_distances(run, answered).logits), run.model.config
    thresholds = list(config.label_thresholds or [0.5] * len(plan.outputs))
    for index, name in enumerate(plan.outputs):
        share = np.mean([name in own for own in answered.column("label")])
        if 0 < share < 1:
            thresholds[index] = float(np.quantile(chances[:, index], 1 - share))
    config.label_thresholds = thresholds


def set_familiarity(run: Run, unseen: Examples) -> None:
    """From genuine rows, with or without labels, that this very run did not train on. Call it after `calibrate`."""
    run.model.config.strangeness_quantiles = quantiles(logits_and_distances(run, unseen).distances)
