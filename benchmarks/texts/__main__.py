"""Run the text benchmarks and print their tables.

DATA has a folder for each set, with train.jsonl.gz and test.jsonl.gz. SetFit comes with the `benchmarks` extra.
"""

import sys
from functools import partial
from itertools import product

from ..runner import Job, parser_for, run_missing, saved_runs
from .running import key_of, measure
from .suites import NEVER_TUNED, RELEASE, SETS, SUITES, TIMING
from .tables import read_results, suite_text


def main(argv: list[str] | None = None) -> int:
    settings = {name for suite in SUITES.values() for name in suite.settings} - {RELEASE} | {TIMING}
    parser = parser_for("texts", __doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--sets", nargs="+", choices=SETS)
    parser.add_argument("--settings", nargs="+", choices=sorted(settings), default=settings)
    parser.add_argument("--seeds", type=int, help="default: each suite's own number")
    parser.add_argument("--tuning", action="store_true", help="score on training rows that were not drawn")
    args = parser.parse_args(argv)
    if any(run.get("tuning", False) != args.tuning for run in saved_runs(args.results)):
        parser.error(f"Runs with and without --tuning cannot share {args.results}. Give another --results.")
    allowed = [name for name, one in SETS.items() if not (args.tuning and one.folder in NEVER_TUNED)]
    if not set(sets := args.sets or allowed) <= set(allowed):
        parser.error(f"{', '.join(NEVER_TUNED)} are kept out of all tuning. Leave them out of --sets.")

    suites = {name: SUITES[name]._replace(seeds=args.seeds or SUITES[name].seeds) for name in args.suites}
    timings = [(name, TIMING, 0) for suite in suites.values() if suite.timed for name in suite.sets]
    scored = [cell for suite in suites.values() for cell in product(suite.sets, suite.settings, range(suite.seeds))]
    scored.sort(key=lambda cell: cell[2])  # a stopped benchmark then has whole seeds
    failures = 0
    # Timings go first and one by one, as other runs would slow them down.
    for cells, workers in ((timings, 1), (scored, args.workers)) if args.data else ():
        keys = [key_of(*cell, args.tuning) for cell in cells if cell[0] in sets and cell[1] in args.settings]
        jobs = [Job(key, partial(measure, args.data, args.results, key)) for key in keys]
        failures += run_missing(jobs, args.results, workers)

    results = read_results(args.results)
    for name, suite in suites.items():
        print(f"\n## {name}\n\n{suite_text(results, suite)}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
