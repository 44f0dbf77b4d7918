"""Files with one text a line: bare, or after its label."""

import re
from collections.abc import Iterable, Iterator

from ..cells import Record

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")
_TWO_LEVELS = re.compile(r"([A-Z]+):[a-z]+")


def plain_records(lines: Iterable[str]) -> Iterator[Record]:
    """One record a line, so that answers line up with the input. Only blank lines at the end are left out."""
    last = 0
    for number, line in enumerate(lines, 1):
        if line.strip():
            for blank in range(last + 1, number):
                yield f"line {blank}", {"text": ""}
            yield f"line {number}", {"text": line.rstrip("\r\n")}
            last = number


def is_fasttext(head: list[str]) -> bool:
    return next((line for line in head if line.strip()), "").lstrip().startswith("__label__")


def fasttext_records(lines: Iterable[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            labels = _FASTTEXT_LABEL.findall(line)
            text = _FASTTEXT_LABEL.sub("", line).strip()
            yield f"line {number}", {"text": text, "label": labels if len(labels) > 1 else "".join(labels)}


def label_first_records(lines: Iterable[str]) -> Iterator[Record]:
    """Lines of `LABEL text`. TREC's `COARSE:fine` gives the columns `label` and `label_fine`."""
    for number, line in enumerate(lines, 1):
        if line.strip():
            label, *text = line.strip().split(maxsplit=1)
            row = {"text": "".join(text), "label": label}
            if levels := _TWO_LEVELS.fullmatch(label):
                row |= {"label": levels[1], "label_fine": label}
            yield f"line {number}", row
