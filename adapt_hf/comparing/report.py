"""`report.html`: one file with no script, that fetches nothing."""

from collections import Counter
from functools import partial
from pathlib import PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..data.splits import Splits
from ..tasks import TASKS
from . import figures
from .figures import Trials
from .intervals import WILCOXON_SEEDS
from .results import Results
from .standings import Standing, written
from .trials import Trial
from .watching import Watch

# Beyond this a matrix is megabytes of empty cells, and the list of the commonest confusions says more.
MATRIX_CLASSES = 100
COMMONEST = 8


def render_report(data: Splits, results: Results, trials: Trials, standings: list[Standing]) -> str:
    headline = TASKS[data.reader.name].headline
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(colour=figures.colour, written=partial(written, headline=headline))
    labels = _labels(data, trials)
    return environment.get_template("report.html.jinja").render(
        source=PurePath(data.train.source),
        scored_on=data.scored_on or "a share held out anew for each seed",
        headline=headline,
        results=results,
        trials=trials,
        first=next(own[0] for own in trials.values() if own),
        standings=standings,
        labels=labels,
        wilcoxon_seeds=WILCOXON_SEEDS,
        curve_rows=Watch.curve_rows,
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
    axis = [*labels, None] if any(None in pair for pair in counts) else [*labels]
    small = counts and len(labels) <= MATRIX_CLASSES
    measured = next((trial for trial in trials if trial.geometry), trials[0])
    return {
        "trial": trials[0],
        "axis": axis,
        "matrix": [[counts[truth, predicted] for predicted in axis] for truth in axis] if small else None,
        "commonest": [(*pair, count) for pair, count in counts.most_common() if pair[0] != pair[1]][:COMMONEST],
        "geometry": measured.geometry,
        "disk": measured.disk and figures.disk_chart(measured.disk, labels),
        "disk_curvature": measured.disk.get("curvature"),
    }
