"""Training with a pool of unlabelled rows.

pool: the set's usual rows, without and with the pool. teacher: the same, with the pool labelled by e5-small-v2.
chosen, half, quarter: rows from `suggest`, with the pool.
names, names-pool, setfit-names, bart: no labelled rows.
"""

import sys
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean

from adapt_hf.options import PRESETS

from ..runner import Job, Run, markdown, parser_for, run_missing, saved_runs
from ..texts.running import finished
from ..texts.suites import NO_FLAGS, SETS
from .curve import draw
from .names import measure_names
from .pools import OTHERS, SHARES, measure_other, measure_texts

PEERS = ["setfit-names", "bart"]
NAMES = ["names", "names-pool", *PEERS]
SETTINGS = ["pool", "teacher", *SHARES, *NAMES]


def measure(data: Path, key: Run) -> Run:
    work = measure_other if key["set"] in OTHERS else measure_names if key["setting"] in NAMES else measure_texts
    return finished(work(data, key["set"], key["setting"], key["seed"], key["preset"]))


def cells(runs: list[Run]) -> list[str]:
    """Each score, after that of the same runs without the pool if there are any, and the ratio of their times."""

    def means(score: str) -> str:
        names = [name for name in (f"{score}_alone", score) if all(name in run for run in runs)]
        return " / ".join(f"{100 * fmean(run[name] for run in runs):.1f}" for name in names)

    alone = sum(run.get("seconds_alone", 0) for run in runs)
    slower = [f"{sum(run['seconds'] for run in runs) / alone:.1f}x"] if alone else []
    return [means("accuracy"), means("macro_f1"), *([means("ece"), *slower] if alone else [])]


def pool_table(runs: list[Run], preset: str) -> str:
    """The mean is over the sets that have the most seeds."""
    by_set = defaultdict(list)
    for run in runs:
        if (run["setting"], run["preset"]) == ("pool", preset):
            by_set[run["set"]].append(run)
    seeds = max(map(len, by_set.values()))
    rows = [[name, len(own), *cells(own)] for name, own in sorted(by_set.items()) if len(own) == seeds]
    rows.append(["mean", seeds, *cells([run for own in by_set.values() if len(own) == seeds for run in own])])
    rows += [[name, len(own), *cells(own)] for name, own in sorted(by_set.items()) if len(own) < seeds]
    return markdown([f"`{preset}`", "Seeds", "Accuracy", "Macro F1", "Calibration error", "Time"], rows)


def settings_table(runs: list[Run], settings: list[str]) -> str:
    groups = defaultdict(list)
    for run in runs:
        if run["setting"] in settings:
            groups[run["preset"] or "", f"`{run['setting']}`", run["set"]].append(run)
    rows = ([*key, len(own), *cells(own)] for key, own in sorted(groups.items()))
    return markdown(["Preset", "Setting", "Set", "Seeds", "Accuracy", "Macro F1"], rows)


def tables(runs: list[Run]) -> list[str]:
    pooled = {run["preset"] for run in runs if run["setting"] == "pool"}
    others = (settings_table(runs, settings) for settings in (["teacher", *SHARES], NAMES))
    return [*(pool_table(runs, preset) for preset in PRESETS if preset in pooled), *others]


def main() -> int:
    parser = parser_for("unlabelled", __doc__)
    parser.add_argument("--sets", nargs="+", choices=[*SETS, *OTHERS], default=[*NO_FLAGS, *OTHERS], metavar="SET")
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=["pool"])
    parser.add_argument("--preset", choices=PRESETS, default="balanced")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--picture", type=Path, help="draw the learning curves into this file")
    args = parser.parse_args()
    keys = [
        {"set": name, "setting": setting, "preset": None if setting in PEERS else args.preset, "seed": seed}
        for seed, name, setting in product(range(args.seeds), args.sets if args.data else [], args.settings)
        if setting == "pool" or name not in OTHERS
    ]
    failed = run_missing([Job(key, partial(measure, args.data, key)) for key in keys], args.results, args.workers)
    print(*tables(saved_runs(args.results)), sep="\n\n")
    if args.picture:
        draw(saved_runs(args.results), args.picture)
    return min(failed, 1)


if __name__ == "__main__":
    sys.exit(main())
