"""The `adapt-hf` command: arguments in, text out."""

import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence

import transformers

from ..console import logger
from ..errors import AdaptError
from . import commands
from .parser import build_parser


def quieten_libraries(first_process: bool) -> None:
    """Leave standard error to our own notices, from one process."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    logger.setLevel(logging.WARNING if first_process else logging.ERROR)
    if not sys.warnoptions:
        warnings.simplefilter("ignore")


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    args, more = parser.parse_known_args(argv)
    if more and not args.takes_training_flags:
        parser.error(f"{args.command} does not take {' '.join(more)}")
    args.training_flags = more
    args.first_process = os.environ.get("RANK", "0") == "0"
    quieten_libraries(args.first_process)
    try:
        getattr(commands, args.command)(args)
        sys.stdout.flush()
    except AdaptError as error:
        print(f"adapt-hf: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        if args.first_process:
            print(f"adapt-hf: {str(stop) or 'Stopped.'}", file=sys.stderr)
        return 128 + getattr(stop, "signal_number", signal.SIGINT)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
