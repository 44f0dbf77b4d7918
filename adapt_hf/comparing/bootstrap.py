"""Paired bootstrap intervals over both sources of variance: the seed, and the sample of evaluation rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import stats

from ..data.examples import Examples
from ..scoring.judging import Prediction, judge

ALPHA = 0.05
RESAMPLES = 2_000
SEED_DRAWS = 20_000
# With fewer, even a win on every seed is not significant at 0.05.
WILCOXON_SEEDS = 6
_WEIGHTS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Tallies:
    """One run's score, row by row: the sum of `earned` over the sum of `possible`.

    Attributes:
        possible: `None` if it is 1 for every row.
        rows: Each row's index in the data, where the scored rows differ between seeds.
    """

    earned: list[float]
    possible: list[float] | None = None
    rows: list[int] | None = None

    @classmethod
    def of(cls, examples: Examples, predictions: Sequence[Prediction], rows: list[int] | None = None) -> Self:
        earned, possible, _ = zip(*map(judge, examples.rows, predictions), strict=True)
        return cls(list(earned), list(possible) if {*possible} != {1} else None, rows)

    @property
    def score(self) -> float:
        return sum(self.earned) / (sum(self.possible or [len(self.earned)]) or 1)


class Interval(NamedTuple):
    """The mean over the seeds. One seed says nothing of the others, so it has no bounds."""

    mean: float
    low: float | None = None
    high: float | None = None

    def clipped(self, least: float, most: float) -> "Interval":
        if self.low is None or self.high is None:
            return self
        return Interval(self.mean, max(self.low, least), min(self.high, most))

    def side_of(self, value: float) -> int:
        """1 if the whole interval lies above the value, -1 if below, and otherwise 0."""
        if self.low is None or self.high is None:
            return 0
        return (self.low > value) - (self.high < value)


def interval(runs: Sequence[Tallies], against: Sequence[Tallies] = (), comparisons: int = 1) -> Interval:
    """A bootstrap interval for the runs' mean score, or for its gap to the runs `against`, paired in order.

    Every run is scored on the same resampled rows. The seeds are redrawn from Student's t: resampling a handful as
    they are can never leave their range, and calls equal methods different several times too often. Alpha is
    divided among the `comparisons` (Bonferroni).
    """
    everything, count = [*runs, *against], len(runs)
    signs = np.concatenate([np.eye(count), -np.eye(count)[: len(against)]])
    by_seed = np.array([run.score for run in everything]) @ signs
    mean = float(by_seed.mean())
    if count < 2:
        return Interval(mean)
    by_rows = (_resampled_scores(everything) @ signs).mean(1)
    quantiles = stats.t.ppf((np.arange(SEED_DRAWS) + 0.5) / SEED_DRAWS, count - 1)
    draws = np.resize(by_rows, SEED_DRAWS) + quantiles * by_seed.std(ddof=1) / count**0.5
    tail = ALPHA / comparisons / 2
    # Rounded, or the last bit of a sum would tell identical runs apart.
    return Interval(mean, *np.quantile(draws, [tail, 1 - tail]).round(12).tolist())


def _resampled_scores(runs: Sequence[Tallies]) -> np.ndarray:
    """(resamples, runs). A row that several seeds hold out is drawn once for all of them."""
    rows = [run.rows or range(len(run.earned)) for run in runs]
    pool = np.unique(np.concatenate(rows))
    earned, possible = np.zeros((2, len(pool), len(runs)))
    for column, (run, own) in enumerate(zip(runs, rows, strict=True)):
        at = pool.searchsorted(own)
        earned[at, column], possible[at, column] = run.earned, run.possible or 1
    rng, size, scores = np.random.default_rng(0), len(pool), []
    for part in np.array_split(np.arange(RESAMPLES), min(RESAMPLES * size // _WEIGHTS_AT_ONCE + 1, RESAMPLES)):
        drawn = rng.integers(size, size=(len(part), size)) + size * np.arange(len(part))[:, None]
        weights = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)
        scores.append(weights @ earned / np.maximum(weights @ possible, 1))
    return np.concatenate(scores)


def wilcoxon(runs: Sequence[Tallies], against: Sequence[Tallies]) -> float | None:
    """The two-sided p of the papers' signed-rank test over seeds, if there are enough of them."""
    gaps = np.round([one.score - other.score for one, other in zip(runs, against, strict=True)], 12)
    if len(gaps) < WILCOXON_SEEDS:
        return None
    return float(stats.wilcoxon(gaps).pvalue) if gaps.any() else 1.0
