"""Honest probabilities without giving up a training row.

A fine-tuned encoder is right about all its own rows, so they say nothing about how sure it should be. A second run
trains on half of them, and its mistakes on the other half set the real model's temperature and bias.
"""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..console import notice, without_notices
from ..data.examples import Examples
from ..data.sampling import held_indices, sample_rows
from ..errors import AdaptError
from ..recipes.plan import Plan
from ..tasks.rowwise import RowTask
from .training import Oversight, Run, out_of_fold, train

# These bound the cost: the rows of both halves, the held-out run's steps, and the rows that a margin is measured on.
MOST_ROWS, MOST_STEPS, MARGIN_ROWS = 600, 150, 32
# A smaller half is not trained on.
FEWEST = 4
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
    """`train`, and then calibrate if the plan says so."""
    run = train(plan, rows, oversight)
    if plan.lifts_rare_labels:
        lift_rare_labels(plan, plan.task.conform(rows, list(plan.outputs)), run)
    if plan.calibrates:
        quiet = {"disable_tqdm": bool(oversight and oversight.arguments.get("disable_tqdm"))}
        calibrate(plan, plan.task.conform(rows, list(plan.outputs)), run, Oversight(quiet, description="Calibrating"))
    return run


def lift_rare_labels(plan: Plan, rows: Examples, run: Run) -> None:
    counts = Counter(name for names in rows.column("label") for name in names)
    shares = torch.tensor([(counts[name] + 0.5) / (len(rows) + 1) for name in plan.outputs])
    run.model.head.rescale(1.0, -RARE_LABEL_LIFT * shares.logit().to(run.model.head.centre))


def calibrate(plan: Plan, rows: Examples, run: Run, oversight: Oversight) -> None:
    """How far new prototypes draw apart depends on the steps, so each model's logits count in its own margins."""
    relative, even = run.model.config.head_type == "prototype" and not plan.continued, "class_weights" in plan.training

    def answer(other: Run, seen: Examples, unseen: Examples) -> np.ndarray:
        logits = logits_of(other, unseen)
        # With twice the rows, the real model is less unsure of unseen ones than this one is.
        return logits / (own_margin(other, seen) ** (2 / 3) * margin(logits) ** (1 / 3)) if relative else logits

    with without_notices():
        unit = own_margin(run, rows) if relative else 1.0
        some = sample_rows(rows, MOST_ROWS, plan.seed)
        held = held_half(some, plan.seed)
        short = shortened(plan, run.trainer, len(some) - len(held), len(rows))
        answers = out_of_fold(short, some, [held] if held else [], answer, oversight)
    if not answers:
        notice("There are too few distinct rows to check the probabilities on, so they are only a guess.")
    logits = np.reshape(list(answers.values()), (-1, len(plan.outputs)))
    targets = np.array([plan.outputs.index(some.rows[index]["label"]) for index in answers])
    counts = Counter(rows.column("label"))
    shares = np.array([counts[name] + 1 for name in plan.outputs])
    guesses = (USUAL_MARGIN * math.log(len(shares)), USUAL_SHARE_WEIGHT) if relative else (1.0, float(even))
    factor, offsets = fit_calibration(logits, targets, shares, *guesses)
    if even:
        # The judged rows have the data's own shares. Bayes' rule turns their odds into those of even classes.
        offsets -= np.log(shares / shares.mean())
    run.model.head.rescale(factor / unit, torch.from_numpy(offsets).to(run.model.head.centre))


def own_margin(run: Run, rows: Examples) -> float:
    return margin(logits_of(run, sample_rows(rows, MARGIN_ROWS, 0)))


def logits_of(run: Run, rows: Examples) -> np.ndarray:
    assert isinstance(run.task, RowTask)
    return np.concatenate([run.task.logits(run.model, run.processor, part) for part in rows.in_parts()])


def held_half(rows: Examples, seed: int) -> list[int]:
    """The rows to judge by, if enough are left to train on. Groups and identical texts stay on one side."""
    try:
        held = held_indices(rows, 0.5, seed, [[row["label"]] for row in rows.rows])
    except AdaptError:
        return []
    return held if len(rows) - len(held) >= FEWEST else []


def shortened(plan: Plan, trainer: Any, rows: int, whole: int) -> Plan:
    """The plan with as many epochs on this many rows as `trainer` had on the `whole`."""
    done, names = trainer.state.max_steps, len(plan.names or ())
    steps = min(MOST_STEPS, math.ceil(done * (rows + names) / (whole + names)))
    schedule = {"max_steps": steps, "warmup_steps": trainer.args.get_warmup_steps(done) * steps // done}
    return replace(plan, training={**plan.training, **schedule, "dataloader_drop_last": False})
