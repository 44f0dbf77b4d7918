"""Rerun the experiments of ADAPT and CIAug, and write their results into benchmarks/papers/README.md."""

import argparse
import os
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run(args: argparse.Namespace) -> int:
    deadline = args.seconds and time.monotonic() + args.seconds
    # Before the imports: a process that has started CUDA, or a pool of threads, cannot be forked safely.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    if args.workers > 1:
        os.environ.update(OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    from adapt_hf.cli import quieten_libraries
    from adapt_hf.errors import AdaptError

    from .jobs import all_jobs, only
    from .running import Setup, run_missing

    quieten_libraries()
    try:
        chosen = only(all_jobs(args.scale, args.seeds), args.sets, args.tables)
        failures = run_missing(
            Setup(args.data, args.model, args.max_steps), chosen, args.results, args.workers, deadline
        )
    except AdaptError as error:
        print(error, file=sys.stderr)
        return 2
    return int(failures > 0)


def table(args: argparse.Namespace) -> int:
    from .page import MARKER, results_text
    from .running import load

    files = args.results or sorted((ROOT / "benchmarks/results").glob("papers-*.json"))
    runs = {arm: seeds for file in files for arm, seeds in load(file)["runs"].items()}
    opening = args.page.read_text(encoding="utf-8").partition(MARKER)[0] if args.page.exists() else ""
    args.page.write_text(f"{opening}{MARKER}\n\n{results_text(runs)}", encoding="utf-8")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
    commands = parser.add_subparsers(required=True)
    runner = commands.add_parser("run", help="add the runs that the results file lacks")
    runner.set_defaults(command=run)
    runner.add_argument("data", type=Path, help="the folder that holds the data sets")
    runner.add_argument("--results", type=Path, required=True, help="the file to save into and to go on from")
    runner.add_argument("--scale", choices=["reduced", "paper"], default="reduced")
    runner.add_argument("--sets", nargs="+", help="only these sets")
    runner.add_argument("--tables", nargs="+", help="only the runs that these tables need")
    runner.add_argument("--seeds", type=int, help="default: 3 at the reduced scale, 10 at the papers'")
    runner.add_argument("--model", help="an encoder in place of each set's own")
    runner.add_argument("--max-steps", type=int, help="in place of each set's own length, to try the presets out")
    runner.add_argument("--workers", type=int, default=1, help="runs at once")
    runner.add_argument("--seconds", type=float, help="stop after this long, keeping the finished runs")
    writer = commands.add_parser("table", help="write the results, with intervals and verdicts")
    writer.set_defaults(command=table)
    writer.add_argument("results", type=Path, nargs="*", help="default: benchmarks/results/papers-*.json")
    writer.add_argument("--page", type=Path, default=ROOT / "benchmarks/papers/README.md")
    args = parser.parse_args()
    return args.command(args)


if __name__ == "__main__":
    sys.exit(main())
