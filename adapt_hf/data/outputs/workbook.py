"""Predictions and other tables as Excel workbooks."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from ...errors import AdaptError
from ..cells import cell_text, quoted, whole_characters
from ..formats.workbook import ANSWERS_SHEET, NAMES_SHEET
from .jsonlines import to_json
from .rows import Row, flat_rows, gathered, parts_of_rows

MAX_ROWS = 1_048_575
MAX_COLUMNS = 16_384
MAX_CELL_CHARS = 32_767
_OTHER_FORMATS = ".csv, .parquet or .jsonl"
# Excel spells what XML cannot hold, and a carriage return, as _x001B_. So a text like that needs escaping too.
_ESCAPED = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


class TooLarge(AdaptError):
    """Rows that a workbook cannot hold."""


def write_workbook(predictions: Iterable[dict[str, Any]], path: Path) -> None:
    from openpyxl import Workbook

    with gathered(parts_of_rows(_within_limits(flat_rows(predictions))), path.parent) as grid:
        if len(grid.header) > MAX_COLUMNS:
            raise _too_large(f"The predictions have {len(grid.header):,} columns", f"{MAX_COLUMNS:,} columns")
        book = Workbook(write_only=True)
        sheet = book.create_sheet(ANSWERS_SHEET)
        sheet.freeze_panes = "A2"
        for cells in chain([grid.header], grid):
            sheet.append([_cell(sheet, value) for value in cells])
    book.save(path)


def add_sheet(book: Any, title: str, header: list[str], rows: list[list[Any]]) -> Any:
    """A sheet for people to work in: its header stays in view, its columns fit, and long texts wrap."""
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    if len(header) > MAX_COLUMNS or len(rows) > MAX_ROWS:
        raise _too_large("The table is too large", f"{MAX_ROWS:,} rows of {MAX_COLUMNS:,} columns", ".csv or .jsonl")
    sheet = book.create_sheet(title)
    sheet.freeze_panes = "A2"
    for cells in [header, *rows]:
        for name, value in zip(header, cells, strict=True):
            _check_length(value, f"In a row for the sheet, {quoted(name)}", ".csv or .jsonl")
        sheet.append([_cell(sheet, value) for value in cells])
    bold, wrapped = Font(bold=True), Alignment(wrap_text=True, vertical="top")
    for number, column in enumerate(sheet.iter_cols(), 1):
        longest = max(len(cell_text(cell.value)) for cell in column)
        sheet.column_dimensions[get_column_letter(number)].width = min(max(longest + 2, 10), 80)
        column[0].font = bold
        for cell in column:
            cell.alignment = wrapped
    return sheet


def add_drop_down(book: Any, sheet: Any, column: int, names: Mapping[str, str | None]) -> None:
    """Offer the names in a column, counted from 1, which also takes any other. They are kept in a hidden sheet."""
    from openpyxl.worksheet.datavalidation import DataValidation

    cells = next(sheet.iter_cols(column, column))
    for cell in cells:
        cell.number_format = "@"  # or a typed 1-2 would become a date
    if not names:
        return
    add_sheet(book, NAMES_SHEET, ["label", "description"], list(map(list, names.items()))).sheet_state = "hidden"
    choices = DataValidation("list", f"'{NAMES_SHEET}'!$A$2:$A${len(names) + 1}", allow_blank=True)
    choices.add(f"{cells[0].column_letter}2:{cells[0].column_letter}{max(2, len(cells))}")
    sheet.add_data_validation(choices)


def _cell(sheet: Any, value: Any) -> Any:
    from openpyxl.cell import WriteOnlyCell

    value = _stored(value)
    if isinstance(value, str) and value.startswith(("=", "#")):  # openpyxl would store a formula or an error
        value = WriteOnlyCell(sheet, value)
        value.data_type = "s"
    return value


def _stored(value: Any) -> Any:
    # Excel keeps 15 digits of a number, which would spoil a long id.
    if isinstance(value, list | tuple | dict) or (isinstance(value, int) and abs(value) >= 10**15):
        value = to_json(value)
    if isinstance(value, str):
        return _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", whole_characters(value))
    return value


def _within_limits(rows: Iterable[Row]) -> Iterator[Row]:
    """Refuses at the first row that does not fit, before the others are predicted."""
    for number, (own, answer) in enumerate(rows, 1):
        if number > MAX_ROWS:
            raise _too_large("There are too many predictions", f"{MAX_ROWS:,} rows below the header")
        for name, value in chain(own.items(), answer.items()):
            _check_length(value, f"In prediction {number:,}, {quoted(name)}")
        yield own, answer


def _check_length(value: Any, where: str, others: str = _OTHER_FORMATS) -> None:
    # To Excel, an emoji is two characters.
    if isinstance(text := _stored(value), str) and len(text.encode("utf-16-le")) > 2 * MAX_CELL_CHARS:
        raise _too_large(f"{where} is too long ({quoted(text, 30)})", f"{MAX_CELL_CHARS:,} characters a cell", others)


def _too_large(what: str, limit: str, others: str = _OTHER_FORMATS) -> TooLarge:
    return TooLarge(f"{what}: an .xlsx sheet holds at most {limit}. Give --output a {others} file.")
