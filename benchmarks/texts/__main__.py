"""Run the text benchmarks and print their tables.

    python -m benchmarks.texts DATA

DATA has a folder for each set, with train.jsonl.gz and test.jsonl.gz. Each run is appended to the results file as it
ends, and runs that are already there are not repeated. SetFit comes with the `benchmarks` extra.
"""

import argparse
import multiprocessing
from contextlib import nullcontext
from functools import partial
from itertools import product
from pathlib import Path

from ..saved import RESULTS
from .running import perform, read_results
from .suites import FEW_SHOT, SETS, SUITES
from .tables import speed_table, suite_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--results", type=Path, default=RESULTS / "texts.jsonl")
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--settings", nargs="+", help="only these, such as: speed auto")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=1, help="runs at once; the speed runs always go one by one")
    args = parser.parse_args()

    timings = [(name, "speed", 0) for name in FEW_SHOT if "few-shot" in args.suites]
    scored = [(*cell, seed) for seed in range(args.seeds) for suite in args.suites for cell in product(*SUITES[suite])]
    done = read_results(args.results)
    for jobs, workers in ((timings, 1), (dict.fromkeys(scored), args.workers)):
        wanted = [job for job in jobs if job not in done and job[0] in args.sets and job[1] in (args.settings or job)]
        with multiprocessing.get_context("spawn").Pool(workers) if workers > 1 else nullcontext() as pool:
            list((pool.imap_unordered if pool else map)(partial(perform, args.data, args.results), wanted))

    results = read_results(args.results)
    for suite in args.suites:
        print(f"\n## {suite}\n\n{suite_table(results, suite, 'accuracy')}")
        if suite == "few-shot":
            print(f"\n{suite_table(results, suite, 'ece')}\n\n{speed_table(results)}")


if __name__ == "__main__":
    main()
