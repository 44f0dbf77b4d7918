"""A teacher's exam on the labelled rows, and how far its answers count after it.

An answer is weighed by the teacher's confusion matrix, as in Dawid and Skene's model: its likelihood under each class
multiplies our own model's probabilities. Each label of a multi-label row is a choice of its own, between no and yes.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...data.examples import Examples
from ...runtime.answers import Prediction, any_labels, one_class
from ...scoring.judging import ENTITY_F1, MEAN_ERROR, Headline, judge

Answers = Sequence[Prediction | None]

# The exam has at most this many rows.
EXAM_ROWS = 300
# Guesses pass this rarely. Where the rows are too few to show that, a teacher passes with this Cohen's kappa.
SIGNIFICANCE, SUFFICIENT_KAPPA, PERMUTATIONS = 0.005, 0.6, 2_000
# Passing by luck costs little where the teacher is local, and its probabilities already say how little it knows.
FITTED_SIGNIFICANCE = 0.5
LOWEST_ENTITY_F1 = 0.2
# A class's own row of the confusion matrix starts from this many rows at the teacher's overall rates.
PRIOR_ROWS = 12
# A teacher that could not be examined is taken to be right this often.
UNCHECKED_ACCURACY = 0.9
# The power of a fine-tuned model's probabilities. Its mistakes are systematic, and a student learns those best.
MODEL_WEIGHT = 0.6


class Grade(NamedTuple):
    """
    Attributes:
        score: The task's main metric. A row without an answer counts as wrong.
        confusion: For each choice, the probability of each answer (last axis) given each truth.
    """

    score: float
    rows: int
    unanswered: int = 0
    beats_chance: bool = True
    confusion: np.ndarray | None = None


def grade(rows: Examples, answers: Answers, labels: list[str], headline: Headline, fitted: bool = False) -> Grade:
    """A `fitted` teacher has set its own probabilities on these rows, and needs no confusion matrix."""
    unanswered = sum(answer is None for answer in answers)
    if headline in (ENTITY_F1, MEAN_ERROR):
        pairs = zip(rows.rows, answers, strict=True)
        earned, possible = np.sum([judge(row, answer or {"entities": []})[:2] for row, answer in pairs], 0)
        score = float(earned / max(possible, 1))
        if headline == ENTITY_F1:
            return Grade(score, len(rows), unanswered, score >= LOWEST_ENTITY_F1)
        values = np.array(rows.column("label"))
        return Grade(score, len(rows), unanswered, bool(score < np.abs(values - np.median(values)).mean()))
    several = isinstance(rows.rows[0]["label"], list)
    truth = _indicators(rows.column("label"), labels)
    given = _indicators([answer and answer["labels" if several else "label"] for answer in answers], labels)
    hits = (truth * given).sum()
    score = 2 * hits / max(truth.sum() + given.sum(), 1) if several else hits / len(rows)
    if fitted:
        return Grade(float(score), len(rows), unanswered, _beats_chance(truth, given, FITTED_SIGNIFICANCE))
    counts = np.einsum("ndt,nda->dta", _choices(truth, several), _opinions(answers, labels, several))
    return Grade(
        float(score), len(rows), unanswered, _beats_chance(truth, given, SIGNIFICANCE), _smoothed(counts, several)
    )


def _indicators(cells: list[Any], labels: list[str]) -> np.ndarray:
    return np.array(
        [[name in (cell if isinstance(cell, list) else [cell]) for name in labels] for cell in cells], float
    )


def _choices(chances: np.ndarray, several: bool) -> np.ndarray:
    """From (rows, labels) to (rows, choices, options)."""
    return np.stack([1 - chances, chances], -1) if several else chances[:, None]


def _opinions(answers: Answers, labels: list[str], several: bool) -> np.ndarray:
    """All 0 for no answer. Of several labels only yes and no count, since each model has thresholds of its own."""
    if several:
        chances = _indicators([answer and answer["labels"] for answer in answers], labels)
    else:
        chances = np.array([[answer["scores"][name] if answer else 0 for name in labels] for answer in answers], float)
    return _choices(chances, several) * np.array([answer is not None for answer in answers])[:, None, None]


def _beats_chance(truth: np.ndarray, given: np.ndarray, significance: float) -> bool:
    """A permutation test, which a teacher fails if its answers would do as well for other rows."""
    hits, rng = truth @ given.T, np.random.default_rng(0)
    shuffled = np.array([hits[rng.permutation(len(hits)), np.arange(len(hits))].sum() for _ in range(PERMUTATIONS)])
    kappa = (hits.trace() - shuffled.mean()) / max(truth.sum() - shuffled.mean(), 1e-9)
    return bool(np.mean(shuffled >= hits.trace()) <= significance or kappa >= SUFFICIENT_KAPPA)


def _symmetric(accuracy: float, options: int) -> np.ndarray:
    return np.where(np.eye(options), accuracy, (1 - accuracy) / (options - 1))


def _smoothed(counts: np.ndarray, several: bool) -> np.ndarray:
    pooled = counts.sum(0)
    if several:
        overall = (pooled + 0.5) / (pooled + 0.5).sum(1, keepdims=True)
    else:
        overall = _symmetric((pooled.trace() + 1 / len(pooled)) / (pooled.sum() + 1), len(pooled))
    return (counts + PRIOR_ROWS * overall) / (counts.sum(-1, keepdims=True) + PRIOR_ROWS)


def log_likelihoods(answers: Answers, graded: Grade | None, labels: list[str], several: bool) -> np.ndarray:
    """What a teacher's answers add to each row's logits. A grade without a confusion matrix is a calibrated model's."""
    opinions = _opinions(answers, labels, several)
    if graded and graded.confusion is None and not several:
        return MODEL_WEIGHT * np.log(opinions[:, 0].clip(1e-9))
    confusion = graded and graded.confusion
    if confusion is None:
        confusion = _symmetric(UNCHECKED_ACCURACY, opinions.shape[-1])
    found = np.log((opinions[:, :, None] * confusion).sum(-1).clip(1e-9))
    return found[..., 1] - found[..., 0] if several else found[:, 0]


def combined(
    own: Sequence[Prediction] | None,
    others: Sequence[tuple[Answers, Grade | None]],
    labels: list[str],
    several: bool,
    thresholds: Sequence[float] | None = None,
) -> list[Prediction | None]:
    """The classes' posterior for each row that one of the `others` answered. `thresholds` are our own model's."""
    logits = np.sum([log_likelihoods(answers, graded, labels, several) for answers, graded in others], 0)
    if own:
        chances = np.array([[answer["scores"][name] for name in labels] for answer in own]).clip(1e-9, 1 - 1e-9)
        logits += np.log(chances / (1 - chances)) if several else MODEL_WEIGHT * np.log(chances)
    found = any_labels(logits, labels, thresholds) if several else one_class(logits, labels)
    return [one if any(answers[index] for answers, _ in others) else None for index, one in enumerate(found)]
