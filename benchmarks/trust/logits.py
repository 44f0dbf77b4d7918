"""Save the uncalibrated logits of real runs once, so that any method of calibration can be scored on the same ones.

DATA has a folder for each set, as for the other benchmarks. What CACHE already holds is not run again.
"""

import argparse
import random
import time
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import adapt_hf
from adapt_hf.cli import quieten_libraries
from adapt_hf.data.examples import Examples
from adapt_hf.data.sampling import sample_rows, sample_shots
from adapt_hf.data.splits import read_splits
from adapt_hf.data.table import DataOptions
from adapt_hf.runs.calibrating import calibration

from ..texts.suites import MULTILINGUAL, USUAL, Set

# A random sample of 200 rows or more is scored on twice as many, for the sake of its rare classes.
SCORING_ROWS = 300
FOREIGN = ("tweets", "sib200", "lhsab", "korean_hate")
# A name is `set-size`. A size under 50 is the rows a class, and any other that of a random sample.
# Each run is a name, a preset and a seed.
RUNS = [
    (name, preset, seed)
    for preset, seed, names in [
        ("fast", 0, "emotion-8 cola-16 intents-8 tweets/es-16 sib200/sw-8 subj-16 trec-16 sst2-8"),
        ("fast", 0, "lhsab-60 emotion-100 mrpc-100 trec_fine-100 offensive-100 trec-200 go_emotions-100 requests-100"),
        ("fast", 1, "intents-4 cola-60"),
        ("balanced", 0, "emotion-8 lhsab-200 korean_hate-200"),
        ("balanced", 1, "subj-8 intents-4"),
    ]
    for name in names.split()
]


def with_labels(rows: Examples, kept: list[str]) -> Examples:
    return replace(rows.select(i for i, label in enumerate(rows.column("label")) if label in kept), labels=sorted(kept))


def pool_of(data: Path, name: str) -> Examples:
    """A set's training rows. `emotion`, `intents` and `requests` are made from those of another."""
    if name == "emotion":  # the comments that have one emotion
        rows = pool_of(data, "go_emotions")
        own = [row | {"label": row["label"][0]} for row in rows.rows if len(row["label"]) == 1]
        return read_splits(own, DataOptions()).train
    if name == "intents":  # five intents that are easy to confuse
        rows = pool_of(data, "banking_oos")
        return with_labels(rows, [label for label in sorted(rows.labels) if "transfer" in label][:5])
    if name == "requests":  # one to three messages in a row, labelled with all their intents
        rows, rng = pool_of(data, "banking77"), random.Random(0)
        rows = with_labels(rows, rng.sample(sorted(rows.labels), 8))
        shares = [0.7 ** rows.labels.index(label) for label in rows.column("label")]
        order = sorted(range(len(rows)), key=lambda index: rng.expovariate(shares[index]))[:700]
        rng.shuffle(order)
        own = []
        while order:
            some = [rows.rows[order.pop()] for _ in range(min(len(order), rng.choice([1, 1, 1, 2, 2, 3])))]
            own.append({"text": " ".join(row["text"] for row in some), "label": sorted({r["label"] for r in some})})
        return read_splits(own, DataOptions()).train
    special = {
        "go_emotions": Set("go_emotions", label="labels"),
        "trec_fine": Set("trec", label="label_fine"),
        **{one: Set(one, test="validation") for one in ("cola", "mrpc")},
    }
    return special.get(name, Set(name)).read(data).train


def drawn(data: Path, name: str, seed: int) -> tuple[Examples, Examples]:
    """Rows to train on, and other training rows to score, whose classes have the same shares."""
    folder, size = name.rsplit("-", 1)
    pool = pool_of(data, folder)

    def sample(rows: Examples, shots: int, count: int) -> Examples:
        if int(size) >= 50:
            return sample_rows(rows, count, seed)
        return sample_shots(rows, shots, seed, [[label] for label in rows.column("label")])

    train = sample(pool, int(size), int(size))
    seen = set(train.texts)
    rest = pool.without(index for index, text in enumerate(pool.texts) if text in seen)
    return train, sample(rest, SCORING_ROWS // len(pool.labels), SCORING_ROWS * (1 + (int(size) >= 200)))


def record(data: Path, name: str, preset: str, seed: int) -> dict[str, Any]:
    """Logits, distances and targets: `own` and `scoring` of the real run, `seen` and `unseen` of the held-out one.

    A target is a row of zeros and ones. A scoring row whose class the model lacks has only zeros. Of a run's own
    training rows, all targets are kept, and the logits and distances of a sample.
    """
    train, scoring = drawn(data, name, seed)
    saved, held_out_run = {}, calibration.held_out_run

    def recording(plan: Any, rows: Examples, run: Any, hooks: Any) -> Any:
        held = held_out_run(plan, rows, run, hooks)
        parts = {"own": (run, rows), "scoring": (run, scoring), "seen": (held.run, held.seen)}
        for part, (model, some) in (parts | {"unseen": (held.run, held.unseen)}).items():
            labels = [plan.task.reader.classes_of(row) for row in some.rows]
            saved[f"{part}_targets"] = np.array([[one in own for one in plan.outputs] for own in labels])
            blank = replace(some, rows=[row | {"label": rows.rows[0]["label"]} for row in some.rows])
            if part in ("own", "seen"):
                blank = sample_rows(blank, 64, 0)
            saved[f"{part}_logits"], saved[f"{part}_distances"] = calibration.logits_and_distances(model, blank)
        saved.update(head=run.model.config.head_type, contrast=plan.training.get("contrast", 0))
        saved.update(encoder=plan.base.name, problem=plan.task.problem_type, outputs=plan.outputs)
        return held

    # One encoder for each language and preset, so that no run has to choose between two.
    encoder = {"fast": MULTILINGUAL, "balanced": USUAL[MULTILINGUAL]}[preset] if name.startswith(FOREIGN) else None
    with patch.object(calibration, "held_out_run", recording):
        adapt_hf.fit(train.rows, model=encoder, preset=preset, seed=seed, disable_tqdm=True)
    return saved


def path_of(cache: Path, name: str, preset: str, seed: int) -> Path:
    return cache / f"{name.replace('/', '_')}.{preset}.{seed}.npz"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.trust.logits", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    quieten_libraries()
    for run in RUNS:
        if not (path := path_of(args.cache, *run)).exists():
            start = time.process_time()
            np.savez(path, **record(args.data, *run))
            print(f"{path.stem}: {time.process_time() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
