"""Which encoder to start from, by ridge fits on frozen features of training rows.

DATA has a folder for each set, as for the other benchmarks. CACHE is filled by benchmarks.encoders.features.
"""

import sys
from functools import partial
from pathlib import Path
from statistics import fmean

from ..runner import Job, Run, markdown, parser_for, run_missing, saved_runs
from .language import ENGLISH, OTHER, SIZES
from .probes import measure, measure_names
from .sets import TEXTS

SHOTS = (8, 16)


def scores_table(runs: list[Run], size: int) -> str:
    own = {run["set"]: run["scores"] for run in runs if (run["study"], run.get("size")) == ("texts", size)}
    rows = ((title, [scores[title] for scores in own.values()]) for title in next(iter(own.values()), ()))
    cells = ([title, *(f"{score:.1f}" for score in [*scores, fmean(scores)])] for title, scores in rows)
    return markdown([f"{size} rows a class" if size else "Names alone", *own, "Mean"], cells) if own else ""


def language_table(runs: list[Run], heading: str, sets: list[str]) -> str:
    wrong = {(run["set"], run["rule"]): run["wrong"] for run in runs if run["study"] == "language"}
    rules = {"py3langid": "adapt_hf.data.language", "Word lists": "adapt_hf.data.audit"}
    rows = ([name, *(" / ".join(map("{:g}".format, wrong[name, rule])) for rule in rules.values())] for name in sets)
    sizes = " / ".join(map(str, SIZES))
    return markdown([heading, *(f"{title}, {sizes} rows" for title in rules)], rows)


def main() -> int:
    parser = parser_for("encoders", __doc__)
    parser.add_argument("cache", type=Path, nargs="?", help="the folder of the features")
    args, jobs = parser.parse_args(), []
    if args.data and not args.cache:
        parser.error("Give the folder of the features after DATA.")
    for name in TEXTS if args.data else ():
        key, given = {"study": "texts", "set": name}, (args.data, args.cache, name)
        jobs += [Job(key | {"size": size}, partial(measure, *given, size)) for size in SHOTS]
        jobs += [Job(key | {"size": 0}, partial(measure_names, *given))]
    failed = jobs and run_missing(jobs, args.results, args.workers)
    runs = saved_runs(args.results)
    tables = [scores_table(runs, size) for size in (*SHOTS, 0)]
    if any(run["study"] == "language" for run in runs):
        tables += [language_table(runs, "English, taken for another language", ENGLISH)]
        tables += [language_table(runs, "Not English, taken for English", OTHER)]
    print(*filter(None, tables), sep="\n\n")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
