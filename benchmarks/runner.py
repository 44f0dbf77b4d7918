"""The runner of every benchmark. A results file has a JSON line for each finished run, which is not made again."""

import argparse
import json
import math
import multiprocessing
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

from adapt_hf.cli import quieten_libraries

RESULTS = Path(__file__).parent / "results"

Run = dict[str, Any]


class Job(NamedTuple):
    """`key` tells the run from all others, and is saved with the figures that `work` returns."""

    key: Run
    work: Callable[[], Run]


def parser_for(name: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"python -m benchmarks.{name}", description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, nargs="?", help="the folder of the sets; without it, only print the tables")
    parser.add_argument("--results", type=Path, default=RESULTS / f"{name}.jsonl", help="to save into and go on from")
    parser.add_argument("--workers", type=int, default=1, help="runs at once, on one thread and one GPU each")
    return parser


def saved_runs(path: Path) -> list[Run]:
    return [json.loads(line) for line in path.read_text().splitlines() if line] if path.exists() else []


def is_saved(key: Run, runs: list[Run]) -> bool:
    return any(key.items() <= run.items() for run in runs)


def save_run(path: Path, run: Run) -> None:
    with path.open("a") as file:
        file.write(json.dumps(run) + "\n")


def run_missing(jobs: Iterable[Job], path: Path, workers: int = 1, seconds: float = math.inf) -> int:
    """Run the jobs that the file lacks, in order, and start none after `seconds`. Returns how many failed."""
    path.touch()  # so that a wrong path fails now, and not after the first run
    saved = saved_runs(path)
    missing = {json.dumps(job.key): job for job in jobs if not is_saved(job.key, saved)}.values()
    run = partial(fails, path=path, deadline=time.time() + seconds)
    if workers == 1:
        return sum(map(run, missing))
    os.environ.update(OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, take_gpu, (visible_gpus(), context.Value("i", 0))) as pool:
        return sum(pool.map(run, missing))


def visible_gpus() -> list[str]:
    import torch

    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",") if named else [str(index) for index in range(torch.cuda.device_count())]


def take_gpu(gpus: list[str], started: Any) -> None:
    """Each worker sees one GPU, in turn. `started` counts the workers."""
    with started.get_lock():
        if gpus:
            os.environ["CUDA_VISIBLE_DEVICES"] = gpus[started.value % len(gpus)]
        started.value += 1


def fails(job: Job, path: Path, deadline: float) -> bool:
    if time.time() >= deadline:
        print(f"No time left for {job.key}", file=sys.stderr)
        return False
    quieten_libraries()
    try:
        with redirect_stdout(sys.stderr):
            run = job.key | job.work()
        save_run(path, run)
    except Exception:  # one run's fault must not lose the others
        print(f"FAILED {job.key}\n{traceback.format_exc()}", file=sys.stderr)
        return True
    print("Saved", {name: value for name, value in run.items() if not isinstance(value, dict | list)}, file=sys.stderr)
    return False


def mean_and_spread(figures: list[float]) -> str:
    if not figures:
        return "not run"
    return f"{fmean(figures):.1f}" + (f" ± {stdev(figures):.1f}" if figures[1:] else "")


def markdown(headings: Iterable[str], rows: Iterable[list[Any]]) -> str:
    names = list(headings)
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [names, ["---"] * len(names), *rows])
