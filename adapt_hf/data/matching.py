"""A file's labels in the terms of a model that has its own."""

from collections import Counter
from dataclasses import replace
from typing import Any

from ..console import notice
from ..errors import AdaptError, listed
from .cells import cell_text, quoted
from .columns import column_list
from .examples import Examples
from .labels import natural_key, report_merges
from .spelling import clean_label, label_key, lower_label
from .text.numbered import by_known_numbers
from .text.targets import LIST_MARKS, as_list


def match_labels(examples: Examples, known: list[str], abstaining: bool = False) -> Examples:
    """The rows with their labels spelled as the model spells them.

    A label that the model lacks is refused. For an `abstaining` model it becomes `None`, the right answer to that row.
    """
    if not known:
        return examples
    examples = reread_for(examples, known)
    by_key = {label_key(name): name for name in reversed(known)}
    name_of: dict[str, Any] = {}
    unknown: dict[str, str] = {}
    for row, place in zip(examples.rows, examples.places, strict=True):
        for label in _names(row):
            if label not in name_of and label not in unknown:
                if label_key(label) in by_key:
                    name_of[label] = label if label in known else by_key[label_key(label)]
                else:
                    unknown[label] = place
    if unknown and not abstaining:
        hidden = " A test split hides its labels as -1; score on the validation split." * (list(unknown) == ["-1"])
        raise AdaptError(
            f"{examples.source} has labels unknown to the model: "
            f"{listed(f'{quoted(label)} ({place})' for label, place in unknown.items())}. The known labels are "
            f"{column_list(known)}. Correct or remove those rows, or train with such rows too.{hidden}"
        )
    report_merges(examples.source, name_of)
    if unknown:
        notice(f"{examples.source}: the model lacks {listed(map(quoted, unknown))}, so abstaining is right there.")
    name_of |= dict.fromkeys(unknown)
    rows = [_renamed(row, [name_of[label] for label in _names(row)]) for row in examples.rows]
    return replace(examples, rows=rows, labels=list(known))


def reread_for(examples: Examples, known: list[str]) -> Examples:
    """The rows for a model that numbers the classes which `label_text` names, or tells look-alike labels apart."""
    if not examples.labels or "label" not in examples.rows[0]:
        return examples
    examples = by_known_numbers(examples, known)
    counts = Counter(map(label_key, known))
    twins = {key: [name for name in known if label_key(name) == key] for key in counts if counts[key] > 1}
    if not twins:
        return examples

    def spelled(label: str, index: int) -> list[str]:
        for spelling in (clean_label, lower_label):
            typed = set(map(spelling, _typed(examples, index)))
            if found := [name for name in twins.get(label_key(label), []) if spelling(name) in typed]:
                return found
        return [label]

    names = [[name for label in _names(row) for name in spelled(label, n)] for n, row in enumerate(examples.rows)]
    classes = examples.labels
    if apart := sorted({name for row in names for name in row}.difference(classes)):
        notice(f"{examples.source}: kept {column_list(apart)} apart after all, as the model has such a class.")
        classes = sorted([*classes, *apart], key=natural_key)
    return replace(examples, rows=list(map(_renamed, examples.rows, names)), labels=classes)


def _names(row: dict[str, Any]) -> list[str]:
    return row["label"] if isinstance(row["label"], list) else [row["label"]]


def _renamed(row: dict[str, Any], names: list[str]) -> dict[str, Any]:
    return row | {"label": list(dict.fromkeys(names)) if isinstance(row["label"], list) else names[0]}


def _typed(examples: Examples, index: int) -> list[str]:
    """All that may be a label in the row's own cell."""
    cell = examples.originals[index].get(examples.columns.get("label", ""))
    items = as_list(cell) or [cell, *(part for mark in LIST_MARKS for part in cell_text(cell).split(mark))]
    return list(map(cell_text, items))
