"""The tables that `suggest` writes, after a person has filled in some of their labels."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ...console import notice
from ..cells import cell_text, quoted, unguarded
from ..columns import GUESS, find_column
from ..scored import NoLabelledRows
from ..table import DataOptions, Table
from .editing import left_out, with_column
from .printed import written_list

LABEL, BETWEEN_LABELS = "label", ";"


def wrote(table: Table, options: DataOptions) -> bool:
    return GUESS in table.columns


def inputs(table: Table, options: DataOptions) -> Table:
    """Without the apostrophe that kept a text from running as a formula. JSON never had one."""
    if table.folder is None or ".json" in Path(table.source).name.lower():
        return table
    return replace(table, rows=[{name: unguarded(cell) for name, cell in row.items()} for row in table.rows])


def labelled(table: Table, options: DataOptions) -> Table:
    """The rows that have a label. A blank cell is never a text without entities."""
    table = inputs(table, options)
    if options.label_column is not None and find_column(table, None, [options.label_column]) is None:
        return table
    column = find_column(table, options.label_column, [LABEL]) or LABEL
    cells = [row.get(column) for row in table.rows]
    blank = [not cell_text(cell).strip() for cell in cells]
    if all(blank):
        raise NoLabelledRows(
            f"{table.source} has no labels yet. Fill in its column {quoted(column)} and save the file. "
            f"The column {quoted(GUESS)} does not count: copy over the guesses that are right."
        )
    if options.task in (None, "multilabel") and (several := next(filter(_has_several, cells), None)):
        if options.task is None:
            notice(f"{table.source}: {quoted(several)} is read as a list of labels. For one class, use --task text.")
        table = with_column(table, column, [None if none else _names(c) for c, none in zip(cells, blank, strict=True)])
    if options.blank_labels != "none":
        table = left_out(table, ["not labelled yet" if none else None for none in blank])
    # Rows are picked to differ, so each may well have a class of its own.
    return replace(table, class_columns=(column,))


def _has_several(cell: Any) -> bool:
    return isinstance(cell, str) and BETWEEN_LABELS in cell and written_list(cell) is None


def _names(cell: Any) -> list[Any]:
    names = written_list(cell)
    return [name.strip() for name in cell_text(cell).split(BETWEEN_LABELS) if name.strip()] if names is None else names
