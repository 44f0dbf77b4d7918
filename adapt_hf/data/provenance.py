"""Whose a label is. Only a person's is trained on or scored on, and only our own may be replaced.

Every table of labelled rows passes through `without_predictions` and every pool through `as_pool`. `formats/sheets.py`
does the same for the sheets that hold our guesses, and `outputs/replacing.py` guards the files that are written.
"""

from typing import Any

from ..console import notice
from ..errors import AdaptError, listed
from .cells import cell_text, counted, quoted, unguarded
from .columns import LABEL_NAMES, NOT_READ, find_column, name_key
from .formats.editing import drop_rows, with_column, with_rows
from .predictions import Answers, find_answers, flattened, label_names
from .spelling import label_key
from .table import DataOptions, Table
from .unlabelled import NoLabelledRows

CHECKED = "label checked"
# The column by which the labels file from `discover` is known.
PROPOSED = f"rows in the group{NOT_READ}"
LABEL_COLUMNS = (*LABEL_NAMES, "tags", "ner_tags", "spans", "entities")
_UNCHECKED = ("", "0", "no", "n", "false", "☐")


def without_predictions(table: Table, options: DataOptions) -> Table:
    """The table with people's labels alone. One whose only labels are unchecked predictions is refused."""
    if PROPOSED in table.columns:
        raise AdaptError(
            f"{table.source} lists classes from adapt-hf discover, not labelled rows. Give it as --labels."
        )
    table = flattened(table)
    if not (found := find_answers(table)):
        return table
    answers, marked = _checked_answers(table, found)
    rest = _without(table, found)
    named = options.label_column
    if named is None:
        usual = [name for name in rest.columns if name_key(name) in map(name_key, LABEL_COLUMNS)]
        own = any(cell_text(row[name]).strip() for row in rest.rows for name in usual)
    else:
        own = name_key(named) not in {name_key(name) for one in found for name in one.columns}
    unmarked = [one for one in found if one is not answers or not any(marked)]
    edited = [place for one in unmarked for place, own in zip(table.places, one.edited, strict=True) if own]
    if not any(marked) and own and not edited:
        notice(f"{table.source}: {quoted(answers.column)} holds predictions from adapt-hf, and is not read.")
        return rest
    if edited or not any(marked):
        corrected = f" but for the corrections on {listed(edited, 3)}" * bool(edited)
        raise NoLabelledRows(
            f"{table.source}: the column {quoted(unmarked[-1].column)} holds predictions from adapt-hf{corrected}, "
            f"which are never trained or scored on. Where a person has checked them, add a column {quoted(CHECKED)} "
            "and put an x in those rows. If another column holds a person's labels, name it with --label-column."
        )
    if own and named is not None:
        raise AdaptError(
            f"{table.source} has labels in {quoted(named)} and checked predictions in {quoted(answers.column)}. "
            "Copy them into one column, or leave --label-column out."
        )
    table, column = _with_checked(table, rest, answers, marked, named)
    blank = [row[column] is None or row[column] == "" for row in table.rows]
    return drop_rows(table, ["whose prediction is not checked" if own else None for own in blank])


def as_pool(table: Table) -> Table:
    """Rows that we have answered are still unlabelled, but for those that a person has checked or corrected."""
    table = flattened(table)
    if not (found := find_answers(table)):
        return table
    answers, marked = _checked_answers(table, found)
    notice(f"{table.source}: {quoted(answers.column)} holds predictions from adapt-hf, which do not count as labels.")
    return _with_checked(table, _without(table, found), answers, marked, None)[0]


def _checked_answers(table: Table, found: list[Answers]) -> tuple[Answers, list[bool]]:
    """The answers that the marks are about, and which rows have one."""
    if (column := find_column(table, None, [CHECKED])) is None:
        return found[-1], [False] * len(table.rows)
    before = [one for one in found if table.columns.index(one.column) < table.columns.index(column)]
    return (before or found[:1])[-1], [label_key(row[column]) not in _UNCHECKED for row in table.rows]


def _without(table: Table, found: list[Answers]) -> Table:
    """The rows as `predict` was given them."""
    ours = {name for one in found for name in one.columns} | {find_column(table, None, [CHECKED])}
    return with_rows(table, [{name: unguarded(row[name]) for name in row if name not in ours} for row in table.rows])


def _with_checked(
    table: Table, rest: Table, answers: Answers, marked: list[bool], named: str | None
) -> tuple[Table, str]:
    """`rest` with the checked and the corrected answers among its labels, and the column of those."""
    usual = "label" if answers.field == "value" else answers.field
    column = answers.column if named else find_column(rest, None, [usual, "label", "labels"]) or usual
    cells: list[Any] = []
    for row, own, place, *vouched in zip(table.rows, rest.rows, table.places, marked, answers.edited, strict=True):
        cell, earlier = unguarded(row[answers.column]), own.get(column)
        cell = label_names(cell) if answers.field == "labels" else cell
        if cell_text(earlier).strip() and any(vouched) and _keys(earlier) != _keys(cell):
            raise AdaptError(
                f"{table.source}, {place}: the row has {quoted(earlier)} in {quoted(column)}, but "
                f"{quoted(cell)} was checked or typed in {quoted(answers.column)}. Make the two agree."
            )
        cells.append(cell if any(vouched) else earlier)
    if taken := sum(bool(edited or mark) for edited, mark in zip(answers.edited, marked, strict=True)):
        notice(f"{table.source}: {counted(taken, 'checked or corrected prediction')} taken as labels.")
    return with_column(rest, column, cells), column


def _keys(cell: Any) -> set[str]:
    return set(map(label_key, label_names(cell)))
