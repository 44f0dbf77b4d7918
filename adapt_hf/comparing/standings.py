"""Each method's score, and a verdict in plain words against the baseline."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from ..scoring.judging import Headline
from ..scoring.pages import written
from .intervals import Interval, interval, wilcoxon
from .trials import Trial

BASELINE, BETTER, WORSE, NOISE, UNDECIDED = "baseline", "better", "worse", "within noise", "no verdict"


@dataclass(frozen=True)
class Standing:
    """One method over its seeds. Scores are fractions, or an error in the labels' units.

    Attributes:
        verdict: `baseline`, `better`, `worse`, `within noise`, or with under two shared seeds `no verdict`.
        sentence: The verdict and its grounds, in words.
        score: The mean, and the bounds of its 95% interval.
        gap: The same for the score less the baseline's, widened for the number of methods compared.
        wilcoxon_p: From six shared seeds on.
        seconds: The mean training time.
    """

    method: str
    seeds: int
    verdict: str
    sentence: str
    score: Interval | None = None
    gap: Interval | None = None
    wilcoxon_p: float | None = None
    macro_f1: float | None = None
    ece: float | None = None
    seconds: float | None = None


def standings_of(trials: dict[str, list[Trial]], headline: Headline) -> list[Standing]:
    """The first method is the baseline."""
    (baseline, own), *others = trials.items()
    first = _standing(baseline, own, headline)
    if first.score:
        sentence = f"{baseline} is the baseline: {headline.title} {written(first.score, headline)}."
        first = replace(first, verdict=BASELINE, sentence=sentence)
    return [first, *(_judged(method, trials, headline) for method, _ in others)]


def _standing(method: str, trials: list[Trial], headline: Headline) -> Standing:
    if not trials:
        return Standing(method, 0, UNDECIDED, f"{method} has no verdict: every run of it failed.")
    score = interval([trial.tallies for trial in trials]).clipped(0, math.inf if headline.is_error else 1)
    has_classes = all(trial.confusion for trial in trials)
    return Standing(
        method,
        len(trials),
        UNDECIDED,
        f"{method} has no verdict: that takes two seeds or more on which it and the baseline both ran.",
        score,
        macro_f1=fmean(map(_macro_f1, trials)) if has_classes else None,
        ece=fmean(map(_calibration_error, trials)) if has_classes else None,
        seconds=fmean(trial.seconds for trial in trials),
    )


def _judged(method: str, trials: dict[str, list[Trial]], headline: Headline) -> Standing:
    standing, baseline = _standing(method, trials[method], headline), next(iter(trials))
    pairs = [
        (own.tallies, other.tallies) for own in trials[method] for other in trials[baseline] if own.seed == other.seed
    ]
    if len(pairs) < 2:
        return standing
    runs, against = zip(*pairs, strict=True)
    gap = interval(runs, against, comparisons=len(trials) - 1)
    gap = gap if headline.is_error else gap.clipped(-1, 1)
    verdict = {1: BETTER, -1: WORSE, 0: NOISE}[gap.side_of(0) * (-1 if headline.is_error else 1)]
    sentence = (
        f"{method} is {verdict} {'of' if verdict == NOISE else 'than'} {baseline}: "
        f"{written(gap, headline, signed=True)} {'in' if headline.is_error else 'points of'} {headline.title}."
    )
    return replace(standing, verdict=verdict, sentence=sentence, gap=gap, wilcoxon_p=wilcoxon(runs, against))


def _macro_f1(trial: Trial) -> float:
    hits: Counter[str] = Counter()
    mentions: Counter[str] = Counter()
    for truth, predicted, count in trial.confusion:
        mentions[truth] += count
        mentions[predicted] += count
        hits[truth] += count * (truth == predicted)
    return fmean(2 * hits[name] / count for name, count in mentions.items() if name is not None)


def _calibration_error(trial: Trial) -> float:
    counts, confidence, right = np.array(trial.reliability).T
    return float(np.abs(confidence - right).sum() / max(counts.sum(), 1))
