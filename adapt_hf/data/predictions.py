"""Our predictions as the columns of a table, and how those columns are recognised when the table comes back.

Nothing is remembered between commands, so a file has to vouch for itself. A predicted class is the one with the highest
score. An answer that its scores cannot confirm is written a second time, under `COPY`.
"""

import math
import re
import struct
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from .cells import cell_text, parse_list, parse_object, unguarded
from .columns import NOT_READ
from .formats.editing import with_rows
from .spelling import label_key
from .table import Table

COPY, NO_LABEL, BETWEEN_LABELS = f"predicted{NOT_READ}", "(none)", ";"
_PREFIX, _SCORE = "predicted_", "score_"
_ENTITY_FIELDS = {"label", "text", "start", "end", "score"}
_JSON_FIELDS = ({"label", "score", "scores"}, {"labels", "scores"}, {"value"}, {"entities"})

Row = dict[str, Any]
Edits = list[bool | None]


class Answers(NamedTuple):
    """The columns that one run of `predict` added to a table.

    Attributes:
        field: `label`, `labels`, `value` or `entities`.
        column: The column with that field.
        scores: The column of each class's score, by the class's `label_key`.
        edited: Whether a person changed each row's answer, or `None` where the table cannot tell.
    """

    field: str
    column: str
    columns: list[str]
    scores: dict[str, str]
    edited: Edits


def answer_cells(prediction: Row, join_labels: bool = True) -> Row:
    cells = {name: value for name, value in prediction.items() if name not in ("input", "scores")}
    cells |= {_SCORE + name: score for name, score in prediction.get("scores", {}).items()}
    field = next(name for name in ("label", "labels", "value", "entities") if name in cells)
    if prediction.get("input") and (field != "label" or cells["label"] is None):
        cells[COPY] = _summary(field, cells[field])
    if join_labels and cells.get("labels") is not None:
        cells["labels"] = f"{BETWEEN_LABELS} ".join(cells["labels"])
    return cells


def with_copy(prediction: Row) -> Row:
    """For a file of JSON, where a changed list would not show otherwise."""
    field = next((name for name in ("labels", "entities") if name in prediction), None)
    return prediction | {COPY: _summary(field, prediction[field])} if field else prediction


def answer_names(answers: Iterable[str], inputs: Iterable[str]) -> list[str]:
    """The answers' column names, with `predicted_` before any that the input already uses."""
    taken = {name.strip().lower() for name in inputs}
    names = []
    for name in answers:
        while name.lower() in taken:
            name = _PREFIX + name
        taken.add(name.lower())
        names.append(name)
    return names


def flattened(table: Table) -> Table:
    """Predictions as `predict` writes them to a table, also where they came as JSON, with the row under `input`."""
    if not any(fields | {"input"} <= {name.partition(".")[0] for name in table.columns} for fields in _JSON_FIELDS):
        return table
    nested = list(map(_as_json, table.rows))
    if not all(row["input"] and isinstance(row["input"], dict) and isinstance(row["scores"], dict) for row in nested):
        return table
    inputs = with_rows(table, [row["input"] for row in nested])
    # Where JSON has no copy of the answer, the empty column still marks the others as ours.
    cells = (answer_cells(row, join_labels=False) | {COPY: row.get(COPY)} for row in nested)
    answers = with_rows(table, list(cells))
    names = answer_names(answers.columns, inputs.columns)
    rows = zip(inputs.rows, answers.rows, strict=True)
    return with_rows(table, [row | dict(zip(names, own.values(), strict=True)) for row, own in rows])


def _as_json(row: Row) -> Row:
    """pandas saves an object as its text, or with a column for each field, such as `input.text`."""
    for key in ("input", "scores"):
        fields = {name.removeprefix(f"{key}."): cell for name, cell in row.items() if name.startswith(f"{key}.")}
        row = {name: row[name] for name in row if not name.startswith(f"{key}.")}
        row[key] = parse_object(row.get(key)) or fields
    return row


def find_answers(table: Table) -> list[Answers]:
    """The answers in a flat table, oldest first: `predict` may have been run on its own output."""
    found: list[Answers] = []
    columns = table.columns
    while answers := next(_candidates(table, columns), None):
        found.insert(0, answers)
        columns = [column for column in columns if column not in answers.columns]
    return found


def label_names(cell: Any) -> list[Any]:
    """The labels in a list, or in a text such as `billing; urgent`."""
    if (names := parse_list(cell)) is not None:
        return names
    return [name.strip() for name in cell_text(unguarded(cell)).split(BETWEEN_LABELS) if name.strip()]


def number_in(cell: Any) -> float | None:
    text = cell_text(cell).replace(",", ".")
    try:
        number = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _field_of(column: str) -> str:
    return re.sub(f"^({_PREFIX})+", "", column.lower())


def _candidates(table: Table, columns: list[str]) -> Iterator[Answers]:
    """A column of answers goes by its name. One that was renamed stands before scores or a copy that confirm it."""
    named = (column for column in reversed(columns) if _field_of(column) in _CHECKS)
    yield from filter(None, (_answers_in(table, columns, column, _field_of(column)) for column in named))
    for column, following in pairwise(columns):
        is_copied = COPY in columns and _field_of(following).startswith((_SCORE, COPY))
        for field in ["label"] if _field_of(following) == "score" else ["labels", "value", "entities"] * is_copied:
            answers = _answers_in(table, columns, column, field)
            if answers and (field != "labels" or answers.scores) and _mostly(own is False for own in answers.edited):
                yield answers


def _answers_in(table: Table, columns: list[str], column: str, field: str) -> Answers | None:
    """The answers in `column`, if the columns beside it show them to be ours."""
    # Scores follow their answer, unless the only column of labels has been moved past them.
    later = columns[columns.index(column) + 1 :]
    is_moved = sum(_field_of(name) == field for name in columns) == 1 and _SCORE not in str(later).lower()
    beside = {_field_of(name): name for name in (columns if is_moved else later)}
    fields = {"label": ("score", "familiarity", "abstained", COPY)}.get(field, (COPY,))
    named = {name: beside[name] for name in fields if name in beside}
    scored = (name for name in beside if name.startswith(_SCORE) and field in ("label", "labels"))
    scores = {label_key(name.removeprefix(_SCORE)): beside[name] for name in scored}
    if not (named or scores or field in ("value", "entities")):
        return None
    cells = [row[column] for row in table.rows]
    chances = [_numbers(row, scores) for row in table.rows]
    ours, edited = _CHECKS[field](cells, chances, [_numbers(row, named) for row in table.rows])
    if COPY in named:
        copies = [row[named[COPY]] for row in table.rows]
        rows = zip(cells, copies, edited, strict=True)
        edited = [not _is_copy(field, cell, copy) if cell_text(copy) else own for cell, copy, own in rows]
    elif not ours:
        return None
    return Answers(field, column, [column, *named.values(), *scores.values()], scores, edited)


def _numbers(row: Row, columns: dict[str, str]) -> dict[str, float]:
    return {name: number for name, column in columns.items() if (number := number_in(row[column])) is not None}


def _summary(field: str, cell: Any) -> Any:
    if field == "labels":
        cell = f"{BETWEEN_LABELS} ".join(map(cell_text, label_names(cell)))
    elif field == "entities" and (entities := parse_list(cell)) is not None:
        spans = (one if isinstance(one, dict) else {"text": one} for one in entities)
        cell = "; ".join("{} ({}, {}-{})".format(*map(one.get, ("text", "label", "start", "end"))) for one in spans)
    return cell if cell_text(cell).strip() else NO_LABEL


def _is_copy(field: str, cell: Any, copy: Any) -> bool:
    cell, copy = _summary(field, cell), unguarded(copy)
    if field == "value" and (one := number_in(cell)) is not None and (other := number_in(copy)) is not None:
        return math.isclose(one, other, rel_tol=1e-6)  # a spreadsheet saves nine digits
    return label_key(cell) == label_key(copy)


def _digits(number: float) -> int:
    return len(f"{abs(number):.14e}".partition("e")[0].replace(".", "").rstrip("0"))


def _mostly(votes: Iterable[bool]) -> bool:
    cast = list(votes)
    return sum(cast) > len(cast) / 2


def _check_classes(cells: list[Any], chances: list[Row], others: list[Row]) -> tuple[bool, Edits]:
    def is_ours(own: Row, other: Row) -> bool:
        if all(0 <= other.get(name, -1) <= 1 for name in ("score", "familiarity")):
            return True
        is_whole = len(own) > 1 and math.isclose(sum(own.values()), 1, abs_tol=0.02)
        return is_whole and (other.get("score") == max(own.values()) or "familiarity" in other)

    def edited(label: str, own: Row) -> bool | None:
        if label and len(own) < 2 and not any(chances):  # the columns of scores were deleted
            return None
        return bool(label) and own.get(label, -1) < max(own.values(), default=0)

    ours = _mostly(is_ours(own, other) for own, other in zip(chances, others, strict=True) if own or other)
    return ours, [edited(label_key(unguarded(cell)), own) for cell, own in zip(cells, chances, strict=True)]


def _check_labels(cells: list[Any], chances: list[Any], others: list[Row]) -> tuple[bool, Edits]:
    """Each label has a threshold, so no row without it scores higher than a row with it."""
    rows = [(set(map(label_key, label_names(cell))), own) for cell, own in zip(cells, chances, strict=True)]
    lowest: dict[str, float] = {}
    highest: dict[str, float] = {}
    for given, own in rows:
        for name, chance in own.items():
            if name in given:
                lowest[name] = min(lowest.get(name, chance), chance)
            else:
                highest[name] = max(highest.get(name, chance), chance)

    def edited(given: set[str], own: Row) -> bool | None:
        if given - own.keys():
            return True
        return None if any(lowest.get(name, 2) <= own[name] <= highest.get(name, -1) for name in own) else False

    # Rounded scores say less than computed ones, so they count only where a row has labels for them to match.
    telling = (
        (given, own) for given, own in rows if any(0 < n < 1 and (given or _digits(n) > 6) for n in own.values())
    )
    ours = _mostly(given <= own.keys() and all(0 <= n <= 1 for n in own.values()) for given, own in telling)
    return ours, [edited(*row) for row in rows]


def _check_values(cells: list[Any], chances: list[Row], others: list[Row]) -> tuple[bool, Edits]:
    """A model's outputs are single-precision numbers written out in full, which typed or measured ones hardly are."""

    def single(number: float) -> float:
        return struct.unpack("f", struct.pack("f", number))[0] if abs(number) < 1e38 else 0.0

    def is_output(number: float) -> bool:
        return math.isclose(number, single(number), rel_tol=10.0 ** (1 - _digits(number)) / 2)

    def edited(cell: Any) -> bool | None:
        if (number := number_in(cell)) is None:
            return bool(cell_text(cell).strip())
        if _digits(number) > 5 and is_output(number):
            return False
        return None if number == single(number) else True

    numbers = [number for number in map(number_in, cells) if number is not None and _digits(number) > 8]
    # 3.8 in single precision is 3.7999999523..., and is still a typed number.
    ours = _mostly(is_output(number) and single(float(f"{number:.5g}")) != single(number) for number in numbers)
    return ours, list(map(edited, cells))


def _check_entities(cells: list[Any], chances: list[Row], others: list[Row]) -> tuple[bool, Edits]:
    marks = [
        [isinstance(one, dict) and one.keys() == _ENTITY_FIELDS for one in parse_list(cell) or ()] for cell in cells
    ]
    return any(map(any, marks)), [not all(own) for own in marks]


# For each field of an answer: whether a column of it is ours, and which of its cells have been changed.
_CHECKS = {"label": _check_classes, "labels": _check_labels, "value": _check_values, "entities": _check_entities}
