"""How well `discover` finds the classes of a pile, and the new topics in a later one."""

import sys
from collections import defaultdict
from functools import partial
from statistics import fmean

from ..runner import Job, Run, markdown, parser_for, run_missing, saved_runs
from . import groups, months
from .sets import INTENTS, TOPICS

METHODS = ("discover", "discover --groups", "k-means", "BERTopic", "BERTopic, no outliers")
# The draws of each kind of pile, and the models of each set and method.
DRAWS = {"even": 10, "uneven": 5, "few": 5, "many": 1}
MODELS = {(name, method): count for method, count in (("auto", 3), ("probe", 1)) for name in INTENTS}
MODELS["sib200/ja", "auto"] = 1
# A near topic has at least this share of its rows given to one known class.
NEAR = 2 / 3


def keys_of(part: str) -> list[Run]:
    if part == "months":
        return [{"set": name, "method": how, "seed": n} for (name, how), count in MODELS.items() for n in range(count)]
    piles = [(name, pile, count) for pile, count in DRAWS.items() for name in INTENTS]
    piles = [one for one in piles if part == "groups" or one[1] == "even"]
    piles += [(name, "even", 5) for name in TOPICS]
    return [
        {"set": name, "pile": pile, "methods": part, "seed": n} for name, pile, count in piles for n in range(count)
    ]


def groups_table(runs: list[Run]) -> str:
    found = defaultdict(lambda: defaultdict(list))
    for run in runs:
        for method, score in run.get("ari", {}).items():
            found[run["set"], run["pile"]][method].append((score, run["groups"][method]))

    def cell(draws: list[tuple[float, int]]) -> str:
        return "{:.2f} ({:.0f})".format(*map(fmean, zip(*draws, strict=True))) if draws else "not run"

    lines = [[*key, len(own["discover"]), *(cell(own[method]) for method in METHODS)] for key, own in found.items()]
    return markdown(["set", "pile", "draws", *METHODS], lines)


def months_table(runs: list[Run]) -> str:
    def share(values: list[float]) -> str:
        return f"{fmean(values):.0%}" if values else "-"

    def count(flags: list[bool]) -> str:
        return f"{sum(flags)} of {len(flags)}"

    lines = []
    for name, method in MODELS:
        own = [run for run in runs if (run["set"], run.get("method")) == (name, method)]
        new, none = ([one for run in own for one in run["piles"] if bool(one["found"]) == has] for has in (True, False))
        topics = [pair for one in new for pair in zip(one["found"], one["in_one_class"], strict=True)]
        near, far = ([found for found, most in topics if (most >= NEAR) == is_near] for is_near in (True, False))
        lines.append(
            [
                *(name, method, share(near + far), *(f"{share(kind)} ({len(kind)})" for kind in (near, far))),
                *(share([one["others"] for one in new]), count([one["others"] > 0 for one in none])),
                *(count([one["predict_warns"] for one in piles]) for piles in (new, none)),
                "{} ({})".format(*(share([run[figure] for run in own]) for figure in ("offered", "chance"))),
            ]
        )
    headings = ["new rows found", "near topics", "far topics", "other rows shown", "false alarms"]
    return markdown(["set", "method", *headings, "`predict` warns", "falsely", "`suggest` (chance)"], lines)


def main() -> int:
    parser = parser_for("discover", __doc__)
    parser.add_argument("--parts", nargs="+", choices=["groups", "bertopic", "months"], default=["groups", "months"])
    args, jobs = parser.parse_args(), []
    for part in args.parts if args.data else []:
        measure = months.measure if part == "months" else groups.measure
        jobs += [Job(key, partial(measure, args.data, key)) for key in keys_of(part)]
    failed = run_missing(jobs, args.results, args.workers)
    print(groups_table(runs := saved_runs(args.results)), months_table(runs), sep="\n\n")
    return min(failed, 1)


if __name__ == "__main__":
    sys.exit(main())
