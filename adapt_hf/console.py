"""Notices and progress bars. Both go to standard error, which leaves standard output to results."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from tqdm.auto import tqdm

T = TypeVar("T")

logger = logging.getLogger("adapt_hf")


def notice(message: str) -> None:
    """Tell the user about something that was left out, changed or looks wrong."""
    with tqdm.external_write_mode(file=sys.stderr):  # on its own line, above any bar
        logger.warning(message)


def is_verbose() -> bool:
    """Whether to show the figures that only a researcher reads: `--verbose`, or this logger at the level INFO."""
    return logger.isEnabledFor(logging.INFO)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, with a progress bar once the work has taken more than a moment."""
    yield from tqdm(items, desc=description, total=total, delay=2, mininterval=1, leave=False)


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
