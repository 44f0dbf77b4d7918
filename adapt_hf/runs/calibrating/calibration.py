"""Honest probabilities without giving up a training row.

A fine-tuned encoder is right about all its own rows, so they say nothing about how sure it should be. A second run
trains on half of them, and its mistakes on the other half set the real model's probabilities, thresholds and
familiarity. benchmarks/trust/ says where the constants come from.
"""

import math
from collections import Counter

import numpy as np
from scipy.special import expit, logit

from ...console import notice, without_notices
from ...data.examples import Examples
from ...data.sampling import sample_rows
from ...models.losses import MULTI_LABEL
from ...recipes.by_task import FEW_CLASSES
from ...recipes.plan import Plan
from ...runtime.answers import any_labels, one_class
from ...scoring.scorecard import Scorecard, baselines_of
from ..training import Run, TrainHooks
from .entities import calibrate_entities
from .held_out import HeldOut, held_out_run
from .logits import LogitsAndDistances, logits_and_distances, quantiles, rescale
from .temperature import fit_calibration, fit_yes_or_no, label_thresholds, margin

# The training rows that a model's own margin is measured on.
MARGIN_ROWS = 32
# Calibrated prototypes usually lead on their own training rows by this much, times the logarithm of the classes.
USUAL_MARGIN = 3.0
# The encoder learns a rare class's rows by heart, so unseen ones drift to the common classes by more than their shares
# warrant. Loss weights hardly change that, since the loss is near 0 either way.
USUAL_SHARE_WEIGHT = -0.25
# Multi-label models drift in the same way. With no thresholds, this share of each label's log odds leaves its bias.
RARE_LABEL_LIFT = 0.4
# An encoder that was trained on more rows keeps new ones nearer to their classes. What is as strange as the median row
# in the held-out run is passed by only this share of rows in the real one.
PAST_THE_MEDIAN = 0.25
# Up to this many held-out rows, the real model gains most from having those too.
FEW_ROWS = 50


def calibrate(plan: Plan, rows: Examples, run: Run, hooks: TrainHooks | None = None) -> np.ndarray | None:
    """Finish a trained run in place, as far as the plan says, and set its `estimate`.

    Args:
        plan: One whose own settings are for `rows` alone, whatever else the run has learned from.
        rows: The rows with real labels. With none, nothing is done.

    Returns:
        The held-out run's calibrated logits of its unseen rows, if it has one set of logits a row.
    """
    if not len(rows):
        return None
    rows, held, honest = plan.task.conform(rows, list(plan.outputs)), None, None
    if plan.calibrates and run.trainer is not None:
        rows = plan.task.with_features(rows, run.trainer.train_dataset)
    if plan.calibrates and (held := held_out_run(plan, rows, run, hooks)) is None:
        notice("There are too few distinct rows to check the probabilities on, so they are only a guess.")
    with without_notices():
        if plan.task.problem_type == MULTI_LABEL:
            honest = calibrate_labels(plan, rows, run, held)
            answers = any_labels(honest, plan.outputs, run.model.config.label_thresholds) if held else []
        elif rows.kind == "tagging":
            answers = calibrate_entities(run, held) if held else []
        elif plan.calibrates:
            honest = calibrate_classes(plan, rows, run, held)
            answers = one_class(honest, plan.outputs)
    if held is not None:
        scores, name = Scorecard(plan.outputs).add(held.unseen.rows, answers).scores(), plan.task.headline.name
        run.estimate = {"name": name, "value": scores[name], "interval": scores[f"{name}_interval"]}
        run.estimate |= {"rows": len(held.unseen), "trained_on": len(held.seen)}
        run.estimate |= baselines_of(scores)
    return honest if held else None


def calibrate_classes(plan: Plan, rows: Examples, run: Run, held: HeldOut | None) -> np.ndarray:
    """How far new prototypes draw apart depends on the steps, so each model's logits count in its own margins."""
    relative, even = run.model.config.head_type == "prototype" and not plan.continued, "class_weights" in plan.training
    own = on_own_rows(run, rows)
    logits, targets, gain = np.empty((0, len(plan.outputs))), np.empty(0), 1.0
    unit = margin(own.logits) if relative else 1.0
    if held is not None:
        seen, (logits, distances) = on_own_rows(held.run, held.seen), logits_and_distances(held.run, held.unseen)
        targets = np.array([plan.outputs.index(label) for label in held.unseen.column("label")])
        if run.model.config.head_type == "prototype" and plan.freeze != "encoder":
            # How far a model's own rows lie from its prototypes depends on the steps too.
            steps = quantiles(distances + own.distances.mean() - seen.distances.mean(), PAST_THE_MEDIAN)
        else:
            steps = quantiles(distances)
        run.model.config.strangeness_quantiles = steps
        if relative:
            gain = real_gain(plan, logits, targets, margin(seen.logits))
            # With twice the rows, the real model is less unsure of unseen ones than this one is.
            logits = logits / (margin(seen.logits) ** (2 / 3) * margin(logits) ** (1 / 3))
    shares = class_counts(plan, rows) + 1
    guesses = (USUAL_MARGIN * math.log(len(shares)), USUAL_SHARE_WEIGHT) if relative else (1.0, float(even))
    factor, offsets = fit_calibration(logits, targets, shares, *guesses)
    if even:
        # The judged rows have the data's own shares. Bayes' rule turns their odds into those of even classes.
        offsets -= np.log(shares / shares.mean())
    rescale(run, gain * factor / unit, offsets)
    return factor * logits + offsets


def real_gain(plan: Plan, logits: np.ndarray, targets: np.ndarray, own_margin: float) -> float:
    """How much surer than the held-out run the real model may be. `logits` are that run's, of the unseen rows.

    On few rows, the contrastive loss sharpens a model that has caught on, and only memorises for one that has not.
    Catching on shows in the accuracy above chance, and in how much of its margin a model keeps on unseen rows.
    """
    classes = logits.shape[1]
    above_chance = (np.mean(logits.argmax(1) == targets) * classes - 1) / (classes - 1)
    skill = np.clip([above_chance, margin(logits) / own_margin], 0, 1).mean()
    weight = min(1, plan.training.get("contrast", 0) / 10) * min(1, FEW_ROWS / len(targets))
    return float(1 + weight * (0.85 * math.sqrt(math.log(min(classes, FEW_CLASSES))) * skill - 0.35))


def calibrate_labels(plan: Plan, rows: Examples, run: Run, held: HeldOut | None) -> np.ndarray:
    """The probabilities stay honest, and it is the thresholds that favour rare labels."""
    shares = (class_counts(plan, rows) + 0.5) / (len(rows) + 1)
    if held is None:
        if plan.lifts_rare_labels:
            rescale(run, 1.0, -RARE_LABEL_LIFT * logit(shares))
        return np.empty((0, len(shares)))
    logits = logits_and_distances(held.run, held.unseen).logits
    truth = np.array([[name in own for name in plan.outputs] for own in held.unseen.column("label")])
    factor, share_weight, offset = fit_yes_or_no(logits, truth, logit(shares), 1.0)
    offsets = share_weight * logit(shares) + offset
    honest = factor * logits + offsets
    rescale(run, factor, offsets)
    thresholds = label_thresholds(expit(honest))
    if "class_weights" in plan.training:
        # A label's share is the threshold at which its misses count as much as all its false alarms.
        thresholds = np.sqrt(thresholds * np.minimum(thresholds, shares))
    thresholds[[name in plan.rowless for name in plan.outputs]] = 0.5
    run.model.config.label_thresholds = thresholds.tolist()
    return honest


def class_counts(plan: Plan, rows: Examples) -> np.ndarray:
    """A class that is known by its name alone is not rare, so it counts as an average one."""
    counts = Counter(name for row in rows.rows for name in plan.task.reader.classes_of(row))
    unknown = 0 if plan.continued else counts.total() / len(counts)
    return np.array([counts.get(name, unknown) for name in plan.outputs], float)


def on_own_rows(run: Run, rows: Examples) -> LogitsAndDistances:
    return logits_and_distances(run, sample_rows(rows, MARGIN_ROWS, 0))
