"""Accuracy against the number of labels, on TREC with all-MiniLM-L6-v2."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

from ..runner import RESULTS, Run, saved_runs
from .pools import SHARES

LABELS = {"trec-8": 48, "trec-32": 192}


def draw(runs: list[Run], path: Path) -> None:
    others = [
        run | {"labels": LABELS[run["set"]]} for run in saved_runs(RESULTS / "texts.jsonl") if run["set"] in LABELS
    ]
    own = [run for run in runs if (run["set"], run["preset"]) == ("trec-16", "fast")]
    lines = {
        "adapt-hf with suggest and --unlabelled": [run for run in own if run["setting"] in SHARES],
        "adapt-hf, equal rows a class": [run for run in others if run["setting"] == "auto"],
        "SetFit, the same rows": [run for run in others if run["setting"] == "setfit"],
    }
    axes = Figure((6, 3.6), layout="constrained").subplots()
    for (title, line), marker in zip(lines.items(), "osD", strict=True):
        scores = defaultdict(list)
        for run in sorted(line, key=lambda run: run["labels"]):
            scores[run["labels"]].append(100 * run["accuracy"])
        (drawn,) = axes.plot(list(scores), list(map(fmean, scores.values())), marker=marker, label=title)
        axes.fill_between(
            list(scores),
            *([*map(end, scores.values())] for end in (min, max)),
            color=drawn.get_color(),
            alpha=0.12,
            lw=0,
        )
    axes.set(xscale="log", xlabel="Labelled rows", ylabel="Accuracy, %", title="TREC: mean and range over seeds")
    axes.set_xticks(ticks := [24, 48, 96, 192], map(str, ticks))
    axes.minorticks_off()
    axes.legend(loc="lower right", frameon=False)
    axes.figure.savefig(path, dpi=130)
