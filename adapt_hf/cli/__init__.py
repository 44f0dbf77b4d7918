"""The `adapt-hf` command: arguments in, text out."""

import errno
import io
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


def quieten_libraries(verbose: bool = False) -> None:
    """Leave standard error to our own notices, from one process."""
    when_transformers_loads(_quieten_transformers)
    logger.setLevel((logging.INFO if verbose else logging.WARNING) if is_first_process() else logging.ERROR)
    if not sys.warnoptions:
        warnings.simplefilter("ignore")


def write_utf8() -> None:
    """Windows gives a pipe or a file its local code page, which lacks most letters and is not valid in JSON."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")


def drop_output() -> None:
    """Or Python would try the failed write again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(argv: Sequence[str] | None = None) -> int:
    args = parse_command(sys.argv[1:] if argv is None else argv)
    args.first_process = is_first_process()
    return exit_status(lambda: getattr(commands, args.command)(args), args.verbose)


def exit_status(work: Callable[[], None], verbose: bool = False) -> int:
    """Do the work, and turn a user's mistake or a stop into one message and a status."""
    quieten_libraries(verbose)
    write_utf8()
    showed_flags, AdaptError.shows_flags = AdaptError.shows_flags, True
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
        drop_output()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        place = error.filename or "all of the output"
        print(f"adapt-hf: Cannot write {place}: {error.strerror}. Free some disk space.", file=sys.stderr)
        drop_output()
        return 2
    finally:
        AdaptError.shows_flags = showed_flags
    return 0
