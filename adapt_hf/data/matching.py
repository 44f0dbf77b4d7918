"""A file's labels in the terms of a model that has its own."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from ..errors import AdaptError, listed
from .cells import cell_text, quoted
from .columns import column_list
from .examples import Examples
from .labels import report_merges
from .spelling import clean_label, label_key, lower_label
from .text.numbered import by_known_numbers
from .text.targets import LIST_MARKS, as_list


def match_labels(examples: Examples, known: list[str]) -> Examples:
    """The rows with their labels spelled as the model spells them. A label that the model lacks is refused."""
    if not known:
        return examples
    examples = by_known_numbers(examples, known)
    by_key = defaultdict(list)
    for name in known:
        by_key[label_key(name)].append(name)
    rows, name_of = [], {}
    unknown: dict[str, str] = {}
    for row, place, original in zip(examples.rows, examples.places, examples.originals, strict=True):
        several, names = isinstance(row["label"], list), []
        for label in row["label"] if several else [row["label"]]:
            match by_key.get(label_key(label), []):
                case []:
                    unknown.setdefault(label, place)
                case [name]:
                    name_of[label] = name
                    names.append(name)
                case twins:
                    typed = _as_typed(twins, original.get(examples.columns.get("label", "")))
                    names += typed or [label if label in twins else twins[0]]
        if not unknown:
            rows.append(row | {"label": list(dict.fromkeys(names)) if several else names[0]})
    if unknown:
        hidden = " A test split hides its labels as -1; score on the validation split." * (list(unknown) == ["-1"])
        raise AdaptError(
            f"{examples.source} has labels unknown to the model: "
            f"{listed(f'{quoted(label)} ({place})' for label, place in unknown.items())}. The known labels are "
            f"{column_list(known)}. Correct or remove those rows, or train with such rows too.{hidden}"
        )
    report_merges(examples.source, name_of)
    return replace(examples, rows=rows, labels=list(known))


def _as_typed(twins: list[str], cell: Any) -> list[str]:
    """A model may have classes that reading takes for one. These are the ones that the row's own cell spells."""
    items = as_list(cell) or [cell, *(part for mark in LIST_MARKS for part in cell_text(cell).split(mark))]
    for spelling in (clean_label, lower_label):
        if found := [name for name in twins if spelling(name) in map(spelling, items)]:
            return found
    return []
