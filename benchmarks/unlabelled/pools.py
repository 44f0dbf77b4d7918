"""Runs with a pool, whose labels are never shown to them."""

from pathlib import Path
from typing import Any

import adapt_hf
from adapt_hf.data.sampling import sample_rows
from adapt_hf.data.splits import read_splits
from adapt_hf.data.table import DataOptions

from ..labelling.rounds import POOL, chosen_rows, pool_for, usual_total
from ..runner import Run
from ..texts.running import fitted
from ..texts.speed import timed
from ..texts.suites import SETS

# Of the set's usual number of labels, what four rounds of `suggest` may ask for.
SHARES = {"chosen": 1, "half": 1 / 2, "quarter": 1 / 4}
# The other tasks: their data, and how many rows are labelled and scored.
OTHERS = {"conll2003": ("conll2003", 50, 500), "wnut17": ("wnut17", 200, 500)}


def given(examples: Any, *without: str) -> list[dict[str, Any]]:
    return [{field: value for field, value in row.items() if field not in without} for row in examples.rows]


def both(run: Any) -> Run:
    """The figures of a run with the pool, and of the same run without it."""
    return {f"{name}_alone": value for name, value in run(False).items()} | run(True)


def measure_texts(data: Path, name: str, setting: str, seed: int, preset: str) -> Run:
    (train, test), pool = SETS[name].draw(data, seed), given(pool_for(data, name, seed), "label")
    if setting == "self":
        return both(lambda pooled: fitted(train, test, seed, preset=preset, unlabelled=pool if pooled else None))
    train = chosen_rows(data, name, seed, round(SHARES[setting] * usual_total(data, name)))
    return {"labels": len(train)} | fitted(train, test, seed, preset=preset, unlabelled=pool)


def measure_other(data: Path, name: str, setting: str, seed: int, preset: str) -> Run:
    path, labelled, scored = OTHERS[name]
    whole, test = (read_splits(f"{data / path}@{split}", DataOptions()).train for split in ("train", "test"))

    train, pool = given(sample_rows(whole, labelled, seed)), given(sample_rows(whole, POOL, seed), "label", "tags")

    def run(pooled: bool) -> Run:
        options = {"unlabelled": pool if pooled else None, "preset": preset, "seed": seed, "disable_tqdm": True}
        seconds, done = timed(lambda: adapt_hf.fit(train, **options))
        found = done.score([sample_rows(test, scored, 0)])
        return {"accuracy": found[done.task.headline.name], "seconds": seconds}

    return both(run)
