"""GLiNER's training data, whose spans count words and include their end."""

from typing import Any

from ...errors import AdaptError
from ...runtime.schemes import OUTSIDE, Entity, tags_of
from ..cells import parse_list, quoted
from ..table import DataOptions, Table
from .editing import with_column


def wrote(table: Table, options: DataOptions) -> bool:
    if not {"tokenized_text", "ner"} <= set(table.columns):
        return False
    return not any(isinstance(item, str | int) for row in table.rows for item in parse_list(row["ner"]) or ())


def labelled(table: Table, options: DataOptions) -> Table:
    tags = [_tags(row, f"{table.source}, {place}") for row, place in zip(table.rows, table.places, strict=True)]
    return with_column(table, "ner", tags)


def _tags(row: dict[str, Any], where: str) -> list[str]:
    words = parse_list(row["tokenized_text"]) or []
    tags = [OUTSIDE] * len(words)
    for span in {repr(span): span for span in parse_list(row["ner"]) or ()}.values():
        match span:
            case [int(first), int(last), str(label)] if 0 <= first <= last < len(words) and label.strip():
                if set(tags[first : last + 1]) != {OUTSIDE}:
                    raise AdaptError(
                        f"{where}: the span {quoted(str(span))} overlaps another. "
                        "A word can belong to one entity only, so keep one of them."
                    )
                tags[first : last + 1] = tags_of([Entity(0, last + 1 - first, label.strip())], last + 1 - first)
            case _:
                raise AdaptError(
                    f"{where}: {quoted(str(span))} is not a span of the row's {len(words)} words. "
                    "Write [first word, last word, label], counting from 0."
                )
    return tags
