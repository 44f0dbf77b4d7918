"""Entity F1 from few training sentences: `auto` against plain fine-tuning and against the earlier default.

DATA has a folder for each dataset, with train and test splits.
"""

import random
import sys
import time
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import torch

import adapt_hf
from adapt_hf.options import PRESETS

from .runner import Job, Run, markdown, mean_and_spread, parser_for, run_missing, saved_runs
from .splits import read_split


class Sample(NamedTuple):
    """With a `stride` of 2, training rows come from the file's even positions: the odd ones served for tuning."""

    folder: str
    training_rows: int = 200
    test_rows: int = 1000
    stride: int = 2


DATASETS = {
    **{name: Sample(name) for name in ("conll2003", "germeval2014", "wnut17")},
    "wnut17-40": Sample("wnut17", 40, 300),
    **{name: Sample(name, 100, 300, 1) for name in ("crossner/ai", "crossner/music")},
}
SETTINGS: dict[str, dict[str, Any]] = {
    "auto": {},
    # With that commit's adapt_hf on the path. Its calibration changes no tag.
    "dd20f6e": {"calibrate": False},
    "finetune": {"method": "finetune"},
    # Without --model, so on the default's shortened encoder.
    "finetune-cut": {"method": "finetune"},
    "finetune-long": {"method": "finetune", "max_steps": 600, "head_learning_rate": 3e-3},
    "finetune-gentle": {"method": "finetune", "max_steps": 600, "learning_rate": 5e-5},
}


def samples(data: Path, dataset: str, seed: int) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    one = DATASETS[dataset]
    train, test = (read_split(data / one.folder, split) for split in ("train", "test"))
    return random.Random(seed).sample(train[:: one.stride], one.training_rows), random.Random(0).sample(
        test, one.test_rows
    )


def measure(data: Path, dataset: str, setting: str, seed: int, model: str | None, preset: str) -> Run:
    train, test = samples(data, dataset, seed)
    start = time.process_time()
    run = adapt_hf.fit(train, model=model, preset=preset, seed=seed, disable_tqdm=True, **SETTINGS[setting])
    seconds = round(time.process_time() - start)
    # A few of CoNLL's test sentences are in its training file too. The earlier commit does not look for them.
    found = run.evaluate(test, **({} if setting == "dd20f6e" else {"allow_seen": True}))
    assert run.trainer is not None
    args = run.trainer.args
    return {
        **{name: found[name] for name in ("f1", "precision", "recall", "ece")},
        "f1_by_type": {name: round(own["f1"], 3) for name, own in found["per_class"].items()},
        "encoder": run.record.base_model,
        "cpu_seconds": seconds,
        **{name: getattr(args, name) for name in ("max_steps", "learning_rate", "head_learning_rate", "bf16")},
        "device": torch.cuda.get_device_name() if args.device.type == "cuda" else args.device.type,
    }


def table(runs: list[Run]) -> str:
    groups = defaultdict(lambda: defaultdict(list))
    for run in runs:
        groups[run["preset"], run["setting"]][run["dataset"]].append(run)

    def cell(own: list[Run]) -> str:
        times = [run["cpu_seconds"] for run in own if "cpu_seconds" in run]
        return mean_and_spread([100 * run["f1"] for run in own]) + (f" in {mean(times):.0f} s" if times else "")

    lines = sorted(groups.items())
    rows = ([*(f"`{part}`" for part in line), *(cell(own[name]) for name in DATASETS)] for line, own in lines)
    return markdown(["Preset", "Setting", *DATASETS], rows)


def details(runs: list[Run]) -> str:
    def line(run: Run) -> list[Any]:
        figures, types = (f"{100 * run[name]:.1f}" for name in ("precision", "recall", "ece")), run["f1_by_type"]
        return [
            f"`{run['preset']}`, `{run['setting']}`",
            run["dataset"],
            *figures,
            f"{[*types.values()].count(0)} of {len(types)}",
        ]

    lines = sorted(line(run) for run in runs if run["setting"].startswith("auto"))
    return markdown(["Run", "Set", "Precision", "Recall", "Calibration error", "Types that score 0"], lines)


def main() -> int:
    parser = parser_for("entities", __doc__)
    parser.add_argument("--datasets", nargs="+", choices=DATASETS, default=list(DATASETS))
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=["auto"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--model", help="an encoder in place of the preset's")
    parser.add_argument("--preset", choices=PRESETS, default="balanced")
    args = parser.parse_args()
    keys = [
        {"dataset": dataset, "setting": setting, "seed": seed, "model": args.model, "preset": args.preset}
        for seed, dataset, setting in product(range(args.seeds), args.datasets, args.settings)
    ]
    jobs = [Job(key, partial(measure, args.data, **key)) for key in keys]
    failed = args.data and run_missing(jobs, args.results, args.workers)
    runs = saved_runs(args.results)
    print(table(runs), details(runs), sep="\n\n")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
