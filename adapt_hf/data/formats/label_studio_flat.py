"""Label Studio's CSV, TSV and JSON-MIN exports: a row an annotation, and a column a control."""

import re
from typing import Any

from ..cells import cell_text
from ..table import DataOptions, Table
from .editing import class_cells, left_out, with_column, without_columns
from .label_studio import answer_of, in_code_points, is_text_span
from .printed import written_list

_BOOKKEEPING = ("annotation_id", "annotator", "lead_time", "created_at", "updated_at", "agreement")
_WRAPPED = re.compile(r"""\s*\[?\{\s*["'](choices|taxonomy|rating|number)["']\s*:""")


def wrote(table: Table, options: DataOptions) -> bool:
    return _is_whole(table) or any(_answer(cell) is not None for row in table.rows for cell in row.values())


def labelled(table: Table, options: DataOptions) -> Table:
    whole = _is_whole(table)
    if whole:
        opened = [cell_text(row["annotation_id"]).strip() for row in table.rows]
        table = left_out(table, [None if one else "cancelled or not annotated in Label Studio" for one in opened])
        table = without_columns(table, set(_BOOKKEEPING) - {options.group_column, options.label_column})
    for column in table.columns:
        cells = [row[column] for row in table.rows]
        answers = [_answer(cell) for cell in cells]
        if any(isinstance(answer, list) for answer in answers):
            # One choice is written bare. In a whole export, a blank is an annotation that chose nothing.
            bare = [[cell] if cell_text(cell).strip() else [] if whole else None for cell in cells]
            chosen = [own if answer is None else answer for answer, own in zip(answers, bare, strict=True)]
            table = with_column(table, column, class_cells(table, chosen, options))
        elif any(answer is not None for answer in answers):
            numbers = [cell if answer is None else answer for answer, cell in zip(answers, cells, strict=True)]
            table = with_column(table, column, numbers)
        elif any((items := written_list(cell)) and is_text_span(items[0]) for cell in cells):
            spans = [in_code_points(written_list(row[column]) or [], row) or row[column] for row in table.rows]
            table = with_column(table, column, spans)
    return table


def _is_whole(table: Table) -> bool:
    return set(_BOOKKEEPING[:3]) <= set(table.columns)


def _answer(cell: Any) -> Any:
    """What a cell such as `{"choices": ["a", "b"]}` or `[{"rating": 4}]` says. None for any other cell."""
    if isinstance(cell, str) and _WRAPPED.match(cell):
        cell = written_list(cell.strip() if cell.lstrip()[0] == "[" else f"[{cell.strip()}]")
    value = cell[0] if isinstance(cell, list) and len(cell) == 1 else cell
    if not isinstance(value, dict) or len(value) != 1:
        return None
    try:
        return answer_of(value)
    except TypeError:  # some other field called `taxonomy`
        return None
