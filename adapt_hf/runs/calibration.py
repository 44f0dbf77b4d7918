"""Honest probabilities without giving up a training row.

A fine-tuned encoder is right about all its own rows, so they say nothing about how sure it should be. A second run
trains on half of them, and its mistakes on the other half set the real model's temperature and bias.
"""

import math
from collections import Counter

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..console import notice, without_notices
from ..data.examples import Examples
from ..data.sampling import sample_rows
from ..recipes.plan import Plan
from ..runtime.answers import Prediction, one_class
from ..scoring.scorecard import Scorecard
from ..training.features import row_features
from .held_out import HeldOut, held_out_run
from .predictor import Predictor
from .training import Oversight, Run, train

# The training rows that a model's own margin is measured on.
MARGIN_ROWS = 32
# Calibrated prototypes usually lead on their own training rows by this much, times the logarithm of the classes.
USUAL_MARGIN = 3.0
# The encoder learns a rare class's rows by heart, so unseen ones drift to the common classes by more than their shares
# warrant. Loss weights hardly change that, since the loss is near 0 either way.
USUAL_SHARE_WEIGHT = -0.25
# How far the factor, as a multiple of its guess, and the weight of the class shares are expected to stray. On this
# scale, a few rows at chance can bring the factor near 0, but a few lucky ones cannot double it.
SPREADS = np.array([0.35, 0.5])
LOWEST_MULTIPLE = 0.02
# Multi-label models drift in the same way. This share of each label's log odds is taken out of its bias.
RARE_LABEL_LIFT = 0.4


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

    def surprise(values: np.ndarray) -> float:
        chances = log_softmax(values[0] * factor * logits + values[1] * log_shares, axis=1)
        return np.square((values - guess) / SPREADS).sum() / 2 - chances[range(len(targets)), targets.astype(int)].sum()

    multiple, share_weight = minimize(surprise, guess, bounds=[(LOWEST_MULTIPLE, None), (None, None)]).x
    return float(multiple * factor), share_weight * log_shares


def train_calibrated(plan: Plan, rows: Examples, oversight: Oversight | None = None) -> Run:
    """`train`, and then `calibrate`."""
    run = train(plan, rows, oversight)
    calibrate(plan, rows, run, oversight)
    return run


def calibrate(plan: Plan, rows: Examples, run: Run, oversight: Oversight | None = None) -> None:
    """Finish a trained run in place, as far as the plan says, and set its `estimate`.

    Args:
        plan: One for training on `rows` alone, whatever else the run has learned from.
        rows: The rows with real labels. With none, nothing is done.
    """
    if not len(rows):
        return
    rows = plan.task.conform(rows, list(plan.outputs))
    if plan.lifts_rare_labels:
        lift_rare_labels(plan, rows, run)
    if not plan.calibrates:
        return
    wanted = oversight is None or oversight.calibration
    held = held_out_run(plan, rows, run, oversight) if wanted else None
    if wanted and held is None:
        notice("There are too few distinct rows to check the probabilities on, so they are only a guess.")
    with without_notices():
        answers = calibrate_classes(plan, rows, run, held)
    if held is not None:
        scores, name = Scorecard(plan.outputs).add(held.unseen.rows, answers).scores(), plan.task.headline.name
        run.estimate = {"name": name, "value": scores[name], "interval": scores[f"{name}_interval"]}
        run.estimate |= {"rows": len(held.unseen), "trained_on": len(held.seen)}


def lift_rare_labels(plan: Plan, rows: Examples, run: Run) -> None:
    counts = Counter(name for names in rows.column("label") for name in names)
    shares = torch.tensor([(counts[name] + 0.5) / (len(rows) + 1) for name in plan.outputs])
    run.model.head.rescale(1.0, -RARE_LABEL_LIFT * shares.logit().to(run.model.head.centre))


def calibrate_classes(plan: Plan, rows: Examples, run: Run, held: HeldOut | None) -> list[Prediction]:
    """How far new prototypes draw apart depends on the steps, so each model's logits count in its own margins."""
    relative, even = run.model.config.head_type == "prototype" and not plan.continued, "class_weights" in plan.training
    unit = own_margin(run, rows) if relative else 1.0
    logits, targets = np.empty((0, len(plan.outputs))), np.empty(0)
    if held is not None:
        logits, strangeness = readings(held.run, held.unseen)
        targets = np.array([plan.outputs.index(label) for label in held.unseen.column("label")])
        run.model.config.strangeness_quantiles = quantiles(strangeness)
        if relative:
            # With twice the rows, the real model is less unsure of unseen ones than this one is.
            logits = logits / (own_margin(held.run, held.seen) ** (2 / 3) * margin(logits) ** (1 / 3))
    counts = Counter(rows.column("label"))
    shares = np.array([counts[name] + 1 for name in plan.outputs])
    guesses = (USUAL_MARGIN * math.log(len(shares)), USUAL_SHARE_WEIGHT) if relative else (1.0, float(even))
    factor, offsets = fit_calibration(logits, targets, shares, *guesses)
    if even:
        # The judged rows have the data's own shares. Bayes' rule turns their odds into those of even classes.
        offsets -= np.log(shares / shares.mean())
    run.model.head.rescale(factor / unit, torch.from_numpy(offsets).to(run.model.head.centre))
    return one_class(factor * logits + offsets, plan.outputs)


def set_familiarity(run: Run, unseen: Examples) -> None:
    """From genuine rows, with or without labels, that this very run did not train on. Call it after `calibrate`."""
    run.model.config.strangeness_quantiles = quantiles(readings(run, unseen)[1])


def quantiles(strangeness: np.ndarray) -> list[float]:
    return np.quantile(strangeness, np.linspace(0, 1, 101)).tolist()


def own_margin(run: Run, rows: Examples) -> float:
    return margin(readings(run, sample_rows(rows, MARGIN_ROWS, 0))[0])


@torch.no_grad()
def readings(run: Predictor, rows: Examples) -> tuple[np.ndarray, np.ndarray]:
    """The rows' logits and strangeness."""
    task, head = run.task, run.model.head
    encoded = task.encode(rows, run.processor, run.model.config)
    features = row_features(run.model, encoded, task.collator(run.processor), 32).to(head.centre)
    return head(features).logits.cpu().double().numpy(), head.strangeness(features).cpu().double().numpy()
