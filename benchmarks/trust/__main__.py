"""Abstaining on foreign messages and near misses, and the calibration error in each task.

DATA has a folder for each set, as for the benchmarks of texts, entities and speech.
"""

import sys
from collections import defaultdict
from functools import partial
from itertools import product
from statistics import fmean

from adapt_hf.options import PRESETS

from ..runner import Job, Run, markdown, parser_for, run_missing, saved_runs
from .measures import BANKING, TASKS, ours, setfit

TASK_OF = {name: task for task, names in TASKS.items() for name in names}
ABSTAINING = ["genuine_refused", "foreign_refused", "near_refused", "foreign_auroc", "near_auroc"]
ABSTAINING += ["near_auroc_by_score"]
CALIBRATION = ["score", "estimate", "ece", "uncalibrated_ece", "genuine_refused"]


def table(runs: list[Run], figures: list[str]) -> str:
    """Means in percent, with the range over seeds."""

    def cell(values: list[float]) -> str:
        spread = f" ({min(values):.1f} to {max(values):.1f})" if len(values) > 1 else ""
        return f"{fmean(values):.1f}{spread}" if values else ""

    groups = defaultdict(list)
    for run in sorted(runs, key=lambda run: list(TASK_OF).index(run["set"])):
        groups[TASK_OF[run["set"]], run["set"], run["setting"]].append(run)
    rows = (
        [*key, len(own), *(cell([100 * run[name] for run in own if name in run]) for name in figures)]
        for key, own in groups.items()
    )
    return markdown(["task", "set", "setting", "seeds", *figures], rows)


def main() -> int:
    parser = parser_for("trust", __doc__)
    parser.add_argument("--sets", nargs="+", choices=TASK_OF, default=list(TASK_OF))
    parser.add_argument("--settings", nargs="+", choices=[*PRESETS, "setfit"], default=["fast", "setfit"])
    parser.add_argument("--seeds", type=int, default=3)
    args, jobs = parser.parse_args(), []
    for seed, name, setting in product(range(args.seeds), args.sets, args.settings):
        if setting != "setfit" or name == BANKING:
            work = partial(setfit, args.data) if setting == "setfit" else partial(ours, args.data, name, setting)
            jobs.append(Job({"set": name, "setting": setting, "seed": seed}, partial(work, seed)))
    failed = args.data and run_missing(jobs, args.results, args.workers)
    runs = saved_runs(args.results)
    print(table([run for run in runs if run["set"] == BANKING], ABSTAINING), table(runs, CALIBRATION), sep="\n\n")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
