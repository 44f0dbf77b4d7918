"""Accuracy and training time on sound clips, without calibration.

DATA is a folder that holds urdu_ser/ and fsdd/, each with a clips.csv of file, label, speaker and split.
"""

import platform
import sys
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

import adapt_hf
from adapt_hf.recipes.encoders import ENCODERS

from .frozen import FROZEN
from .runner import Job, Run, markdown, mean_and_spread, parser_for, run_missing, saved_runs

SEEDS = (0, 1, 2)
# Data, what it is scored on, method, seed and options. A probe's fit does not depend on the seed.
RUNS = [
    *((name, "test", "auto", seed, {}) for seed in SEEDS for name in ("urdu_ser", "fsdd")),
    *((name, "test", "probe", 0, {}) for name in ("urdu_ser", "fsdd")),
    *(("urdu_ser", "held-out speakers", "auto", seed, {"holdout": 0.2, "group_column": "speaker"}) for seed in SEEDS),
    ("urdu_ser", "test", "finetune", 0, {"num_train_epochs": 1}),
]


def measure(clips: Path, model: str, method: str, seed: int, options: dict[str, Any]) -> dict[str, Any]:
    """The time is all of `fit`, from reading the clips on. A run that reuses another's features has none."""
    with FROZEN.sharing(model):
        start = time.process_time()
        run = adapt_hf.fit(clips, model=model, method=method, seed=seed, calibrate=False, **options)
        seconds = None if FROZEN.reused else round(time.process_time() - start, 1)
        scores = run.metrics or run.evaluate(clips)
    return {
        **{name: round(scores[name], 4) for name in ("rows", "accuracy", "macro_f1", "ece")},
        "steps": run.trainer.state.global_step,
        "epochs": round(run.trainer.state.epoch, 1),
        "cpu_seconds": seconds,
        "threads": torch.get_num_threads(),
        "machine": f"{platform.machine()}, torch {torch.__version__}, transformers {transformers.__version__}",
    }


def table(runs: list[Run]) -> str:
    groups = defaultdict(list)
    for run in runs:
        groups[run["data"], run["scored_on"], run["model"].rpartition("/")[2], f"`{run['method']}`"].append(run)

    def cells(own: list[Run]) -> list[Any]:
        scores = (mean_and_spread([100 * run[name] for run in own]) for name in ("accuracy", "ece"))
        return [len(own), *scores, next((round(run["cpu_seconds"]) for run in own if run["cpu_seconds"]), "")]

    headings = ["Set", "Scored on", "Encoder", "Method", "Seeds", "Accuracy", "Calibration error", "Seconds"]
    return markdown(headings, ([*key, *cells(own)] for key, own in sorted(groups.items())))


def main() -> int:
    parser = parser_for("speech", __doc__)
    parser.add_argument("--model", default=ENCODERS["speech"]["balanced"][0])
    parser.add_argument("--methods", nargs="+", default=[method for _, _, method, *_ in RUNS])
    args, jobs = parser.parse_args(), []
    for name, scored_on, method, seed, options in (run for run in RUNS if args.data and run[2] in args.methods):
        key = {"model": args.model, "data": name, "scored_on": scored_on, "method": method, "seed": seed}
        jobs.append(Job(key, partial(measure, args.data / name / "clips.csv", args.model, method, seed, options)))
    failed = args.data and run_missing(jobs, args.results, args.workers)
    print(table(saved_runs(args.results)))
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
