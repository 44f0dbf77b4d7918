"""The saved runs as Markdown tables."""

from pathlib import Path
from statistics import mean, stdev

from ..runner import Run, markdown, saved_runs
from .suites import PRESETS, Suite

NOT_RUN = "not run"

Results = dict[tuple[str, str, int], Run]


def read_results(path: Path) -> Results:
    return {(run["set"], run["setting"], run["seed"]): run for run in saved_runs(path)}


def by_seed(results: Results, name: str, setting: str, score: str) -> dict[int, float]:
    scale = 1 if score == "seconds" else 100
    return {key[2]: scale * run[score] for key, run in results.items() if key[:2] == (name, setting)}


def score_table(results: Results, sets: list[str], settings: list[str], score: str) -> str:
    """Means over the seeds, with their standard deviation."""
    rows = []
    for setting in settings:
        runs = [by_seed(results, name, setting, score).values() for name in sets]
        cells = [f"{mean(seeds):.1f} ± {stdev(seeds):.1f}" if len(seeds) > 1 else NOT_RUN for seeds in runs]
        rows.append([f"`{setting}`", *cells, "" if NOT_RUN in cells else f"{mean(map(mean, runs)):.1f}"])
    return markdown([score, *sets, "mean"], rows)


def lead_table(results: Results, sets: list[str], score: str) -> str:
    """Each preset's score less that of SetFit on its usual encoder, over the seeds that both have."""
    rows = []
    for preset in PRESETS:
        leads, cells = {}, dict.fromkeys(sets, NOT_RUN)
        for name in sets:
            ours, theirs = (by_seed(results, name, setting, score) for setting in (preset, "setfit-usual"))
            if len(seeds := ours.keys() & theirs.keys()) > 1:
                leads[name] = mean(ours[seed] - theirs[seed] for seed in seeds)
                cells[name] = f"{leads[name]:+z.1f} ({len(seeds)} seeds)"
        over = "all sets" if len(leads) == len(sets) else ", ".join(leads)
        rows.append([f"`{preset}`", *cells.values(), f"{mean(leads.values()):+z.1f} over {over}" if leads else NOT_RUN])
    return markdown([f"{score} less SetFit's", *sets, "mean"], rows)


def usual_speed_table(runs: dict[str, Run]) -> str:
    ours, theirs = ([run[f"{side}_seconds"] for run in runs.values()] for side in ("fit", "setfit"))
    columns = [*zip(ours, theirs, strict=True), (sum(ours), sum(theirs))]
    rows = [
        ["`fit` with no flags, seconds", *(f"{our:.0f}" for our, _ in columns)],
        ["SetFit, seconds (extrapolated)", *(f"{their:.0f}" for _, their in columns)],
        ["Times as fast", *(f"{their / our:.1f}" for our, their in columns)],
    ]
    return markdown(["In fp32, one seed", *runs, "total"], rows)


def speed_table(runs: dict[str, Run]) -> str:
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
    return markdown(["", *runs, "total"], rows)


def suite_text(results: Results, suite: Suite) -> str:
    parts = [score_table(results, suite.sets, suite.settings, score) for score in suite.scores]
    if "setfit-usual" in suite.settings:
        parts += [lead_table(results, suite.sets, score) for score in suite.scores]
    if presets := [setting for setting in suite.settings if setting in PRESETS]:
        parts.append(score_table(results, suite.sets, presets, "seconds"))
    if suite.timing:
        runs = {name: results[key] for name in suite.sets if (key := (name, suite.timing, 0)) in results}
        table = speed_table if suite.timing == "speed" else usual_speed_table
        parts.append(table(runs) if runs else "Speed: not run.")
    return "\n\n".join(parts)
