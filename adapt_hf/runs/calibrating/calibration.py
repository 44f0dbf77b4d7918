"""Honest probabilities without giving up a training row.

A fine-tuned encoder is right about all its own rows, so they say nothing about how sure it should be. A second run
trains on half of them, and its mistakes on the other half set the real model's probabilities, thresholds and
familiarity. benchmarks/trust/ says where the constants come from.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit, logit

from ...console import notice, without_notices
from ...data.examples import Examples
from ...data.sampling import sample_rows
from ...models.losses import MULTI_LABEL
from ...recipes.by_task import FEW_CLASSES
from ...recipes.plan import Plan
from ...runtime.answers import Prediction, any_labels, log_odds, one_class
from ...scoring.judging import judge
from ...scoring.scorecard import Scorecard, baselines_of
from ...training.features import row_features
from ..predicting.predictor import Predictor
from ..training import Run, TrainHooks
from .held_out import HeldOut, held_out_run
from .temperature import fit_calibration, fit_yes_or_no, label_thresholds, margin

# The training rows that a model's own margin is measured on.
MARGIN_ROWS = 32
# A model's mean answers, and how they spread, are measured on this many rows.
MEASURED_ROWS = 300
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


class LogitsAndDistances(NamedTuple):
    logits: np.ndarray
    distances: np.ndarray


def calibrate(plan: Plan, rows: Examples, run: Run, hooks: TrainHooks | None = None) -> None:
    """Finish a trained run in place, as far as the plan says, and set its `estimate`.

    Args:
        plan: One whose own settings are for `rows` alone, whatever else the run has learned from.
        rows: The rows with real labels. With none, nothing is done.
    """
    if not len(rows):
        return
    rows, held = plan.task.conform(rows, list(plan.outputs)), None
    if plan.calibrates and run.trainer is not None:
        rows = plan.task.with_features(rows, run.trainer.train_dataset)
    if plan.calibrates and (held := held_out_run(plan, rows, run, hooks)) is None:
        notice("There are too few distinct rows to check the probabilities on, so they are only a guess.")
    with without_notices():
        if plan.task.problem_type == MULTI_LABEL:
            answers = calibrate_labels(plan, rows, run, held)
        elif rows.kind == "tagging":
            answers = calibrate_entities(run, held) if held else []
        else:
            answers = calibrate_classes(plan, rows, run, held) if plan.calibrates else []
    if held is not None:
        scores, name = Scorecard(plan.outputs).add(held.unseen.rows, answers).scores(), plan.task.headline.name
        run.estimate = {"name": name, "value": scores[name], "interval": scores[f"{name}_interval"]}
        run.estimate |= {"rows": len(held.unseen), "trained_on": len(held.seen)}
        run.estimate |= baselines_of(scores)


def calibrate_classes(plan: Plan, rows: Examples, run: Run, held: HeldOut | None) -> list[Prediction]:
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
        if plan.distillation and plan.distillation.held_out_pool:
            # A student is almost as sure of new rows as of its own, even where its teacher was only guessing.
            due = math.sqrt(margin(logits) / margin(seen.logits)) if relative else margin(logits)
            unit = margin(logits_and_distances(run, plan.distillation.held_out_pool).logits) / due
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
    return one_class(factor * logits + offsets, plan.outputs)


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


def calibrate_labels(plan: Plan, rows: Examples, run: Run, held: HeldOut | None) -> list[Prediction]:
    """The probabilities stay honest, and it is the thresholds that favour rare labels."""
    shares = (class_counts(plan, rows) + 0.5) / (len(rows) + 1)
    if held is None:
        if plan.lifts_rare_labels and not plan.distillation:  # a student gives labels as readily as its teacher
            rescale(run, 1.0, -RARE_LABEL_LIFT * logit(shares))
        return []
    logits = logits_and_distances(held.run, held.unseen).logits
    truth = np.array([[name in own for name in plan.outputs] for own in held.unseen.column("label")])
    factor, share_weight, offset = fit_yes_or_no(logits, truth, logit(shares), 1.0)
    offsets = share_weight * logit(shares) + offset
    honest = factor * logits + offsets
    if plan.distillation:
        # A student learned from plain yes and no, so its logits spread about twice as far as the held-out run's.
        own = logits_and_distances(run, sample_rows(plan.distillation.pool, MEASURED_ROWS, 0)).logits
        factor = math.sqrt(honest.var(0).sum() / own.var(0).sum()) if own.var(0).any() else factor
        offsets = honest.mean(0) - factor * own.mean(0)
    rescale(run, factor, offsets)
    thresholds = label_thresholds(expit(honest))
    if "class_weights" in plan.training:
        # A label's share is the threshold at which its misses count as much as all its false alarms.
        thresholds = np.sqrt(thresholds * np.minimum(thresholds, shares))
    thresholds[[name in plan.rowless for name in plan.outputs]] = 0.5
    run.model.config.label_thresholds = thresholds.tolist()
    return any_labels(honest, plan.outputs, thresholds.tolist())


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


def calibrate_entities(run: Run, held: HeldOut) -> list[Prediction]:
    """An entity is right only with all its words and both ends. That changes its score, and no tag."""
    held.run.model.config.entity_calibration = None
    answers = held.run.answer(held.unseen)
    calls = [call for pair in zip(held.unseen.rows, answers, strict=True) for call in judge(*pair).calls]
    found = np.array([(call.confidence, call.truth == call.predicted) for call in calls if call.predicted], float)
    scores, right = found.reshape(-1, 2).T
    run.model.config.entity_calibration = fit_yes_or_no(log_odds(scores), right, 1.0)
    return answers


def set_familiarity(run: Run, unseen: Examples) -> None:
    """From genuine rows, with or without labels, that this very run did not train on. Call it after `calibrate`."""
    run.model.config.strangeness_quantiles = quantiles(logits_and_distances(run, unseen).distances)


def quantiles(distances: np.ndarray, past_the_median: float = 0.5) -> list[float]:
    """Weibull's positions are the chances for a new row, which passes the strangest of n once in n + 1 times."""
    shares = np.interp(np.linspace(0, 1, 101), [0, 1 - past_the_median, 1], [0, 0.5, 1])
    return np.quantile(distances, shares, method="weibull").tolist()


def class_counts(plan: Plan, rows: Examples) -> np.ndarray:
    """A class that is known by its name alone is not rare, so it counts as an average one."""
    counts = Counter(name for row in rows.rows for name in plan.task.reader.classes_of(row))
    unknown = 0 if plan.continued else counts.total() / len(counts)
    return np.array([counts.get(name, unknown) for name in plan.outputs], float)


def rescale(run: Predictor, factor: float, offsets: np.ndarray) -> None:
    run.model.head.rescale(factor, torch.from_numpy(offsets).to(run.model.head.centre))


def on_own_rows(run: Run, rows: Examples) -> LogitsAndDistances:
    return logits_and_distances(run, sample_rows(rows, MARGIN_ROWS, 0))


@torch.no_grad()
def logits_and_distances(run: Predictor, rows: Examples) -> LogitsAndDistances:
    task, head = run.task, run.model.head
    encoded = task.encode(rows, run.processor, run.model.config)
    features = row_features(run.model, encoded, task.collator(run.processor), 32).to(head.centre)
    return LogitsAndDistances(*(one.cpu().double().numpy() for one in (head(features).logits, head.distance(features))))
