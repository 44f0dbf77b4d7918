"""Each method's score, and a verdict in plain words against the baseline."""

import math
from dataclasses import dataclass, replace
from statistics import fmean

from ..data.cells import quoted
from ..scoring.judging import ACCURACY, Headline
from ..scoring.pages import format_score
from ..scoring.scorecard import Scorecard
from .bootstrap import Interval, interval, wilcoxon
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
        majority_baseline: The accuracy of always answering the commonest class, where accuracy is the score.
        never_predicted: The classes of the scored rows that no seed's model ever gave.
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
    majority_baseline: float | None = None
    never_predicted: tuple[str, ...] = ()


def standings_of(trials: dict[str, list[Trial]], headline: Headline) -> list[Standing]:
    """The first method is the baseline."""
    (baseline, own), *others = trials.items()
    first = _standing(baseline, own, headline)
    if first.score:
        sentence = f"{baseline} is the baseline: {headline.title} {format_score(first.score, headline)}."
        first = replace(first, verdict=BASELINE, sentence=sentence)
    return [first, *(_judged(method, trials, headline) for method, _ in others)]


def _standing(method: str, trials: list[Trial], headline: Headline) -> Standing:
    if not trials:
        return Standing(method, 0, UNDECIDED, f"{method} has no verdict: every run of it failed.")
    score = interval([trial.tallies for trial in trials]).clipped(0, math.inf if headline.is_error else 1)
    sentence = f"{method} has no verdict: that takes two seeds or more on which it and the baseline both ran."
    standing = Standing(method, len(trials), UNDECIDED, sentence, score, seconds=fmean(one.seconds for one in trials))
    if not all(trial.confusion for trial in trials):  # a regression
        return standing
    by_seed = [Scorecard.from_counts(trial.confusion, trial.reliability).scores() for trial in trials]
    pooled = [cell for trial in trials for cell in trial.confusion]
    return replace(
        standing,
        macro_f1=fmean(scores["macro_f1"] for scores in by_seed),
        ece=fmean(scores["ece"] for scores in by_seed),
        majority_baseline=fmean(scores["majority_baseline"] for scores in by_seed) if headline == ACCURACY else None,
        never_predicted=tuple(Scorecard.from_counts(pooled, trials[0].reliability).scores()["never_predicted"]),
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
        f"{format_score(gap, headline, signed=True)} {'in' if headline.is_error else 'points of'} {headline.title}."
    )
    return replace(standing, verdict=verdict, sentence=sentence, gap=gap, wilcoxon_p=wilcoxon(runs, against))


def baseline_notes(standings: list[Standing]) -> list[str]:
    """What keeps an accuracy from misleading."""
    shares = [one.majority_baseline for one in standings if one.majority_baseline is not None]
    return [f"Always answering the commonest class has an accuracy of {100 * share:.1f}." for share in shares[:1]] + [
        f"{one.method} never predicted {', '.join(map(quoted, one.never_predicted))}."
        for one in standings
        if one.never_predicted
    ]
