"""Adding classes to a trained model from their rows alone, beside training on all the classes at once."""

import random
import sys
import tempfile
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch

import adapt_hf
from adapt_hf.data.examples import Examples
from adapt_hf.runtime.entities import text_and_offsets
from adapt_hf.runtime.schemes import entities_of

from .runner import Job, Run, markdown, parser_for, run_missing, saved_runs
from .texts.speed import timed
from .texts.suites import SETS, Set

# `before` is the model of the old classes, which `added` and `unprotected` go on from.
SETTINGS = ("before", "added", "unprotected", "all")


@dataclass(frozen=True)
class Growth:
    """The seed draws `new` of the set's classes, from among `classes` of them or from those `named`."""

    rows: Set
    new: int
    classes: int | None = None
    named: tuple[str, ...] = ()

    def draw(self, data: Path, seed: int) -> tuple[Examples, Examples, set[str]]:
        """The training rows, the test rows and the new classes."""
        train, test = self.rows.draw(data, seed)
        names = sorted(self.named or train.labels)
        names = random.Random(seed).sample(names, len(names))[: self.classes]
        if self.classes:
            train, test = (part.select(having(part, set(names))) for part in (train, test))
        return train, test, set(names[: self.new])


GROWTHS = {
    "banking77": Growth(SETS["banking77-5"], 10),
    "hwu64": Growth(Set("hwu64", 5, test_rows=2000), 4, classes=20),
    "trec": Growth(SETS["trec-16"], 1),
    "xnli": Growth(Set("xnli/en", rows=200, train="validation", test_rows=300), 1),
    "go_emotions": Growth(
        Set("go_emotions", rows=200, label="labels", test_rows=500), 1, named=("anger", "joy", "sadness", "surprise")
    ),
    "conll2003": Growth(Set("conll2003", rows=200, label="tags", test_rows=500), 1),
}


def answers_in(row: dict[str, Any]) -> set[tuple[Any, ...]]:
    """What a row or a prediction says, as tuples that start with a class."""
    if "entities" in row:
        return {(entity["label"], entity["start"], entity["end"]) for entity in row["entities"]}
    if "tags" in row:
        spans = text_and_offsets(row)[1]
        return {(label, spans[first][0], spans[after - 1][1]) for first, after, label in entities_of(row["tags"])}
    labels = row.get("labels", row.get("label"))
    return {(label,) for label in (labels if isinstance(labels, list) else [labels])}


def having(rows: Examples, names: set[str]) -> list[int]:
    return [index for index, row in enumerate(rows.rows) if any(one[0] in names for one in answers_in(row))]


def only(rows: Iterable[dict[str, Any]], names: set[str]) -> list[dict[str, Any]]:
    """The rows as labelled by someone who knew no other classes."""

    def narrowed(row: dict[str, Any]) -> dict[str, Any]:
        if "tags" in row:
            return row | {"tags": [tag if tag[2:] in names else "O" for tag in row["tags"]]}
        several = isinstance(row["label"], list)
        return row | {"label": [name for name in row["label"] if name in names]} if several else row

    return list(map(narrowed, rows))


def scores(run: adapt_hf.Run, test: Examples, new: set[str]) -> Run:
    """For the old and the new classes: accuracy on their rows, or else micro F1. Means are over those rows."""
    predictions, figures = run.predict(test.rows), {}
    truth, given = (
        {(*one, index) for index, row in enumerate(rows) for one in answers_in(row)}
        for rows in (test.rows, predictions)
    )
    for group, is_new in (("old", False), ("new", True)):
        wanted, found = ({one for one in some if (one[0] in new) == is_new} for some in (truth, given))
        one_class = "label" in predictions[0]
        figures[group] = len(wanted & found) / (len(wanted) if one_class else (len(wanted) + len(found)) / 2)
        for name in ("score", "familiarity"):
            if name in predictions[0]:
                figures[f"{group}_{name}"] = fmean(predictions[one[-1]][name] for one in wanted)
    return {name: round(value, 4) for name, value in figures.items()}


def measure(data: Path, models: Path, growth: Growth, name: str, setting: str, seed: int) -> Run:
    """The old model has the rows without a new class. The new rows are the others, with only those classes marked."""
    train, test, new = growth.draw(data, seed)
    fit, before = partial(adapt_hf.fit, seed=seed, disable_tqdm=True), models / f"{name}-{seed}"
    first = partial(fit, preset="fast")
    if setting == "all":
        seconds, run = timed(partial(first, train.rows, calibrate=False))
    elif not (before / "config.json").exists():
        seconds, run = timed(partial(first, train.without(having(train, new)).rows, before, overwrite=True))
    elif setting == "before":
        seconds, run = None, adapt_hf.load(before)
    rows = only(train.select(having(train, new)).rows, new)
    if setting in ("added", "unprotected"):
        unprotected = patch("adapt_hf.recipes.planning.kept_labels", return_value=[])
        with unprotected if setting == "unprotected" else nullcontext():
            seconds, run = timed(partial(fit, rows, model=before, add_classes=True))
    return scores(run, test, new) | {"new_classes": sorted(new), "cpu_seconds": seconds and round(seconds)}


def table(runs: list[Run]) -> str:
    def cell(own: list[Run]) -> str:
        old, new = (f"{100 * fmean(run[group] for run in own):.1f}" for group in ("old", "new"))
        return old if own[0]["setting"] == "before" else f"{old} / {new}"

    lines = []
    for name in dict.fromkeys(run["set"] for run in runs):
        own = [[run for run in runs if (run["set"], run["setting"]) == (name, setting)] for setting in SETTINGS]
        lines.append([name, max(map(len, own)), *(cell(some) if some else "not run" for some in own)])
    return markdown(["Set", "Seeds", *(f"`{setting}`" for setting in SETTINGS)], lines)


def main() -> int:
    parser = parser_for("growing", __doc__)
    parser.add_argument("--sets", nargs="+", choices=GROWTHS, default=list(GROWTHS))
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=SETTINGS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--models", type=Path, help="a folder that keeps the models of the old classes")
    args, failed = parser.parse_args(), 0
    if args.data:
        with tempfile.TemporaryDirectory() as scratch:
            work = partial(measure, args.data, args.models or Path(scratch))
            keys = [(name, setting, seed) for seed in args.seeds for name in args.sets for setting in args.settings]
            jobs = [
                Job(dict(zip(("set", "setting", "seed"), key, strict=True)), partial(work, GROWTHS[key[0]], *key))
                for key in keys
            ]
            failed = run_missing(jobs, args.results)
    print(table(saved_runs(args.results)))
    return failed


if __name__ == "__main__":
    sys.exit(main())
