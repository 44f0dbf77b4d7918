"""Numbered classes as Hub datasets give them: with their names under `label_text`, and -1 for a hidden label."""

from dataclasses import replace
from typing import Any

from ...console import notice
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
    if examples.columns.get("label") != NAMES:
        return examples
    numbers = [clean_label(original.get(NUMBERS)) for original in examples.originals]
    known_names = set(map(label_key, examples.column("label"))) & set(map(label_key, known))
    if "" in numbers or len(set(numbers) & set(known)) <= len(known_names):
        return examples
    notice(f"{examples.source}: the classes go by their numbers after all, as only those match the other labels.")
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


def _is_hidden(row: dict[str, Any]) -> bool:
    return label_key(row[NUMBERS]) == "-1" and label_key(row[NAMES]) in _NO_NAME
