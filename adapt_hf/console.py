"""Notices and progress bars. Both go to standard error, which leaves standard output to results."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar

from tqdm import std
from tqdm.auto import tqdm

T = TypeVar("T")

PLAIN_BAR = "{l_bar}{bar}| {elapsed} so far, {remaining} left"
LOG_LINE = "{desc}: {percentage:.0f}%, {elapsed} so far, {remaining} left{postfix}"
# The fewest seconds between two lines of progress in a log.
LOG_PAUSE = 30

logger = logging.getLogger("adapt_hf")
_bars_hidden = ContextVar("bars_hidden", default=False)


def notice(message: str) -> None:
    """Tell the user about something that was left out, changed or looks wrong."""
    with std.tqdm.external_write_mode(file=sys.stderr):  # on its own line, above any bar
        logger.warning(message)


def is_verbose() -> bool:
    """Whether to show the figures that only a researcher reads: `--verbose`, or this logger at the level INFO."""
    return logger.isEnabledFor(logging.INFO)


class _LogLines(std.tqdm):
    """Progress for a log, which cannot redraw a bar: a plain line at the start, and at most one for each tenth."""

    tenth, due = -1, 0.0

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        tenth = 10 * self.n // (self.total or 1)
        if msg is None and tenth > self.tenth and time.monotonic() >= self.due:
            self.tenth, self.due = tenth, time.monotonic() + LOG_PAUSE
            print(self, file=sys.stderr, flush=True)

    def clear(self, nolock: bool = False) -> None:
        """Lines stay."""


def _can_redraw() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


def progress_bar(description: str, total: int | None, transient: bool = False, **options: Any) -> Any:
    """Every bar is made here. A `transient` one appears only if the work takes a while, and goes when it ends.

    `options` are tqdm's.
    """
    options |= {"desc": description, "total": total}
    if _bars_hidden.get() or not logger.isEnabledFor(logging.WARNING):
        options["disable"] = True
    if not _can_redraw():
        return _LogLines(**options, bar_format=LOG_LINE, leave=False, delay=LOG_PAUSE * transient)
    return tqdm(**options, bar_format=None if is_verbose() else PLAIN_BAR, leave=not transient, delay=2 * transient)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, with a progress bar once the work has taken more than a moment."""
    yield from progress_bar(description, total, transient=True, iterable=items)


@contextmanager
def hiding_bars(hidden: bool | None) -> Iterator[None]:
    """Hide our bars if `hidden`. Those of transformers are hidden then too, and always in a log."""
    from transformers.utils.logging import set_tqdm_hook

    with ExitStack() as undo:
        if hidden:
            undo.callback(_bars_hidden.reset, _bars_hidden.set(True))
        if hidden or not _can_redraw():
            earlier = set_tqdm_hook(lambda make, args, options: make(*args, **options | {"disable": True}))
            undo.callback(set_tqdm_hook, earlier)
        yield


def honours_disable_tqdm(work: Callable[..., T]) -> Callable[..., T]:
    """For a function that takes training arguments as keywords: `disable_tqdm` then covers all that it does."""

    @wraps(work)
    def wrapped(*args: Any, **options: Any) -> T:
        with hiding_bars(options.get("disable_tqdm")):
            return work(*args, **options)

    return wrapped


@contextmanager
def _only(keeps: Callable[[logging.LogRecord], bool]) -> Iterator[None]:
    logger.filters.insert(0, keeps)
    try:
        yield
    finally:
        logger.removeFilter(keeps)


@contextmanager
def each_notice_once() -> Iterator[None]:
    first: dict[str, logging.LogRecord] = {}
    with _only(lambda record: first.setdefault(record.getMessage(), record) is record):
        yield


def without_notices() -> AbstractContextManager[None]:
    return _only(lambda record: False)
