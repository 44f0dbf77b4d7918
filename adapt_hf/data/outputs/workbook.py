"""Predictions as an Excel workbook."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from ...errors import AdaptError
from ..cells import quoted, whole_characters
from .jsonlines import to_json
from .rows import Row, flat_rows, gathered

MAX_ROWS = 1_048_575
MAX_COLUMNS = 16_384
MAX_CELL_CHARS = 32_767
# Excel spells what XML cannot hold as _x001B_, so a text that looks like such a spelling needs one too.
_ESCAPED = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def write_workbook(predictions: Iterable[dict[str, Any]], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def cell(value: Any) -> Any:
        value = _stored(value)
        if isinstance(value, str) and value.startswith(("=", "#")):  # openpyxl would store a formula or an error
            value = WriteOnlyCell(sheet, value)
            value.data_type = "s"
        return value

    with gathered(_within_limits(flat_rows(predictions)), path.parent) as grid:
        if len(grid.header) > MAX_COLUMNS:
            raise _too_large(f"The predictions have {len(grid.header):,} columns", f"{MAX_COLUMNS:,} columns")
        book = Workbook(write_only=True)
        sheet = book.create_sheet("predictions")
        sheet.freeze_panes = "A2"
        for cells in chain([grid.header], grid):
            sheet.append(list(map(cell, cells)))
    book.save(path)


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
            # To Excel, an emoji is two characters.
            if isinstance(text := _stored(value), str) and len(text.encode("utf-16-le")) > 2 * MAX_CELL_CHARS:
                raise _too_large(
                    f"In prediction {number:,}, {quoted(name)} is too long ({quoted(text, 30)})",
                    f"{MAX_CELL_CHARS:,} characters a cell",
                )
        yield own, answer


def _too_large(what: str, limit: str) -> AdaptError:
    return AdaptError(f"{what}: an .xlsx sheet holds at most {limit}. Give --output a .csv, .parquet or .jsonl file.")
