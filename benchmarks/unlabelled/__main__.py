"""Training with a pool of unlabelled rows.

flan: the set's usual rows and a pool, with the default second opinion. server-90, server-100: with a simulated server.
self: with no teacher but our own model. chosen, half, quarter: the same, on rows from `suggest`.
names, names-pool, setfit-names, bart: no labelled rows.
weighing, guessing: the exam and the weights, and the labels from names alone, on frozen features of their own sets.
"""

import sys
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from unittest import mock

from adapt_hf.options import PRESETS
from adapt_hf.recipes import distillation

from ..labelling.rounds import POOL
from ..runner import Job, Run, markdown, parser_for, run_missing, saved_runs
from ..texts.running import finished
from ..texts.suites import NO_FLAGS, SETS
from . import guessing, weighing
from .curve import draw
from .names import measure_names
from .pools import OTHERS, SHARES, measure_other, measure_texts
from .teachers import SERVERS, measure_teacher

PEERS = ["setfit-names", "bart"]
NAMES = ["names", "names-pool", *PEERS]
# Saved runs of `names-pool` at commit dd20f6e.
RELEASED = "names-pool-0.1.0"
TEACHERS = ["flan", *SERVERS]
WEIGHING = {
    "own": "Our own model",
    "answer": "Flan's answer",
    "flan": "Flan's answer and state",
    "flan_passes": "Draws in which it passes",
    "all_rows": "Weighed with our own, on all rows",
    "doubtful_rows": "The same, on the doubtful half",
    "server_passes": "Draws in which a server that is right on 90% passes",
    "server": "Weighed with our own",
    "random_passes": "Draws in which a random server passes",
}
GUESSING = {
    "names": "The names",
    "answer": "Flan's answer",
    "encoder": "Self-training on e5",
    "both": "Self-training on e5 and Flan",
    "names_uneven": "Uneven classes: the names",
    "both_uneven": "Uneven classes: self-training on both",
}
# The studies on frozen features, which have their own sets: the module, and the rows of its table.
STUDIES = {"weighing": (weighing, WEIGHING), "guessing": (guessing, GUESSING)}
SETTINGS = [*TEACHERS, "self", *SHARES, *NAMES, *STUDIES]


def measure(data: Path, features: Path, key: Run) -> Run:
    name, setting = key["set"], key["setting"]
    given = data, name, setting, key["seed"], key["preset"]
    if setting in STUDIES:
        return finished(STUDIES[setting][0].measure(data, name, features / setting))
    if setting in TEACHERS:
        return finished(measure_teacher(*given, key["pool_rows"]))
    if setting in NAMES:
        return finished(measure_names(*given))
    with mock.patch.object(distillation, "SECOND_OPINION", distillation.SELF_TAUGHT):
        return finished((measure_other if name in OTHERS else measure_texts)(*given))


def cells(runs: list[Run], scores: tuple[str, ...] = ("accuracy", "macro_f1")) -> list[str]:
    """Each score, after that of the same runs without the pool if there are any, and the ratio of their times."""

    def means(score: str) -> str:
        names = [name for name in (f"{score}_alone", score) if all(name in run for run in runs)]
        return " / ".join(f"{100 * fmean(run[name] for run in runs):.1f}" for name in names)

    alone = sum(run.get("seconds_alone", 0) for run in runs)
    return [*map(means, scores), *([f"{sum(run['seconds'] for run in runs) / alone:.1f}x"] if alone else [])]


def pool_table(runs: list[Run], setting: str, preset: str) -> str:
    """The mean is over the sets that have the most seeds."""
    by_set = defaultdict(list)
    for run in runs:
        if (run["setting"], run["preset"]) == (setting, preset):
            by_set[run["set"]].append(run)
    titles = {"accuracy": "Accuracy", "macro_f1": "Macro F1"} | (
        {"ece": "Calibration error"} if setting in TEACHERS else {}
    )
    seeds = max(map(len, by_set.values()))
    groups = [(name, own) for name, own in sorted(by_set.items()) if len(own) == seeds]
    rows = [[name, seeds, *cells(own, tuple(titles))] for name, own in groups]
    rows.append(["mean", seeds, *cells([run for _, own in groups for run in own], tuple(titles))])
    rows += [[name, len(own), *cells(own, tuple(titles))] for name, own in sorted(by_set.items()) if len(own) < seeds]
    return markdown([f"`{setting}`, `{preset}`", "Seeds", *titles.values(), "Time"], rows)


def study_table(runs: list[Run], study: str) -> str:
    runs = [run for run in runs if run["setting"] == study]
    figures = {title: [100 * run[key] for run in runs] for key, title in STUDIES[study][1].items()}
    rows = ([title, *(f"{one:.1f}" for one in [*own, fmean(own)])] for title, own in figures.items())
    return markdown(["Percent", *(run["set"] for run in runs), "Mean"], rows)


def settings_table(runs: list[Run], settings: list[str]) -> str:
    groups = defaultdict(list)
    for run in runs:
        if run["setting"] in settings:
            groups[run["preset"] or "", f"`{run['setting']}`", run["set"]].append(run)
    rows = ([*key, len(own), *cells(own)] for key, own in sorted(groups.items()))
    return markdown(["Preset", "Setting", "Set", "Seeds", "Accuracy", "Macro F1"], rows)


def tables(runs: list[Run]) -> list[str]:
    done = {(run["setting"], run["preset"]) for run in runs}
    pooled = [pool_table(runs, *key) for key in product([*TEACHERS, "self"], PRESETS) if key in done]
    studies = [study_table(runs, study) for study in STUDIES if (study, None) in done]
    return [*pooled, *studies, *(settings_table(runs, settings) for settings in (list(SHARES), [*NAMES, RELEASED]))]


def main() -> int:
    parser = parser_for("unlabelled", __doc__)
    parser.add_argument("--sets", nargs="+", choices=[*SETS, *OTHERS], default=[*NO_FLAGS, *OTHERS], metavar="SET")
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=["self"])
    parser.add_argument("--preset", choices=PRESETS, default="balanced")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--pool-rows", type=int, default=POOL, help="for the settings with Flan or a server")
    parser.add_argument("--features", type=Path, default=Path("features"), help="where the studies keep their features")
    parser.add_argument("--picture", type=Path, help="draw the learning curves into this file")
    args = parser.parse_args()
    keys = [
        {"set": name, "setting": setting, "preset": None if setting in PEERS else args.preset, "seed": seed}
        | ({"pool_rows": args.pool_rows} if setting in TEACHERS else {})
        for seed, name, setting in product(range(args.seeds), args.sets, args.settings)
        if setting not in STUDIES and (setting == "self" or name not in OTHERS)
    ]
    for study in (one for one in args.settings if one in STUDIES):
        keys += [{"set": name, "setting": study, "preset": None, "seed": 0} for name in STUDIES[study][0].SETS]
    jobs = [Job(key, partial(measure, args.data, args.features, key)) for key in keys if args.data]
    failed = run_missing(jobs, args.results, args.workers)
    print(*tables(saved_runs(args.results)), sep="\n\n")
    if args.picture:
        draw(saved_runs(args.results), args.picture)
    return min(failed, 1)


if __name__ == "__main__":
    sys.exit(main())
