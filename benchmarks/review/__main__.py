"""`review`'s interval and time, and how many planted wrong labels it finds beside cleanlab. All with --preset fast.

python -m benchmarks.review DATA --suites interval --sets trec-16 --seeds 0
"""

import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..runner import Job, Run, markdown, parser_for, run_missing, saved_runs
from ..texts.suites import NO_FLAGS
from .intervals import interval, simulated
from .planted import WRONG, planted

PLANTED = ["trec", "sst2", "subj", "banking77", "hwu64"]
SUITES: dict[str, tuple[Any, list[str]]] = {
    "interval": (interval, NO_FLAGS),
    "simulated": (simulated, ["trec-16", "sst2-16", "banking77-5", "hwu64-5", "subj-16"]),
    "planted": (planted, PLANTED),
    "planted-frozen": (partial(planted, frozen=True), PLANTED),
}


def measure(data: Path, key: Run) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        return SUITES[key["suite"]][0](data, key["set"], key["seed"], Path(folder))


def interval_table(runs: list[Run]) -> str:
    def row(run: Run) -> list[Any]:
        estimate = "{:.1f} ({:.1f} to {:.1f})".format(*(100 * run[key] for key in ("estimate", "low", "high")))
        held, times = run["low"] <= run["test"] <= run["high"], run["seconds"] / run["fit_seconds"]
        return [run["set"], run["seed"], estimate, f"{100 * run['test']:.1f}", "yes" if held else "no", f"{times:.1f}"]

    return markdown(["Set", "Seed", "`review`", "Test", "Held", "Time, in trainings"], map(row, runs))


def simulated_table(runs: list[Run]) -> str:
    columns = {"draws": "Draws", "held": "Held", "above": "Test above", "below": "Test below", "width": "Width"}
    rows = ([run["set"], run["seed"], *(run[name] for name in columns)] for run in runs)
    return markdown(["Set", "Seed", *columns.values()], rows)


def planted_table(runs: list[Run]) -> str:
    by_set, settings = defaultdict(list), list(runs[0]["cleanlab"])
    for run in runs:
        by_set[run["set"]].append([run["found"], *map(run["cleanlab"].get, settings)])
    shares = {name: 100 * np.mean(own, 0) / WRONG for name, own in by_set.items()}
    rows = [[name, len(by_set[name]), *(f"{share:.0f}" for share in own)] for name, own in shares.items()]
    means = (f"{mean:.1f}" for mean in np.mean(list(shares.values()), 0))
    return markdown(["Set", "Seeds", "Ours", *settings], [*rows, ["Mean", "", *means]])


def main() -> int:
    parser = parser_for("review", __doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--sets", nargs="+", help="default: each suite's own")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    args = parser.parse_args()
    keys = [
        {"suite": suite, "set": name, "seed": seed}
        for seed in args.seeds
        for suite in args.suites
        for name in args.sets or SUITES[suite][1]
    ]
    jobs = [Job(key, partial(measure, args.data, key)) for key in keys]
    failed = run_missing(jobs, args.results, args.workers) if args.data else 0
    for suite, table in zip(SUITES, (interval_table, simulated_table, planted_table, planted_table), strict=True):
        if runs := [run for run in saved_runs(args.results) if run["suite"] == suite]:
            print(table(sorted(runs, key=lambda run: (run["set"], run["seed"]))), end="\n\n")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
