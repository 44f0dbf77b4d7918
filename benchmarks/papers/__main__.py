"""Rerun the experiments of ADAPT and CIAug, and print their results with intervals and verdicts."""

import math
import sys
from pathlib import Path

from adapt_hf.errors import AdaptError

from ..runner import parser_for, run_missing
from .figures import draw
from .jobs import all_jobs, only
from .page import MARKER, results_text
from .running import Setup


def main(argv: list[str] | None = None) -> int:
    parser = parser_for("papers", __doc__)
    parser.add_argument("--scale", choices=["reduced", "paper"], default="reduced")
    parser.add_argument("--sets", nargs="+", help="only these sets")
    parser.add_argument("--tables", nargs="+", help="only the runs that these tables need")
    parser.add_argument("--seeds", type=int, help="default: 5")
    parser.add_argument("--model", help="an encoder in place of each set's own")
    parser.add_argument("--max-steps", type=int, help="in place of each set's own length, to try the presets out")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no run after this long")
    parser.add_argument("--page", type=Path, help="write the results into this page, and figures.png beside it")
    args = parser.parse_args(argv)
    try:
        chosen = only(all_jobs(args.scale, args.seeds), args.sets, args.tables)
    except AdaptError as error:
        parser.error(str(error))
    setup = Setup(args.data, args.model, args.max_steps)
    failed = args.data and run_missing(setup.jobs(chosen, args.workers), args.results, args.workers, args.seconds)
    text = results_text(runs := setup.saved(args.results))
    if args.page:
        draw(runs, args.page.with_name("figures.png"))
        opening = args.page.read_text(encoding="utf-8").partition(MARKER)[0] if args.page.exists() else ""
        args.page.write_text(f"{opening}{MARKER}\n\n{text}", encoding="utf-8")
    else:
        print(text, end="")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
