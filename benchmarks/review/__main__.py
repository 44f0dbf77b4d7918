"""`review`'s interval and time, and how many planted wrong labels it finds beside cleanlab. All with --preset fast.

python -m benchmarks.review DATA --suites interval --sets trec-16 --seeds 0
"""

import random
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import adapt_hf
from adapt_hf.data.examples import Examples
from adapt_hf.data.splits import read_splits
from adapt_hf.recipes.request import Request
from adapt_hf.reviewing.frozen import frozen_features
from adapt_hf.runs.preflight import checked_plan

from ..runner import Job, Run, markdown, parser_for, run_missing, saved_runs
from ..texts.speed import timed
from ..texts.suites import NO_FLAGS, SETS, Set

OPTIONS: dict[str, Any] = {"preset": "fast", "disable_tqdm": True}
ROWS, WRONG, LOOKED_AT, TEST_ROWS = 300, 30, 60, 500
PLANTED = ["trec", "sst2", "subj", "offensive", "banking77", "hwu64"]


def interval(data: Path, name: str, seed: int, folder: Path) -> Run:
    train, test = replace(SETS[name], test_rows=TEST_ROWS).draw(data, seed)
    fit_seconds, run = timed(partial(adapt_hf.fit, train.rows, folder / "model", seed=seed, **OPTIONS))
    seconds, found = timed(partial(adapt_hf.review, train.rows, folder / "review", seed=seed, **OPTIONS))
    score = found["headline"]
    low, high = found["scores"][f"{score}_interval"]
    figures = {"estimate": found["scores"][score], "low": low, "high": high, "test": run.evaluate(test.rows)[score]}
    return {key: round(value, 4) for key, value in (figures | {"seconds": seconds, "fit_seconds": fit_seconds}).items()}


def with_wrong_labels(data: Path, name: str, seed: int) -> tuple[list[dict[str, Any]], set[int]]:
    """Random rows, a tenth of which get another of their classes at random."""
    rows, rng = Set(name, rows=ROWS).draw(data, seed)[0].rows, random.Random(seed)
    classes, wrong = sorted({row["label"] for row in rows}), rng.sample(range(ROWS), WRONG)
    changed = {index: rng.choice([one for one in classes if one != rows[index]["label"]]) for index in wrong}
    return [row | {"label": changed.get(index, row["label"])} for index, row in enumerate(rows)], set(wrong)


def cleanlab_orders(features: np.ndarray, rows: Examples, seed: int) -> dict[str, np.ndarray]:
    """As in its tutorial for texts, and with its other score and a weaker penalty."""
    from cleanlab.rank import get_label_quality_scores

    labels, orders = np.unique(rows.column("label"), return_inverse=True)[1], {}
    features = features / np.linalg.norm(features, axis=1, keepdims=True)
    for c in (1, 10):
        folds = StratifiedKFold(5, shuffle=True, random_state=seed)
        model = LogisticRegression(C=c, max_iter=400)
        chances = cross_val_predict(model, features, labels, cv=folds, method="predict_proba")
        for method in ("self_confidence", "normalized_margin"):
            orders[f"{method}, C={c}"] = np.argsort(get_label_quality_scores(labels, chances, method=method))
    return orders


def planted(data: Path, name: str, seed: int, folder: Path) -> Run:
    rows, wrong = with_wrong_labels(data, name, seed)
    request = Request.of(OPTIONS | {"name_rows": False})
    splits = read_splits(rows, request.data)
    theirs = cleanlab_orders(frozen_features(checked_plan(splits, request), splits.train), splits.train, seed)
    suspects = adapt_hf.review(rows, folder / "review", seed=seed, **OPTIONS)["suspects"]

    def found(order: Any) -> int:
        return len(wrong.intersection(order[:LOOKED_AT]))

    ours = [splits.train.places.index(one["place"]) for one in suspects]
    return {"found": found(ours), "cleanlab": {setting: found(order) for setting, order in theirs.items()}}


SUITES = {"interval": (interval, NO_FLAGS), "planted": (planted, PLANTED)}


def measure(data: Path, key: Run) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        return SUITES[key["suite"]][0](data, key["set"], key["seed"], Path(folder))


def interval_table(runs: list[Run]) -> str:
    def row(run: Run) -> list[Any]:
        estimate = "{:.1f} ({:.1f} to {:.1f})".format(*(100 * run[key] for key in ("estimate", "low", "high")))
        held, times = run["low"] <= run["test"] <= run["high"], run["seconds"] / run["fit_seconds"]
        return [run["set"], run["seed"], estimate, f"{100 * run['test']:.1f}", "yes" if held else "no", f"{times:.1f}"]

    return markdown(["Set", "Seed", "`review`", "Test", "Held", "Time, in trainings"], map(row, runs))


def planted_table(runs: list[Run]) -> str:
    by_set, settings = defaultdict(list), list(runs[0]["cleanlab"])
    for run in runs:
        by_set[run["set"]].append([run["found"], *map(run["cleanlab"].get, settings)])
    shares = {name: 100 * np.mean(own, 0) / WRONG for name, own in by_set.items()}
    rows = [[name, len(by_set[name]), *(f"{share:.0f}" for share in own)] for name, own in shares.items()]
    means = (f"{fmean(column):.1f}" for column in zip(*shares.values(), strict=True))
    return markdown(["Set", "Seeds", "`review`", *settings], [*rows, ["Mean", "", *means]])


def main() -> int:
    parser = parser_for("review", __doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--sets", nargs="+", help="default: each suite's own")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    args = parser.parse_args()
    keys = [
        {"suite": suite, "set": name, "seed": seed}
        for seed in args.seeds
        for suite in args.suites
        for name in args.sets or SUITES[suite][1]
    ]
    jobs = [Job(key, partial(measure, args.data, key)) for key in keys]
    failed = run_missing(jobs, args.results, args.workers) if args.data else 0
    for suite, table in (("interval", interval_table), ("planted", planted_table)):
        if runs := [run for run in saved_runs(args.results) if run["suite"] == suite]:
            print(table(sorted(runs, key=lambda run: (run["set"], run["seed"]))), end="\n\n")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
