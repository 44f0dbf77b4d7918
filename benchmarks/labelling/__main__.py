"""Models trained on the rows that four rounds of `suggest` choose, against as many random rows and twice as many."""

import sys
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean, stdev

from adapt_hf.data.sampling import sample_rows

from ..runner import Job, Run, markdown, parser_for, run_missing, saved_runs
from ..texts.running import finished, fitted
from ..texts.suites import NO_FLAGS, SETS
from .rounds import chosen_rows, random_rows, usual_total

# How the rows are found, and their number as a multiple of the set's usual one.
ARMS = {"random": ("random", 1), "chosen": ("chosen", 1), "random-twice": ("random", 2)}


def measure(data: Path, key: Run) -> Run:
    name, seed = key["set"], key["seed"]
    train = (chosen_rows if key["rows"] == "chosen" else random_rows)(data, name, seed, key["labels"])
    test = sample_rows(SETS[name].read(data).evaluation, SETS[name].test_rows, 0)
    figures = fitted(train, test, seed, preset="fast", calibrate=False)
    return finished({score: figures[score] for score in ("accuracy", "macro_f1", "seconds")})


def table(runs: list[Run], score: str) -> str:
    """A set's column has the seeds for which all its runs are there."""
    columns = {}
    for name, total in dict.fromkeys((run["set"], run["labels"]) for run in runs if run["rows"] == "chosen"):
        found = {(run["rows"], run["labels"] / total, run["seed"]): run[score] for run in runs if run["set"] == name}
        seeds = [
            seed for seed in sorted({key[2] for key in found}) if all((*arm, seed) in found for arm in ARMS.values())
        ]
        if seeds:
            heading = f"{name}: {total} labels, {len(seeds)} seed{'s' * (len(seeds) > 1)}"
            columns[heading] = {title: [100 * found[*arm, seed] for seed in seeds] for title, arm in ARMS.items()}

    def line(title: str) -> list[str]:
        cells = [column[title] for column in columns.values()]
        shown = [f"{fmean(cell):.1f}" + (f" ± {stdev(cell):.1f}" if cell[1:] else "") for cell in cells]
        return [f"`{title}`", *shown, f"{fmean(map(fmean, cells)):.1f}"]

    return markdown([score, *columns, "mean"], map(line, ARMS)) if columns else ""


def main() -> int:
    parser = parser_for("labelling", __doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=NO_FLAGS, metavar="SET")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--seeds", type=int, default=3)
    args, jobs = parser.parse_args(), []
    for seed, name, arm in product(range(args.seeds), args.sets if args.data else [], args.arms):
        rows, times = ARMS[arm]
        key = {"set": name, "rows": rows, "labels": times * usual_total(args.data, name), "seed": seed}
        jobs.append(Job(key, partial(measure, args.data, key)))
    failed = run_missing(jobs, args.results, args.workers)
    print(*(table(saved_runs(args.results), score) for score in ("accuracy", "macro_f1")), sep="\n\n")
    return min(failed, 1)


if __name__ == "__main__":
    sys.exit(main())
