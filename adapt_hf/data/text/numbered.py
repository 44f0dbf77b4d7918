"""Numbered classes as Hub datasets give them: with their names under `label_text`, and -1 for a hidden label."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ...console import notice
from ...errors import AdaptError
from ..cells import counted, quoted
from ..examples import Examples
from ..labels import natural_key
from ..spelling import clean_label, label_key
from ..table import Table

NUMBERS, NAMES = "label", "label_text"
_NO_NAME = ("", "unlabeled", "unlabelled")


def names_column(table: Table, column: str) -> str:
    """The column that names the numbers in `column`, or else that column itself."""
    if column != NUMBERS or NAMES not in table.columns or column in table.class_names:
        return column
    pairs = {(label_key(row[NUMBERS]), label_key(row[NAMES])) for row in table.rows if not _is_hidden(row)} - {("", "")}
    numbers, names = {number for number, _ in pairs}, {name for _, name in pairs}
    if not all(number.removeprefix("-").isdecimal() for number in numbers) or names == {""}:
        return column
    if "" in names or not len(pairs) == len(numbers) == len(names):
        notice(f"{table.source}: {quoted(NAMES)} is not read, as it does not give each number one name of its own.")
        return column
    notice(f"{table.source}: the classes are named by {quoted(NAMES)}. --label-column {NUMBERS} keeps their numbers.")
    return NAMES


def without_hidden(table: Table) -> Table:
    """The table with empty label cells where a row is -1 and its name says that it has no label."""
    if not {NUMBERS, NAMES} <= set(table.columns):
        return table
    return replace(table, rows=[row | {NUMBERS: None, NAMES: None} if _is_hidden(row) else row for row in table.rows])


def by_known_numbers(examples: Examples, known: list[str]) -> Examples:
    """Rows that `label_text` named, with their numbers again if a model with the labels `known` goes by those."""
    if examples.columns.get("label") != NAMES or set(map(label_key, examples.labels)) & set(map(label_key, known)):
        return examples
    numbers = [clean_label(original.get(NUMBERS)) for original in examples.originals]
    if "" in numbers or set(numbers).isdisjoint(known):
        return examples
    rows = [row | {"label": number} for row, number in zip(examples.rows, numbers, strict=True)]
    classes = sorted(set(numbers), key=natural_key)
    return replace(examples, rows=rows, labels=classes, columns=examples.columns | {"label": NUMBERS})


def report_lone_negative(source: str, labels: list[Any]) -> None:
    """Among 0, 1, 2 and more, a -1 may as well be a hidden label as a real one."""
    try:
        numbers = [float(label) for label in labels if label is not None]
    except (TypeError, ValueError):
        return
    if {number for number in numbers if number < 0} == {-1} and max(numbers) > 1:
        notice(
            f"{source}: -1 counts as a true label on {counted(numbers.count(-1), 'row')}. "
            "If it marks rows without a label, empty those cells."
        )


def refusing_hidden(parts: Iterable[Examples]) -> Iterator[Examples]:
    """The parts of the rows to score. Whether every target is -1 is known only after the last."""
    hidden, rows = True, 0
    for part in parts:
        hidden, rows = hidden and all(row.get("label") == -1 for row in part.rows), rows + len(part)
        yield part
    if hidden and rows > 1:
        raise AdaptError(
            f"{part.source}: every label is -1, which is how a test split hides its labels. "
            "Score on labelled rows, such as the validation split."
        )


def _is_hidden(row: dict[str, Any]) -> bool:
    return label_key(row[NUMBERS]) == "-1" and label_key(row[NAMES]) in _NO_NAME
