"""Sentence pairs with no flags, and the study on frozen features behind that default.

DATA has a folder for each set, as for the other benchmarks.
"""

import sys
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import adapt_hf

from ..runner import Job, Run, markdown, parser_for, run_missing, saved_runs
from ..texts.running import finished, scores
from ..texts.speed import timed
from ..texts.suites import Set
from . import frozen

SETS = {
    "rte-64": Set("rte", 32, test="validation", test_rows=300),
    "mrpc-200": Set("mrpc", rows=200, test="validation", test_rows=300),
    "xnli-hi-48": Set("xnli/hi", 16, train="validation", test_rows=300),
}
# By set, the rows a class of each draw.
FROZEN = {
    "rte": (8, 32),
    "mrpc": (8, 32),
    "banking77:same": (8, 32),
    "banking77:topic": (8,),
    "banking77:reply": (8, 32),
}


def measure(data: Path, name: str, seed: int) -> Run:
    train, test = SETS[name].draw(data, seed)
    seconds, run = timed(partial(adapt_hf.fit, train.rows, seed=seed, disable_tqdm=True))
    figures = scores([one["scores"] for one in run.predict(test.rows)], test)
    encoder = {"encoder": run.record.base_model, "layers": run.model.config.encoder_config.num_hidden_layers}
    return finished(figures | encoder | {"seconds": seconds})


def runs_table(runs: list[Run]) -> str:
    def line(run: Run) -> list[Any]:
        encoder = f"{run['encoder'].partition('/')[2]}, {run['layers']} layers"
        figures = (f"{100 * run[name]:.1f}" for name in ("accuracy", "macro_f1", "ece"))
        return [run["set"], run["seed"], encoder, *figures, round(run["seconds"])]

    headings = ["Set", "Seed", "Chosen encoder", "Accuracy", "Macro F1", "Calibration error", "Seconds"]
    return markdown(headings, sorted(line(run) for run in runs if "seed" in run))


def frozen_table(runs: list[Run]) -> str:
    lines = (
        [f"`{run['preset']}`", run["set"], run["shots"], *run["scores"].values()] for run in runs if "shots" in run
    )
    return markdown(["Preset", "Set", "Rows a class", *frozen.WAYS], lines)


def main() -> int:
    parser = parser_for("pairs", __doc__)
    parser.add_argument("--sets", nargs="*", choices=SETS, default=list(SETS))
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--cache", type=Path, help="a folder for frozen features; with it, their study is run too")
    args = parser.parse_args()
    jobs = [
        Job({"set": name, "seed": seed}, partial(measure, args.data, name, seed))
        for seed, name in product(range(args.seeds), args.sets)
    ]
    for preset, name in product(frozen.PRESETS, FROZEN) if args.cache else ():
        work = partial(frozen.measure, args.data, args.cache, name, preset)
        jobs += [Job({"set": name, "preset": preset, "shots": shots}, partial(work, shots)) for shots in FROZEN[name]]
    failed = args.data and run_missing(jobs, args.results, args.workers)
    runs = saved_runs(args.results)
    print(runs_table(runs), frozen_table(runs), sep="\n\n")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
