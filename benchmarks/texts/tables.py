"""The saved runs as Markdown tables."""

from pathlib import Path
from statistics import mean

from ..runner import Run, markdown, mean_and_spread, saved_runs
from .suites import TIMING, Suite

Results = dict[tuple[str, str, int], Run]


def read_results(path: Path) -> Results:
    return {(run["set"], run["setting"], run["seed"]): run for run in saved_runs(path)}


def score_table(results: Results, suite: Suite, score: str) -> str:
    """Means and standard deviations. A cell needs every seed of the suite, so that all settings have the same rows."""
    scale, rows = 1 if score == "seconds" else 100, []
    for setting in suite.settings:
        runs = [[results.get((name, setting, seed)) for seed in range(suite.seeds)] for name in suite.sets]
        figures = [[scale * run[score] for run in own] if all(own) else [] for own in runs]
        overall = f"{mean(map(mean, figures)):.1f}" if all(figures) else ""
        rows.append([f"`{setting}`", *map(mean_and_spread, figures), overall])
    return markdown([score, *suite.sets, "mean"], rows)


def speed_table(runs: dict[str, Run]) -> str:
    ours, theirs = ([run[f"{side}_seconds"] for run in runs.values()] for side in ("fit", "setfit"))
    columns = [*zip(ours, theirs, strict=True), (sum(ours), sum(theirs))]
    rows = [
        ["`fit` with no flags, seconds", *(f"{our:.0f}" for our, _ in columns)],
        ["SetFit, seconds (extrapolated)", *(f"{their:.0f}" for _, their in columns)],
        ["Times as fast", *(f"{their / our:.1f}" for our, their in columns)],
    ]
    return markdown(["In fp32, one seed", *runs, "total"], rows)


def suite_text(results: Results, suite: Suite) -> str:
    parts = [score_table(results, suite, score) for score in suite.scores]
    if suite.timed:
        runs = {name: results[key] for name in suite.sets if (key := (name, TIMING, 0)) in results}
        parts.append(speed_table(runs) if runs else "Speed: not run.")
    return "\n\n".join(parts)
