"""Notices and progress bars. Both go to standard error, which leaves standard output to results."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from tqdm.auto import tqdm

T = TypeVar("T")

logger = logging.getLogger("adapt_hf")


def notice(message: str) -> None:
    """Tell the user about something that was left out, changed or looks wrong."""
    with tqdm.external_write_mode(file=sys.stderr):  # on its own line, above any bar
        logger.warning(message)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, with a progress bar once the work has taken more than a moment."""
    yield from tqdm(items, desc=description, total=total, delay=2, mininterval=1, leave=False)


@contextmanager
def each_notice_once() -> Iterator[None]:
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in said
        said.add(record.getMessage())
        return new

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)


@contextmanager
def without_notices() -> Iterator[None]:
    disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = disabled
