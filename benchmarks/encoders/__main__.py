"""Which encoder to start from, by ridge fits on frozen features of training rows.

DATA has a folder for each set, as for the other benchmarks. CACHE is filled by benchmarks.encoders.features.
"""

import sys
from functools import partial
from pathlib import Path
from statistics import fmean

from ..runner import Job, Run, markdown, parser_for, run_missing, saved_runs
from .language import ENGLISH, OTHER, SIZES
from .probes import encoders_in, measure
from .sets import ENGLISH_PAIRS, OTHER_PAIRS, TEXTS, path_of

MPNET, LABSE = "mpnet.layer12", "labse.layer8"
TEXT_RULES = {
    "MPNet": MPNET,
    "MPNet, layer 8": "mpnet.layer8",
    "MiniLM": "minilm.layer12",
    "LaBSE": "labse.layer12",
    "LaBSE, layer 8": LABSE,
    "LaBSE, layer 6": "labse.layer6",
    "MPNet or LaBSE 8": f"{MPNET} or {LABSE}",
    "MPNet + LaBSE 8": f"{MPNET} + {LABSE}",
    "MiniLM + LaBSE 8": f"minilm.layer12 + {LABSE}",
}


def pair_rules(aligned: str, nli: str) -> dict[str, str]:
    matched, pooled = f"{aligned}.aligned", f"{nli}.pooler"
    return {
        "Aligned": matched,
        "Entailment": pooled,
        "Entailment, layer 8": f"{nli}.layer8",
        "Aligned or entailment": f"{matched} or {pooled}",
        "Aligned + entailment": f"{matched} + {pooled}",
    }


# By the heading of its table: the sets, the sizes of a draw, and the rules, of which the first is the default.
STUDIES: dict[str, tuple[list[str], tuple[int, ...], dict[str, str]]] = {
    "Texts": (TEXTS, (8, 16), TEXT_RULES),
    "English pairs": (ENGLISH_PAIRS, (16, 32), pair_rules("aligned-en", "nli")),
    "Multilingual pairs": (OTHER_PAIRS, (16,), pair_rules("aligned", "mnli")),
}


def scores_table(runs: list[Run], study: str, size: int) -> str:
    sets, _, rules = STUDIES[study]
    own = {run["set"]: run for run in runs if (run["study"], run.get("size")) == (study, size)}
    sets = [name for name in sets if name in own]
    rows = ((title, [own[name]["scores"][rule] for name in sets]) for title, rule in rules.items())
    cells = ([title, *(f"{score:.1f}" for score in [*scores, fmean(scores)])] for title, scores in rows)
    return markdown([f"{study}, {size} rows a class", *sets, "Mean"], cells) if sets else ""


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
    for study, (sets, sizes, titled) in STUDIES.items() if args.data else ():
        rules = list(titled.values())
        for name in sets:
            if all(path_of(args.cache, name, encoder).exists() for encoder in encoders_in(rules)):
                work = partial(measure, args.data, args.cache, name, rules)
                jobs += [Job({"study": study, "set": name, "size": size}, partial(work, size)) for size in sizes]
            else:
                print(f"{args.cache} lacks features of {name} for the study {study!r}.", file=sys.stderr)
    failed = jobs and run_missing(jobs, args.results, args.workers)
    runs = saved_runs(args.results)
    tables = [scores_table(runs, study, size) for study, (_, sizes, _) in STUDIES.items() for size in sizes]
    if any(run["study"] == "language" for run in runs):
        tables += [language_table(runs, "English, taken for another language", ENGLISH)]
        tables += [language_table(runs, "Not English, taken for English", OTHER)]
    print(*filter(None, tables), sep="\n\n")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
