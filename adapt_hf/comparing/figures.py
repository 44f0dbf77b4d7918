"""The report's charts, as SVG. No user's text goes into one: the page sets that, in any script and as plain text."""

import base64
import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator

from ..scoring.judging import Headline
from .bootstrap import Interval
from .trials import Trial

Trials = dict[str, list[Trial]]

# Narrow enough to be read on a phone without zooming.
WIDTH, HEIGHT = 4.4, 3.0
GREY = "#6b7280"
# A bin with fewer labels says more about luck than about the model.
FEWEST_IN_A_BIN = 5
FEW_CLASSES = 20


def colour(index: int) -> str:
    """Ten strong colours, then their ten pale twins."""
    return to_hex(matplotlib.colormaps["tab20"](2 * index % 20 + index // 10 % 2))


def _axes(height: float = HEIGHT, **labels: Any) -> Axes:
    axes = Figure(figsize=(WIDTH, height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set(**labels)
    return axes


def _image(axes: Axes) -> str:
    svg, figure = io.BytesIO(), axes.figure
    assert isinstance(figure, Figure)
    with matplotlib.rc_context({"svg.hashsalt": "adapt-hf", "svg.fonttype": "path"}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _scale_and_title(headline: Headline) -> tuple[int, str]:
    return (1, headline.title) if headline.is_error else (100, f"{headline.title} (%)")


def interval_chart(intervals: dict[str, Interval | None], headline: Headline, gaps: bool) -> str | None:
    """Scores, or gaps to the baseline. A method keeps its colour in every chart."""
    shown = [(name, colour(index), value) for index, (name, value) in enumerate(intervals.items()) if value]
    if not shown:
        return None
    scale, title = _scale_and_title(headline)
    axes = _axes(0.8 + 0.35 * len(intervals), xlabel=f"gap in {title}" if gaps else title)
    for position, (_, own, value) in enumerate(shown):
        if value.low is not None and value.high is not None:
            axes.hlines(position, scale * value.low, scale * value.high, own, linewidth=2.5)
        axes.plot(scale * value.mean, position, "o", color=own, markersize=8)
    if gaps:
        axes.axvline(0, color=GREY, linestyle="--", linewidth=1)
    axes.set_yticks(range(len(shown)), [name for name, *_ in shown])
    axes.set_ylim(len(shown) - 0.5, -0.5)
    return _image(axes)


def _mean_curve(curves: list[list[list[float]]]) -> tuple[np.ndarray, np.ndarray]:
    """Steps, and the last column's mean. Seeds with other rows may differ by a few steps; each is stretched to fit."""
    arrays = [np.array(curve) for curve in curves]
    steps = arrays[0][:, 0]
    return steps, np.mean([np.interp(steps / steps[-1], own[:, 0] / own[-1, 0], own[:, -1]) for own in arrays], axis=0)


def _over_steps(
    curves: dict[str, list[list[list[float]]]], scale: int, title: str, marker: str, from_zero: bool = False
) -> str | None:
    axes = _axes(xlabel="step", ylabel=title)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.ticklabel_format(useOffset=False)
    for index, own in enumerate(curves.values()):
        if own and all(own):
            steps, values = _mean_curve(own)
            axes.plot(steps, scale * values, color=colour(index), marker=marker, markersize=4)
    if from_zero:
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    return _image(axes) if axes.lines else None


def learning_chart(trials: Trials, headline: Headline) -> str | None:
    curves = {name: [trial.curve for trial in own] for name, own in trials.items()}
    return _over_steps(curves, *_scale_and_title(headline), marker="o")


def curvature_chart(trials: Trials) -> str | None:
    curves = {name: [trial.curvature for trial in own] for name, own in trials.items()}
    return _over_steps(curves, 1, "curvature c", marker="", from_zero=True)


def reliability_chart(trials: Trials) -> str | None:
    axes = _axes(xlabel="confidence (%)", ylabel="right (%)", xlim=(0, 102), ylim=(-2, 102))
    for index, own in enumerate(trials.values()):
        bins = np.sum([trial.reliability for trial in own], axis=0).reshape(-1, 3) if own else np.zeros((0, 3))
        counts, confidence, right = bins[bins[:, 0] >= FEWEST_IN_A_BIN].T
        if len(counts):
            axes.plot(100 * confidence / counts, 100 * right / counts, "o-", color=colour(index), markersize=4)
    if not axes.lines:
        return None
    axes.plot([0, 100], [0, 100], "--", color=GREY, linewidth=1, zorder=0)
    return _image(axes)


def disk_chart(disk: dict[str, Any], labels: list[str]) -> str:
    """A class is drawn as its number among `labels`, from 1."""
    axes = _axes(WIDTH, xlim=(-1.02, 1.02), ylim=(-1.02, 1.02), aspect="equal")
    axes.set_axis_off()
    axes.add_patch(Circle((0, 0), 1, facecolor="#f8fafc", edgecolor=GREY))
    index = {name: position for position, name in enumerate(labels)}
    x, y, names = zip(*disk["rows"], strict=True)
    axes.scatter(x, y, 8, [GREY if name is None else colour(index[name]) for name in names], alpha=0.5, linewidths=0)
    size = 10 if len(labels) <= FEW_CLASSES else 6
    for name, (across, up) in disk["classes"].items():
        ring = {"boxstyle": "circle,pad=0.15", "facecolor": "#ffffffcc", "edgecolor": colour(index[name])}
        axes.text(across, up, str(index[name] + 1), size=size, ha="center", va="center", bbox=ring)
    return _image(axes)
