"""Models trained on the rows that four rounds of `suggest` choose, against as many random rows and twice as many."""

import sys
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean

from adapt_hf.data.sampling import sample_rows

from ..runner import Job, Run, markdown, mean_and_spread, parser_for, run_missing, saved_runs
from ..texts.running import finished, fitted
from ..texts.suites import NO_FLAGS, SETS
from .rounds import chosen_rows, random_rows, usual_total

# How the rows are found, and their number as a share of the set's usual one.
ARMS = {"random": ("random", 0.5), "chosen": ("chosen", 0.5), "random-twice": ("random", 1)}


def measure(data: Path, key: Run) -> Run:
    name, seed = key["set"], key["seed"]
    train = (chosen_rows if key["rows"] == "chosen" else random_rows)(data, name, seed, key["labels"])
    test = sample_rows(SETS[name].read(data).evaluation, SETS[name].test_rows, 0)
    figures = fitted(train, test, seed, preset="fast", calibrate=False)
    return finished({score: figures[score] for score in ("accuracy", "macro_f1", "seconds")})


def table(runs: list[Run], score: str) -> str:
    """A set has a line for each number of chosen rows, on the seeds that all three arms have."""
    found = {(run["set"], run["rows"], run["labels"], run["seed"]): 100 * run[score] for run in runs}
    lines, means = [], []
    for name, total in sorted({(name, total) for name, rows, total, _ in found if rows == "chosen"}):
        # Half of an odd number was rounded down.
        twice = next((n for n in (2 * total, 2 * total + 1) if (name, "random", n, 0) in found), None)
        arms = [(name, "random", total), (name, "chosen", total), (name, "random", twice)]
        if seeds := [seed for seed in {run["seed"] for run in runs} if all((*arm, seed) in found for arm in arms)]:
            cells = [[found[*arm, seed] for seed in seeds] for arm in arms]
            lines.append([name, total, len(seeds), *map(mean_and_spread, cells)])
            means.append(list(map(fmean, cells)))
    lines.append(["mean", "", "", *(f"{fmean(arm):.1f}" for arm in zip(*means, strict=True))])
    return markdown([score, "labels", "seeds", "random", "`suggest`", "twice as many random"], lines)


def main() -> int:
    parser = parser_for("labelling", __doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=NO_FLAGS, metavar="SET")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--seeds", type=int, default=3)
    args, jobs = parser.parse_args(), []
    for seed, name, arm in product(range(args.seeds), args.sets if args.data else [], args.arms):
        rows, share = ARMS[arm]
        key = {"set": name, "rows": rows, "labels": int(share * usual_total(args.data, name)), "seed": seed}
        jobs.append(Job(key, partial(measure, args.data, key)))
    failed = run_missing(jobs, args.results, args.workers)
    print(*(table(saved_runs(args.results), score) for score in ("accuracy", "macro_f1")), sep="\n\n")
    return min(failed, 1)


if __name__ == "__main__":
    sys.exit(main())
