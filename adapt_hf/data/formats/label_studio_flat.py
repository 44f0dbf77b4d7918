"""Label Studio's CSV, TSV and JSON-MIN exports: a row an annotation, and a column a control."""

import re
from typing import Any

from ..cells import cell_text
from ..columns import name_key
from ..table import DataOptions, Table
from .editing import class_cells, left_out, with_column, without_columns
from .label_studio import answer_of, in_code_points, is_text_span
from .printed import written_list

_BOOKKEEPING = set(map(name_key, ["annotation_id", "annotator", "lead_time", "created_at", "updated_at", "agreement"]))
_WRAPPED = re.compile(r"""\s*\[?\{\s*["'](choices|taxonomy|rating|number)["']\s*:""")


def wrote(table: Table, options: DataOptions) -> bool:
    cells = (cell for row in table.rows for cell in row.values())
    return _opened(table) is not None or any(_answer(cell) is not None or _has_spans(cell) for cell in cells)


def labelled(table: Table, options: DataOptions) -> Table:
    if whole := _opened(table):
        opened = [cell_text(row[whole]).strip() for row in table.rows]
        table = left_out(table, [None if one else "cancelled or not annotated in Label Studio" for one in opened])
        named = {name_key(str(options.group_column)), name_key(str(options.label_column))}
        table = without_columns(table, [name for name in table.columns if name_key(name) in _BOOKKEEPING - named])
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
        elif any(map(_has_spans, cells)):
            spans = [in_code_points(written_list(row[column]) or [], row) or row[column] for row in table.rows]
            table = with_column(table, column, spans)
    return table


def _opened(table: Table) -> str | None:
    """In a whole export, the column that is blank where nobody answered."""
    names = {name_key(name): name for name in table.columns}
    return names.get("annotationid") if {"annotator", "leadtime"} <= names.keys() else None


def _has_spans(cell: Any) -> bool:
    return any(map(is_text_span, (written_list(cell) or [])[:1]))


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
