"""Ways to calibrate one saved run. Each returns the logits of its scoring rows, from the held-out run's unseen rows."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, log_softmax, logit

from adapt_hf.runs.calibrating.calibration import RARE_LABEL_LIFT
from adapt_hf.runs.calibrating.logits import quantiles
from adapt_hf.runs.calibrating.temperature import (
    best_expected_f1,
    fit_temperature,
    fit_yes_or_no,
    label_thresholds,
    margin,
)

Saved = dict[str, np.ndarray]


def log_counts(run: Saved) -> np.ndarray:
    values = np.log(run["own_targets"].sum(0) + 1)
    return values - values.mean()


def margin_ratio(run: Saved) -> float:
    return margin(run["seen_logits"]) / margin(run["own_logits"]) if run["head"] == "prototype" else 1.0


def ours(run: Saved, lift: float = 0, margins: bool = True) -> np.ndarray:
    factor, weight = fit_temperature(run["unseen_logits"], run["unseen_targets"].argmax(1), log_counts(run))
    return factor * (margin_ratio(run) if margins else 1) * run["scoring_logits"] + (weight - lift) * log_counts(run)


def textbook(run: Saved, margins: bool = False, smoothed: bool = False, one_bias: bool = False) -> np.ndarray:
    """A temperature and a bias for each class, with standard normal priors. With all three options, it is `ours`."""
    logits, targets = run["unseen_logits"], run["unseen_targets"]
    rows, classes = logits.shape
    targets = (rows * targets + 2 / classes) / (rows + 2) if smoothed else targets
    basis = log_counts(run)[None] if one_bias else np.eye(classes)

    def penalised_nll(values: np.ndarray) -> float:
        return values @ values / 2 - (targets * log_softmax(np.exp(values[0]) * logits + values[1:] @ basis, 1)).sum()

    values = minimize(penalised_nll, np.zeros(1 + len(basis))).x
    return np.exp(values[0]) * (margin_ratio(run) if margins else 1) * run["scoring_logits"] + values[1:] @ basis


def tuned(run: Saved, without: str = "") -> np.ndarray:
    """The method of release dd20f6e, whose constants were fitted to trec, sst2, offensive and banking77."""
    logits, targets = run["unseen_logits"], run["unseen_targets"].argmax(1)
    classes, unit, gain, guess = logits.shape[1], 1.0, 1.0, (1.0, 0.0)
    if run["head"] == "prototype":
        unit, seen, unseen = (
            margin(run[f"{part}_logits"]) * classes / (classes - 1) for part in ("own", "seen", "unseen")
        )
        if without != "gain":
            above_chance = (np.mean(logits.argmax(1) == targets) * classes - 1) / (classes - 1)
            skill = np.clip([above_chance, unseen / seen], 0, 1).mean()
            weight = min(1, run["contrast"] / 10) * min(1, 50 / len(targets))
            gain = 1 + weight * (0.85 * np.sqrt(np.log(min(classes, 8))) * skill - 0.35)
        logits = logits / (seen if without == "powers" else seen ** (2 / 3) * unseen ** (1 / 3))
        guess = seen if without == "usual margin" else 3 * np.log(classes), 0 if without == "usual bias" else -0.25
    start, spreads = np.array([1, guess[1]]), np.array([1, 1] if without == "narrow priors" else [0.35, 0.5])

    def penalised_nll(values: np.ndarray) -> float:
        chances = log_softmax(values[0] * guess[0] * logits + values[1] * log_counts(run), 1)
        return np.square((values - start) / spreads).sum() / 2 - chances[run["unseen_targets"]].sum()

    multiple, weight = minimize(penalised_nll, start, bounds=[(0.02, None), (None, None)]).x
    return gain * multiple * guess[0] / unit * run["scoring_logits"] + weight * log_counts(run)


ONE_CLASS: dict[str, Callable[[Saved], np.ndarray]] = {
    "uncalibrated": lambda run: run["scoring_logits"],
    "textbook": textbook,
    "ours": ours,
    "ours without smoothed targets": partial(textbook, margins=True, one_bias=True),
    "ours without margins": partial(ours, margins=False),
    "ours with a bias a class": partial(textbook, margins=True, smoothed=True),
    "dd20f6e": tuned,
    **{
        f"dd20f6e without {name}": partial(tuned, without=name)
        for name in ("gain", "powers", "usual margin", "usual bias", "narrow priors")
    },
}
UNEVEN = {"dd20f6e": tuned} | {f"lift {lift}": partial(ours, lift=lift) for lift in (0, 0.25, RARE_LABEL_LIFT, 0.5, 1)}


def several_labels(run: Saved) -> dict[str, tuple[np.ndarray, np.ndarray | float]]:
    """Each method's logits and thresholds."""
    unseen, truth, scoring = run["unseen_logits"], run["unseen_targets"], run["scoring_logits"]
    log_odds = logit((run["own_targets"].sum(0) + 0.5) / (len(run["own_targets"]) + 1))

    def penalised_nll(values: np.ndarray) -> float:
        return values @ values / 2 - log_expit((2 * truth - 1) * (np.exp(values[0]) * unseen + values[1:])).sum()

    plain = minimize(penalised_nll, np.zeros(1 + len(log_odds))).x
    factor, weight, offset = fit_yes_or_no(unseen, truth, log_odds, 1.0)
    held_out, logits = (factor * own + weight * log_odds + offset for own in (unseen, scoring))
    return {
        "uncalibrated": (scoring, 0.5),
        "uncalibrated, lifted": (scoring - RARE_LABEL_LIFT * log_odds, 0.5),
        "textbook": (np.exp(plain[0]) * scoring + plain[1:], 0.5),
        "ours at one half": (logits, 0.5),
        "ours at half of each label's F1": (logits, np.array([best_expected_f1(one) / 2 for one in expit(held_out).T])),
        "ours": (logits, label_thresholds(expit(held_out))),
    }


def familiarities(run: Saved) -> dict[str, np.ndarray]:
    """Of the scoring rows, which are all genuine."""
    distances = run["unseen_distances"]
    shifted = distances + run["own_distances"].mean() - run["seen_distances"].mean()
    stretched = np.quantile(shifted, np.interp(np.linspace(0, 1, 101), [0, 0.75, 1], [0, 0.5, 1]), method="weibull")
    steps = {"textbook": quantiles(distances), "ours": quantiles(shifted), "dd20f6e": stretched}
    return {name: np.interp(run["scoring_distances"], own, np.linspace(1, 0, 101)) for name, own in steps.items()}
