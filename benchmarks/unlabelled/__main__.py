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


def table(runs: list[Run]) -> str:
    groups = defaultdict(list)
    for run in runs:
        groups[run["setting"], run["preset"] or "", run["set"]].append(run)

    def cells(own: list[Run]) -> list[str]:
        fields = [name + end for name in ("accuracy", "macro_f1", "ece") for end in ("_alone", "")]
        shown = [f"{100 * fmean(run[name] for run in own):.1f}" if name in own[0] else "" for name in fields]
        times = [run["seconds"] / run["seconds_alone"] for run in own if "seconds_alone" in run]
        return [*shown, f"{fmean(times):.1f}x" if times else ""]

    headings = [f"{name}{end}" for name in ("accuracy", "macro-F1", "ECE") for end in (" alone", "")]
    rows = ([*key, len(own), *cells(own)] for key, own in sorted(groups.items()))
    return markdown(["setting", "preset", "set", "seeds", *headings, "time"], rows)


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
    print(table(saved_runs(args.results)))
    if args.picture:
        draw(saved_runs(args.results), args.picture)
    return min(failed, 1)


if __name__ == "__main__":
    sys.exit(main())
