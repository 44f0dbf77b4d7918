"""The saved runs as Markdown tables."""

from statistics import mean, stdev
from typing import Any

from .suites import FEW_SHOT, SUITES

Results = dict[tuple[str, str, int], dict[str, Any]]


def table(headings: list[str], rows: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [headings, ["---"] * len(headings), *rows])


def suite_table(results: Results, suite: str, score: str) -> str:
    """Means over the seeds in percent, with their standard deviation."""
    sets, settings = SUITES[suite]
    rows = []
    for setting in settings:
        runs = [[100 * run[score] for key, run in results.items() if key[:2] == (name, setting)] for name in sets]
        cells = [f"{mean(seeds):.1f} ± {stdev(seeds):.1f}" if len(seeds) > 1 else "not run" for seeds in runs]
        rows.append([f"`{setting}`", *cells, "" if "not run" in cells else f"{mean(map(mean, runs)):.1f}"])
    return table([score, *sets, "mean"], rows)


def speed_table(results: Results) -> str:
    runs = {name: results[name, "speed", 0] for name in FEW_SHOT if (name, "speed", 0) in results}
    if not runs:
        return "Speed: not run."
    times = ("auto_seconds", "auto_fp32_seconds", "setfit_seconds")
    columns = [*runs.values(), {key: sum(run[key] for run in runs.values()) for key in times}]
    rows = [
        ["`auto` trains, seconds", *(f"{run['auto_seconds']:.0f}" for run in columns)],
        ["SetFit trains, seconds", *(f"{run['setfit_seconds']:.0f}" for run in columns)],
        ["Training, times as fast", *(f"{run['setfit_seconds'] / run['auto_seconds']:.1f}" for run in columns)],
        ["The same in fp32", *(f"{run['setfit_seconds'] / run['auto_fp32_seconds']:.1f}" for run in columns)],
    ]
    for who, name in (("setfit", "SetFit"), ("pipeline", "`pipeline`")):
        ours, theirs = ([1 / run[f"{side}_rows_a_second"] for run in runs.values()] for side in ("auto", who))
        ratios = [*(their / our for our, their in zip(ours, theirs, strict=True)), sum(theirs) / sum(ours)]
        rows.append([f"Prediction, times as fast as {name}", *(f"{ratio:.2f}" for ratio in ratios)])
    return table(["", *runs, "total"], rows)
