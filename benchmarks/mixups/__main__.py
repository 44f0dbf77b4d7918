"""The mixups by their recipes against the same run without one, with paired intervals."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import product
from statistics import fmean
from typing import Any

from adapt_hf.comparing.bootstrap import Tallies, interval

from ..runner import Job, Run, markdown, parser_for, run_missing, saved_runs
from .studies import STUDIES, Study, measure

HEADINGS = ["Set", "Method", "Seeds", "Accuracy, without / with", "Gap", "Calibration error", "Gap"]


def compared(without: list[Tallies], mixed: list[Tallies]) -> list[str]:
    means = " / ".join(f"{100 * fmean(one.score for one in side):.1f}" for side in (without, mixed))
    return [means, "{:+z.1f} ({:+z.1f} to {:+z.1f})".format(*(100 * bound for bound in interval(mixed, without)))]


def joined(runs: list[Run]) -> Run:
    """One seed's runs as one, in which each set has the same weight."""
    rows = [(earned, 1 / len(own)) for run in runs for own in [run["tallies"]["earned"]] for earned in own]
    tallies = Tallies([earned * weight for earned, weight in rows], [weight for _, weight in rows])
    return {"tallies": tallies, "ece": fmean(run["ece"] for run in runs)}


def rows_of(study: Study, runs: list[Run]) -> Iterator[list[Any]]:
    """Each set and then their mean, on the seeds that both sides have."""

    def by_seed(names: list[str], setting: str) -> dict[int, Run]:
        found = {
            seed: [run for name in names for run in runs if study.key(name, setting, seed).items() <= run.items()]
            for seed in range(study.seeds)
        }
        return {seed: joined(own) for seed, own in found.items() if len(own) == len(names)}

    groups = {name: [name] for name in study.sets} | ({"mean": study.sets} if len(study.sets) > 1 else {})
    for setting, (title, names) in product(study.settings, groups.items()):
        found = by_seed(names, study.baseline), by_seed(names, setting)
        if len(seeds := sorted(found[0].keys() & found[1].keys())) > 1:
            sides = [[side[seed] for seed in seeds] for side in found]
            accuracy = compared(*([run["tallies"] for run in side] for side in sides))
            calibration = compared(*([Tallies([run["ece"]]) for run in side] for side in sides))
            yield [title, f"`{setting}`", len(seeds), *accuracy, *calibration]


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
