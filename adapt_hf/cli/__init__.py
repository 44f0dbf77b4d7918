"""The `adapt-hf` command: arguments in, text out."""

import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence

from ..console import logger
from ..errors import AdaptError
from ..importing import when_transformers_loads
from . import commands
from .parser import parse_command


def is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def _quieten_transformers() -> None:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)


def quieten_libraries() -> None:
    """Leave standard error to our own notices, from one process."""
    when_transformers_loads(_quieten_transformers)
    logger.setLevel(logging.WARNING if is_first_process() else logging.ERROR)
    if not sys.warnoptions:
        warnings.simplefilter("ignore")


def main(argv: Sequence[str] | None = None) -> int:
    args = parse_command(sys.argv[1:] if argv is None else argv)
    args.first_process = is_first_process()
    return exit_status(lambda: getattr(commands, args.command)(args))


def exit_status(work: Callable[[], None]) -> int:
    """Do the work, and turn a user's mistake or a stop into one message and a status."""
    quieten_libraries()
    try:
        work()
        sys.stdout.flush()
    except AdaptError as error:
        print(f"adapt-hf: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        if is_first_process():
            print(f"adapt-hf: {str(stop) or 'Stopped.'}", file=sys.stderr)
        return 128 + getattr(stop, "signal_number", signal.SIGINT)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
