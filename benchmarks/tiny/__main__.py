"""`--preset tiny`: its accuracy beside its teacher's and model2vec's, its speed and its size. Needs model2vec."""

import sys
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from ..runner import RESULTS, Job, Run, markdown, parser_for, run_missing, saved_runs
from ..texts.running import finished
from .accuracy import POOLS, SEED, SETTINGS
from .speed import SET, megabytes, speeds

TOPICS, SHORT = list(POOLS)[:4], list(POOLS)[:3]
# The sets of each setting that does not run on all.
ONLY = {"no-flags": SHORT, "export": [SET, "ttc3600-8-full"], "speed": [SET]}
WORK = SETTINGS | {"export": megabytes, "speed": lambda data, work, name: speeds(data, work)}
TITLES = {"tiny": "tiny", "fast": "fast", "balanced": "default", "setfit-usual": "SetFit", "model2vec": "model2vec"}

Runs = dict[tuple[str, str], Run]


def measure(data: Path, work: Path, name: str, setting: str) -> Run:
    work.mkdir(parents=True, exist_ok=True)
    return finished(WORK[setting](data, work, name))


def accuracy_table(runs: Runs) -> str:
    lines = {
        "The `fast` teacher": ("tiny", "teacher_accuracy"),
        "**`tiny`**": ("tiny", "accuracy"),
        "`tiny` without a pool": ("no-pool", "accuracy"),
        "model2vec's classifier": ("model2vec", "accuracy"),
        "Logistic regression on model2vec": ("model2vec", "linear_accuracy"),
        "The default, without a pool": ("balanced", "accuracy"),
        "SetFit": ("setfit-usual", "accuracy"),
        "`tiny` agrees with its teacher": ("tiny", "agreement"),
        "`ece` of `tiny`": ("tiny", "ece"),
        "`ece` of the teacher": ("tiny", "teacher_ece"),
    }
    rows = []
    for title, (setting, figure) in lines.items():
        own = [100 * runs[name, setting][figure] for name in POOLS]
        rows.append([title, *(f"{one:.1f}" for one in (*own[:4], fmean(own[:4]), *own[4:]))])
    return markdown(["", *TOPICS, "mean", *list(POOLS)[4:]], rows)


def no_flags_table(runs: Runs) -> str:
    lines = {
        "The default teacher": "teacher_accuracy",
        "**`tiny`**": "accuracy",
        "`tiny` agrees with its teacher": "agreement",
        "`ece` of `tiny`": "ece",
    }
    rows = ([title, *(f"{100 * runs[name, 'no-flags'][key]:.1f}" for name in SHORT)] for title, key in lines.items())
    return markdown(["With no other flags", *SHORT], rows)


def speed_tables(run: Run) -> str:
    rates, first = run["rates"], run["first"]
    models = ([name, f"{rate:,.0f}", f"{first[name]:,.0f}" if name in first else ""] for name, rate in rates.items())
    commands = (
        [name, f"{one['rate']:,.0f}", f"{one['rate'] / rates['tiny']:.2f}", f"{one['megabytes']:.0f}"]
        for name, one in run["commands"].items()
    )
    tables = (
        markdown(["", "Rows a second", "First pass"], models),
        markdown(["", "Rows a second", "Share", "MB"], commands),
    )
    return "\n\n".join(tables)


def draw(runs: Runs, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((6.4, 3.6), 130, layout="constrained")
    axes: Any = figure.subplots()
    for setting, title in TITLES.items():
        own = (runs[name, setting] for name in SHORT)
        point = (
            runs[SET, "speed"]["rates"][setting],
            100 * fmean(max(one["accuracy"], one.get("linear_accuracy", 0)) for one in own),
        )
        colour = "#777777" if setting in ("setfit-usual", "model2vec") else "#1f62a8"
        axes.scatter(*point, s=60, color=colour)
        axes.annotate(title, point, (0, 8), textcoords="offset points", ha="center", color=colour)
    axes.set(xscale="log", xlabel="Rows a second on one core", ylabel="Accuracy (%), mean of three sets")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.margins(0.08, 0.15)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


def main() -> int:
    parser = parser_for("tiny", __doc__)
    parser.add_argument("--work", type=Path, default=Path("outputs/tiny"), help="for the teachers and their answers")
    parser.add_argument("--settings", nargs="+", choices=WORK, default=list(WORK))
    parser.add_argument("--sets", nargs="+", choices=POOLS, default=list(POOLS))
    parser.add_argument("--picture", type=Path, help="where to draw accuracy against speed")
    args = parser.parse_args()
    jobs = [
        Job({"set": name, "setting": setting}, partial(measure, args.data, args.work, name, setting))
        for setting in args.settings
        for name in args.sets
        if name in ONLY.get(setting, POOLS)
    ]
    failed = run_missing(jobs, args.results, args.workers) if args.data else 0
    peers = [run for run in saved_runs(RESULTS / "texts.jsonl") if run["seed"] == SEED and "tuning" not in run]
    runs = {(run["set"], run["setting"]): run for run in peers + saved_runs(args.results)}
    if all((name, setting) in runs for setting in WORK for name in ONLY.get(setting, POOLS)):
        others = (runs[name, "export"] for name in ONLY["export"])
        print(accuracy_table(runs), no_flags_table(runs), speed_tables(runs[SET, "speed"]), *others, sep="\n\n")
        if args.picture:
            draw(runs, args.picture)
    return failed


if __name__ == "__main__":
    sys.exit(main())
