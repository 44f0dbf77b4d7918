"""The papers' figures, drawn from our runs at the reduced scale. A line is the mean over seeds, a band their range."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adapt_hf.comparing.bootstrap import Tallies

from .jobs import job_of
from .measures import Run
from .page import Runs
from .presets import TABLES
from .sets import SETS

Points = Sequence[Sequence[float]]


def band(axes: Axes, label: str, seeds: Sequence[Points], **style: Any) -> None:
    """Each seed has its own (x, y) points, at the same x."""
    if seeds:
        x, y = np.array(seeds, float).T
        (line,) = axes.plot(x[:, 0], y.mean(1), label=label, **style)
        axes.fill_between(x[:, 0], y.min(1), y.max(1), color=line.get_color(), alpha=0.15, lw=0)


def draw(runs: Runs, path: Path) -> None:
    figure = Figure((12, 6.6), layout="constrained")
    panels = iter(figure.subplots(2, 3).flat)

    def panel(key: str, name: str, **labels: Any) -> tuple[Axes, Callable[[str], dict[int, Run]]]:
        (axes := next(panels)).set(**labels)
        axes.set_title(f"{TABLES[key].title}\n{SETS[name].title}", fontsize=10)
        return axes, lambda label: runs.get(job_of(TABLES[key], name, label).arm, {})

    def in_training(key: str, name: str, points: Callable[[Run], Points], **labels: Any) -> None:
        axes, seeds_of = panel(key, name, **labels)
        for label in dict.fromkeys(label for claim in TABLES[key].reduced[name] for label in claim if label):
            band(axes, label, [points(run) for run in seeds_of(label).values()])

    def sweep(key: str, name: str, arms: dict[float, str], xlabel: str) -> None:
        axes, seeds_of = panel(key, name, xlabel=xlabel, ylabel="Accuracy, %", xscale="log")
        own = {x: seeds_of(label) for x, label in arms.items()}
        seeds = set.intersection(*map(set, own.values()))
        scores = [[(x, 100 * Tallies(**arm[seed]["tallies"]).score) for x, arm in own.items()] for seed in seeds]
        band(axes, TABLES[key].claims[0][0], scores, marker="o")
        axes.set_xticks(list(arms), map(str, arms))
        axes.minorticks_off()

    def curvature(run: Run) -> Points:
        return list(zip(np.linspace(0, 100, len(run["curvature"])), run["curvature"], strict=True))

    def distance(run: Run) -> Points:
        before, after = (run["geometry"][moment]["distance"] for moment in ("before", "after"))
        return [(0, 100), (100, 100 * after / before)]

    def accuracy(run: Run) -> Points:
        return [(epoch, 100 * score) for _, epoch, score in run["curve"]]

    by_share, by_epoch = {"xlabel": "Share of the run, %"}, {"xlabel": "Epoch", "ylabel": "Accuracy, %"}
    widths = {width: f"β 1e-05, width {width}" for width in (12, 48, 192)} | {384: "adapt-vib-paper"}
    in_training("curvature", "xnli-hi-150", curvature, ylabel="c", **by_share)
    in_training("vib-epochs", "xnli-de-frozen", accuracy, **by_epoch)
    in_training("embeddings", "xnli-hi-150", distance, ylabel="Mean distance, % of the first", **by_share)
    sweep("vib-sweep", "xnli-en-frozen", widths, "Width")
    in_training("ciaug-convergence", "trec-200", accuracy, **by_epoch)
    sweep("ciaug-alpha", "trec-200", {0.02: "α 0.02", 0.225: "ciaug", 0.9: "α 0.9"}, "α")
    for axes in figure.axes:
        if axes.lines:
            axes.legend(frameon=False)
    figure.savefig(path, dpi=100)
