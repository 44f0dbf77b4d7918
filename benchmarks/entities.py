"""Entity F1 from 200 training sentences: `auto` against plain fine-tuning of the same encoder.

DATA has a folder for each dataset, with train and test splits.
"""

import random
import sys
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

import torch

import adapt_hf
from adapt_hf.data.sources import load_splits
from adapt_hf.data.table import DataOptions, Table
from adapt_hf.options import PRESETS
from adapt_hf.recipes.encoders import ENCODERS
from adapt_hf.runtime.entities import Decoder
from adapt_hf.runtime.schemes import entities_of, tags_of
from adapt_hf.scoring.scorecard import tag_scores
from adapt_hf.tasks.base import names_of
from adapt_hf.tasks.tagging import word_logits

from .runner import Job, Run, markdown, mean_and_spread, parser_for, run_missing, saved_runs

# Whether each is in another language than English.
DATASETS = {"conll2003": False, "wnut17": False, "germeval2014": True}
TRAINING_ROWS, TEST_ROWS = 200, 1000
SETTINGS: dict[str, dict[str, Any]] = {
    "auto": {"method": "auto"},
    "finetune": {"method": "finetune"},
    "finetune-long": {"method": "finetune", "max_steps": 600, "head_learning_rate": 3e-3},
    "finetune-gentle": {"method": "finetune", "max_steps": 600, "learning_rate": 5e-5},
}


def drawn(table: Table, indices: range, count: int, seed: int) -> Table:
    chosen = random.Random(seed).sample(indices, count)
    return replace(table, rows=[table.rows[i] for i in chosen], places=[table.places[i] for i in chosen])


def samples(folder: Path, seed: int) -> tuple[Table, Table]:
    """Training rows come from the even positions of the file: the odd ones served to choose the recipes."""
    splits = load_splits(str(folder), DataOptions())
    train, test = splits["train"], splits["test"]
    return drawn(train, range(0, len(train.rows), 2), TRAINING_ROWS, seed), drawn(
        test, range(len(test.rows)), TEST_ROWS, 0
    )


def scores(run: adapt_hf.Run, test: Table) -> dict[str, float]:
    """What `evaluate` reports, and from the same pass the F1 of each word's likeliest tag, without decoding."""
    examples, names = run.read(test, DataOptions(), labelled=True), names_of(run.model.config)
    logits, decode = list(word_logits(run.model, run.processor, examples.column("tokens"))), Decoder(names)
    decoded = [decode(row)[0] for row in logits]
    likeliest = [tags_of(entities_of([names[tag] for tag in row.argmax(-1)]), len(row)) for row in logits]
    ours, plain = (tag_scores(examples.column("tags"), tags) for tags in (decoded, likeliest))
    return {name: ours[name] for name in ("f1", "precision", "recall")} | {"argmax_f1": plain["f1"]}


def measure(data: Path, dataset: str, setting: str, seed: int, model: str, preset: str) -> dict[str, Any]:
    train, test = samples(data / dataset, seed)
    start = time.process_time()
    run = adapt_hf.fit(train.rows, model=model, preset=preset, seed=seed, disable_tqdm=True, **SETTINGS[setting])
    seconds = round(time.process_time() - start)
    assert run.trainer is not None
    args = run.trainer.args
    return {
        **scores(run, test),
        "cpu_seconds": seconds,
        **{name: getattr(args, name) for name in ("max_steps", "learning_rate", "head_learning_rate", "bf16")},
        "device": torch.cuda.get_device_name() if args.device.type == "cuda" else args.device.type,
    }


def table(runs: list[Run]) -> str:
    """A preset's own encoders differ by language, and share a line."""
    groups = defaultdict(lambda: defaultdict(list))
    for run in runs:
        usual = run["model"] in ENCODERS["tagging"][run["preset"]]
        line = f"`{run['preset']}`" + ("" if usual else f", on {run['model']}"), f"`{run['setting']}`"
        groups[line][run["dataset"]].append(run)

    def cell(own: list[Run]) -> str:
        times = [run["cpu_seconds"] for run in own if "cpu_seconds" in run]
        return mean_and_spread([100 * run["f1"] for run in own]) + (f" in {mean(times):.0f} s" if times else "")

    rows = ([*line, *(cell(own[name]) for name in DATASETS)] for line, own in sorted(groups.items()))
    return markdown(["Preset", "Method", *DATASETS], rows)


def main() -> int:
    parser = parser_for("entities", __doc__)
    parser.add_argument("--datasets", nargs="+", choices=DATASETS, default=list(DATASETS))
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--model", help="one encoder for all datasets")
    parser.add_argument("--preset", choices=PRESETS, default="balanced")
    args = parser.parse_args()
    usual = ENCODERS["tagging"][args.preset]
    keys = [
        {"dataset": dataset, "setting": setting, "seed": seed, "model": args.model or usual[DATASETS[dataset]]}
        | {"preset": args.preset}
        for seed, dataset, setting in product(range(args.seeds), args.datasets, args.settings)
    ]
    jobs = [Job(key, partial(measure, args.data, **key)) for key in keys]
    failed = args.data and run_missing(jobs, args.results, args.workers)
    print(table(saved_runs(args.results)))
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
