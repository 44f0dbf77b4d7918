"""The mixups by their recipes against the same run without one, with paired intervals."""

import sys
from collections.abc import Iterator
from functools import partial
from statistics import fmean
from typing import Any

from adapt_hf.comparing.intervals import Tallies, interval

from ..runner import Job, Run, markdown, parser_for, run_missing, saved_runs
from .studies import STUDIES, Study, measure

HEADINGS = ["Set", "Method", "Seeds", "Accuracy, without / with", "Gap", "Calibration error", "Time"]


def rows_of(study: Study, runs: list[Run]) -> Iterator[list[Any]]:
    """On the seeds that both sides have."""

    def by_seed(name: str, setting: str) -> dict[int, Run]:
        return {run["seed"]: run for run in runs if study.key(name, setting, run["seed"]).items() <= run.items()}

    for name in study.sets:
        for setting in study.settings:
            found = by_seed(name, study.baseline), by_seed(name, setting)
            if len(seeds := sorted(found[0].keys() & found[1].keys())) < 2:
                continue
            sides = [[side[seed] for seed in seeds] for side in found]
            without, mixed = tallies = [[Tallies(**run["tallies"]) for run in side] for side in sides]
            seconds = [sum(run["seconds"] for run in side) for side in sides]
            yield [
                name,
                f"`{setting}`",
                len(seeds),
                " / ".join(f"{100 * fmean(one.score for one in side):.1f}" for side in tallies),
                "{:+z.1f} ({:+z.1f} to {:+z.1f})".format(*(100 * bound for bound in interval(mixed, without))),
                " / ".join(f"{100 * fmean(run['ece'] for run in side):.1f}" for side in sides),
                f"{seconds[1] / seconds[0]:.1f}x",
            ]


def main(argv: list[str] | None = None) -> int:
    parser = parser_for("mixups", __doc__)
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--tuning", action="store_true", help="score on training rows that were not drawn")
    args = parser.parse_args(argv)
    studies, mark = {name: STUDIES[name] for name in args.studies}, {"tuning": args.tuning}
    keys = [
        study.key(name, setting, seed) | mark
        for study in (studies.values() if args.data else [])
        for seed in range(study.seeds)
        for name in study.sets
        for setting in (study.baseline, *study.settings)
    ]
    failed = run_missing([Job(key, partial(measure, args.data, key)) for key in keys], args.results, args.workers)
    runs = [run for run in saved_runs(args.results) if mark.items() <= run.items()]
    for name, study in studies.items():
        print(f"{name}, against `{study.baseline}`:\n\n{markdown(HEADINGS, rows_of(study, runs))}\n")
    return min(failed, 1)


if __name__ == "__main__":
    sys.exit(main())
