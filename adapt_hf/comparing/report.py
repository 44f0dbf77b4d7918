"""What the comparison's `report.html` shows."""

from collections import Counter
from typing import Any

from ..data.splits import Splits
from ..scoring.pages import matrix_of, render
from ..tasks import TASKS
from . import figures
from .bootstrap import WILCOXON_SEEDS
from .figures import Trials
from .results import Results
from .standings import Standing, baseline_notes
from .trials import MonitorConfig, Trial

COMMONEST = 8


def render_report(data: Splits, results: Results, trials: Trials, standings: list[Standing]) -> str:
    headline = TASKS[data.reader.name].headline
    labels = _labels(data, trials)
    return render(
        "comparing/report.html.jinja",
        data.train.source,
        headline,
        colour=figures.colour,
        scored_on=data.scored_on or "a share held out anew for each seed",
        results=results,
        trials=trials,
        first=next(own[0] for own in trials.values() if own),
        standings=standings,
        notes=baseline_notes(standings),
        labels=labels,
        wilcoxon_seeds=WILCOXON_SEEDS,
        curve_rows=MonitorConfig.curve_rows,
        scores=figures.interval_chart({one.method: one.score for one in standings}, headline, gaps=False),
        gaps=figures.interval_chart({one.method: one.gap for one in standings}, headline, gaps=True),
        learning=figures.learning_chart(trials, headline),
        reliability=figures.reliability_chart(trials),
        curvature=figures.curvature_chart(trials),
        details={name: _details(own, labels) for name, own in trials.items() if own},
        best=_best(standings, headline.is_error),
    )


def _labels(data: Splits, trials: Trials) -> list[str]:
    """The data's classes, then any others that a continued model gave."""
    given = (name for own in trials.values() for trial in own for *pair, _ in trial.confusion for name in pair)
    return [name for name in dict.fromkeys([*data.train.labels, *given]) if name is not None]


def _best(standings: list[Standing], is_error: bool) -> str:
    means = {standing.method: standing.score.mean for standing in standings if standing.score}
    return (min if is_error else max)(means, key=means.__getitem__)


def _details(trials: list[Trial], labels: list[str]) -> dict[str, Any]:
    counts: Counter[tuple[str | None, str | None]] = Counter()
    for trial in trials:
        counts.update({(truth, predicted): count for truth, predicted, count in trial.confusion})
    measured = next((trial for trial in trials if trial.geometry), trials[0])
    return {
        "trial": trials[0],
        "matrix": matrix_of(counts, labels),
        "commonest": [(*pair, count) for pair, count in counts.most_common() if pair[0] != pair[1]][:COMMONEST],
        "geometry": measured.geometry,
        "disk": measured.disk and figures.disk_chart(measured.disk, labels),
        "disk_curvature": measured.disk.get("curvature"),
    }
