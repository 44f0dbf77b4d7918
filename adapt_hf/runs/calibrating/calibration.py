"""Honest probabilities without giving up a training row.

A fine-tuned encoder is right about all its own rows, so they say nothing about how sure it should be. A second run
trains on half of them, and its mistakes on the other half set the real model's probabilities, thresholds and
familiarity. benchmarks/trust/ measures each step.
"""

from collections import Counter

import numpy as np
from scipy.special import expit, logit

from ...console import notice, without_notices
from ...data.examples import Examples
from ...data.sampling import sample_rows
from ...models.losses import MULTI_LABEL
from ...recipes.plan import Plan
from ...runtime.answers import any_labels, one_class
from ...scoring.scorecard import Scorecard, baselines_of
from ..training import Run, TrainHooks
from .entities import calibrate_entities
from .held_out import HeldOut, held_out_run
from .logits import logits_and_distances, quantiles, rescale
from .temperature import fit_temperature, fit_yes_or_no, label_thresholds, margin

# A model's margin and distances on its own training rows are measured on this many of them.
OWN_ROWS = 32
# Logit adjustment (Menon et al., 2021): this share of a class's log frequency, or a label's log odds, is taken from its
# bias. At 0 a rare class is hardly ever the likeliest; towards 1, accuracy and the probabilities suffer.
RARE_LABEL_LIFT = 0.4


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
    rows = plan.task.conform(rows, list(plan.outputs))
    multi_label = plan.task.problem_type == MULTI_LABEL
    if plan.calibrates and run.trainer is not None:
        rows = plan.task.with_features(rows, run.trainer.train_dataset)
    if not (held := plan.calibrates and held_out_run(plan, rows, run, hooks)):
        if plan.calibrates:
            notice("There are too few distinct rows to check the probabilities on, so they are only a guess.")
        if multi_label and plan.lifts_rare_labels:  # there are no thresholds to favour them
            rescale(run, 1.0, -RARE_LABEL_LIFT * logit(label_shares(plan, rows)))
        return None
    with without_notices():
        if rows.kind == "tagging":
            logits, answers = None, calibrate_entities(run, held)
        elif multi_label:
            logits = calibrate_labels(plan, rows, run, held)
            answers = any_labels(logits, plan.outputs, run.model.config.label_thresholds)
        else:
            logits = calibrate_classes(plan, rows, run, held)
            answers = one_class(logits, plan.outputs)
    scores, name = Scorecard(plan.outputs).add(held.unseen.rows, answers).scores(), plan.task.headline.name
    run.estimate = {"name": name, "value": scores[name], "interval": scores[f"{name}_interval"]}
    run.estimate |= {"rows": len(held.unseen), "trained_on": len(held.seen)} | baselines_of(scores)
    return logits


def calibrate_classes(plan: Plan, rows: Examples, run: Run, held: HeldOut) -> np.ndarray:
    """Set the temperature, the biases and the familiarity. Returns the held-out run's calibrated logits."""
    logits, distances = logits_and_distances(held.run, held.unseen)
    scale = 1.0
    if run.model.config.head_type == "prototype":
        # The real run took more steps, which changes its logits and distances. Each run's own rows show by how much.
        own = logits_and_distances(run, sample_rows(rows, OWN_ROWS, 0))
        seen = logits_and_distances(held.run, sample_rows(held.seen, OWN_ROWS, 0))
        scale = margin(seen.logits) / margin(own.logits)
        if plan.freeze != "encoder":
            distances = distances + own.distances.mean() - seen.distances.mean()
    run.model.config.strangeness_quantiles = quantiles(distances)

    targets = np.array([plan.outputs.index(label) for label in held.unseen.column("label")])
    log_counts = np.log(class_counts(plan, rows) + 1)
    log_counts -= log_counts.mean()
    factor, weight = fit_temperature(logits, targets, log_counts)
    if "class_weights" in plan.training:
        weight -= 1  # Bayes' rule turns the odds among the data's own shares into those among even classes
    elif plan.lifts_rare_labels:
        weight -= RARE_LABEL_LIFT
    rescale(run, factor * scale, weight * log_counts)
    return factor * logits + weight * log_counts


def calibrate_labels(plan: Plan, rows: Examples, run: Run, held: HeldOut) -> np.ndarray:
    """The probabilities stay honest, and it is the thresholds that favour rare labels."""
    shares = label_shares(plan, rows)
    logits = logits_and_distances(held.run, held.unseen).logits
    truth = np.array([[name in own for name in plan.outputs] for own in held.unseen.column("label")])
    factor, weight, offset = fit_yes_or_no(logits, truth, logit(shares), 1.0)
    offsets = weight * logit(shares) + offset
    rescale(run, factor, offsets)
    logits = factor * logits + offsets
    thresholds = label_thresholds(expit(logits))
    if "class_weights" in plan.training:
        # A label's share is the threshold at which its misses count as much as all its false alarms.
        thresholds = np.sqrt(thresholds * np.minimum(thresholds, shares))
    thresholds[[name in plan.rowless for name in plan.outputs]] = 0.5
    run.model.config.label_thresholds = thresholds.tolist()
    return logits


def label_shares(plan: Plan, rows: Examples) -> np.ndarray:
    return (class_counts(plan, rows) + 0.5) / (len(rows) + 1)


def class_counts(plan: Plan, rows: Examples) -> np.ndarray:
    """A class that is known by its name alone is not rare, so it counts as an average one."""
    counts = Counter(name for row in rows.rows for name in plan.task.reader.classes_of(row))
    unknown = 0 if plan.continued else counts.total() / len(counts)
    return np.array([counts.get(name, unknown) for name in plan.outputs], float)
