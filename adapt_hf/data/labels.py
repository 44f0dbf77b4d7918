"""A column of labels to named classes, in order."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from ..console import notice
from ..errors import AdaptError, listed
from .cells import cell_text, quoted
from .columns import column_list, find_column, name_key
from .limits import MAX_CLASSES
from .spelling import clean_label, label_key, looks_as_typed, lower_label, without_stray_separator
from .table import DataOptions, Table
from .unlabelled import ADVICE


def natural_key(name: str) -> tuple[Any, ...]:
    """Sorts -1, 2, 10 and `level 2`, `level 10` as people do."""
    if re.fullmatch(r"[-+]?\d+(\.\d+)?", name):
        return 0, float(name), name
    parts = re.split(r"(\d+)", name.lower())
    return 1, [float(part) if index % 2 else part for index, part in enumerate(parts)], name


def read_labels(table: Table, column: str) -> tuple[list[str | None], list[str]]:
    """Each row's class, or None where it has none, and the classes in order."""
    cells = []
    for row, place in zip(table.rows, table.places, strict=True):
        cell = row[column] if isinstance(row[column], list | tuple) else [row[column]]
        if len(cell) > 1:
            raise AdaptError(
                f"{table.source}, {place}: the row has several labels, {quoted(str(cell))}, where one is expected. "
                "Keep one, or use --task multilabel for texts."
            )
        cells.append(list(cell))
    labels, classes = name_classes(table, column, cells)
    if not table.for_scoring:
        _refuse_free_text(table, column, [label for row in labels for label in row])
    check_class_count(table, column, classes)
    return [row[0] if row else None for row in labels], classes


def name_classes(table: Table, column: str, cells: list[list[Any]]) -> tuple[list[list[str]], list[str]]:
    """The class names for each row's values, and the classes in order. The commonest plain spelling names a class."""
    for values, place in zip(cells, table.places, strict=True):
        if nested := [value for value in values if isinstance(value, dict | list | tuple | bytes)]:
            raise AdaptError(
                f"{table.source}, {place}: {quoted(str(nested[0]))} in the column {quoted(column)} is not a label. "
                "A label is a name or a number; choose another column with --label-column."
            )
    if column in table.class_names:
        coded = table.class_names[column]
        return [_decoded(table, coded, *pair) for pair in zip(cells, table.places, strict=True)], list(coded)
    typed = Counter(cell_text(value) for values in cells for value in values)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in typed.items():
        if key := label_key(text):
            spellings[key][without_stray_separator(clean_label(text))] += count
    best = {key: max(names, key=lambda name: (looks_as_typed(name), names[name])) for key, names in spellings.items()}
    name_of = {text: best[key] for text in typed if (key := label_key(text))}
    if "-1" in best and len(best) > 1 and not any(re.fullmatch(r"[-+\d.,]+", key) for key in best.keys() - {"-1"}):
        notice(f"{table.source}: beside the names of classes, -1 in {quoted(column)} is read as no label.")
        name_of = {text: name for text, name in name_of.items() if name != best["-1"]}
    report_merges(table.source, name_of)
    labels = [list(dict.fromkeys(name_of[text] for text in map(cell_text, row) if text in name_of)) for row in cells]
    return labels, sorted(set(name_of.values()), key=natural_key)


def check_class_count(table: Table, column: str, classes: list[str]) -> None:
    if len(classes) > MAX_CLASSES:
        raise AdaptError(
            f"{table.source}: the column {quoted(column)} has {len(classes):,} classes, past the limit of "
            f"{MAX_CLASSES:,}. If it holds ids or free text, name the labels' column with --label-column; "
            "if it holds amounts, use --task regression."
        )


def read_groups(table: Table, options: DataOptions) -> list[str | None] | None:
    """Each row's group, such as its speaker or author, if the user named a group column."""
    column = find_column(table, options.group_column or None, (), "--group-column")
    if column is None:
        return None
    names: dict[str, str | None] = {"": None}
    groups = [names.setdefault(label_key(row[column]), lower_label(row[column])) for row in table.rows]
    if empty := [place for place, group in zip(table.places, groups, strict=True) if group is None]:
        notice(f"{table.source}: {quoted(column)} is empty on {listed(empty)}. Each such row is a group of its own.")
    return groups


def _decoded(table: Table, names: list[str], values: Iterable[Any], place: str) -> list[str]:
    # `datasets` marks an unlabelled row with -1.
    codes = [value for value in values if value is not None and value != -1]
    if wrong := [code for code in codes if code not in range(len(names))]:
        raise AdaptError(f"{table.source}, {place}: the label {wrong[0]} is not one of its {len(names)} classes.")
    return list(dict.fromkeys(names[code] for code in codes))


def report_merges(source: str, name_of: dict[str, str]) -> None:
    if merged := [f"{quoted(text)} as {quoted(name)}" for text, name in name_of.items() if text != name]:
        notice(
            f"{source}: labels that differ only by case, spacing, a stray separator, Unicode form or .0 are merged. "
            f"Read {listed(merged)}."
        )


def _refuse_free_text(table: Table, column: str, labels: list[str]) -> None:
    """One row a class is a real way to train, so labels that never repeat must also look like sentences or ids."""
    different = set(labels)
    if len(labels) < 6 or len(different) < 0.9 * len(labels) or column in (*table.class_names, *table.class_columns):
        return
    sentences = sum(len(label.split()) > 3 or len(label) > 50 for label in different) > len(different) / 2
    numbered = all(any(map(str.isdigit, label)) for label in different)
    class_numbers = name_key(column) == "label" and all(label.isdigit() and len(label) < 4 for label in different)
    ids = numbered and not class_numbers and len(different) == len(labels)
    if sentences or ids or len(different) > 200:
        raise AdaptError(
            f"{table.source}: the column {quoted(column)} looks like {'free text' if sentences else 'ids'}, not "
            f"classes: {len(labels):,} rows have {len(different):,} different values, such as {quoted(labels[0])}. "
            f"Name the labels' column with --label-column (the columns are {column_list(table.columns)})"
            + (", or use --task regression for amounts." if numbered and not sentences else ".")
            + f" {ADVICE}"
        )
