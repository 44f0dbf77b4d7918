"""The command line of an export's `predict.py`."""

import argparse
import json
import signal
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any

from .errors import AdaptError
from .exported import Exported

LINES_AT_ONCE = 1000


def script_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Print one JSON prediction for each input.", allow_abbrev=False)
    add = parser.add_argument
    add("inputs", nargs="*", help="texts (two a row for pairs) or clips' paths; default: the lines of standard input")
    add("--jsonl", action="store_true", help='each input is JSON, such as {"text": "...", "text_pair": "..."}')
    add("--abstain", action="store_true", help="give the label null to a row that is unlike the training rows")
    add("--min-familiarity", type=float, help="the same, with a limit of your own from 0 to 1")
    add("--min-score", type=float, help="give the label null to a row with a lower score")
    add("--threads", type=int, help="default: OMP_NUM_THREADS, or one for each usable core")
    return parser


def script_inputs(args: argparse.Namespace, pairs: bool) -> Iterator[Any]:
    if not args.inputs and sys.stdin.isatty():
        raise AdaptError("Nothing to predict. Give the inputs as arguments, or pipe in one a line.")
    if pairs and not args.jsonl:
        if not args.inputs or len(args.inputs) % 2:
            raise AdaptError("This model reads pairs. Give two texts for each row as arguments, or use --jsonl.")
        yield from zip(args.inputs[::2], args.inputs[1::2], strict=True)
        return
    for number, line in enumerate(args.inputs or sys.stdin.buffer, 1):
        try:
            text = line if isinstance(line, str) else line.decode().removeprefix("\ufeff").rstrip("\r\n")
            if text.strip() or not args.jsonl:
                yield json.loads(text) if args.jsonl else text
        except ValueError as error:
            raise AdaptError(f"Input {number} is not {'JSON in ' * args.jsonl}UTF-8: {error}") from None


def run_script(model_class: type[Exported]) -> None:
    args, AdaptError.shows_flags = script_parser().parse_args(), True
    encoder = json.JSONEncoder(ensure_ascii=False, check_circular=False)
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # a reader such as `head` may stop early
    try:
        model = model_class(threads=args.threads)
        inputs = script_inputs(args, bool(model.settings.get("pairs")))
        while part := list(islice(inputs, LINES_AT_ONCE)):
            lines = map(encoder.encode, model.predict(part, args.abstain, args.min_familiarity, args.min_score))
            sys.stdout.buffer.write("\n".join([*lines, ""]).encode(errors="replace"))
            sys.stdout.buffer.flush()
    except AdaptError as error:
        print(f"predict.py: {error}", file=sys.stderr)
        sys.exit(2)
