"""Excel workbooks."""

import datetime
import io
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ...errors import AdaptError
from ..cells import Record, cell_text
from ..table import DataOptions
from .grid import HEAD_ROWS, GridRow, grid_records, is_blank, known_names
from .textfile import open_bytes

NAMES_SHEET = "drop-down"


def sheet_records(path: Path, options: DataOptions, predicting: bool) -> dict[str, Iterator[Record]]:
    """The records of each visible sheet that is not empty. Sheets with known column names come first."""
    found = []
    for sheet in _open(path).worksheets:
        head = list(islice((cells for _, cells in _rows(sheet, path) if not is_blank(cells)), HEAD_ROWS))
        if head and sheet.sheet_state == "visible":
            found.append((min(2, max(known_names(cells, options) for cells in head)), sheet))
    found.sort(key=lambda pair: -pair[0])
    return {
        sheet.title: grid_records(_rows(sheet, path), str(path), options, ragged=True, predicting=predicting)
        for _, sheet in found
    }


def offered_names(path: Path) -> dict[str, str | None]:
    """The names in the drop-down of a workbook that we wrote, with their descriptions."""
    book = _open(path)
    rows = islice(_rows(book[NAMES_SHEET], path), 1, None) if NAMES_SHEET in book else []
    return {cells[0]: "".join(cells[1:2]) or None for _, cells in rows if not is_blank(cells[:1])}


def _open(path: Path) -> Any:
    import openpyxl

    with open_bytes(path) as stream:
        content = io.BytesIO(stream.read())
    try:
        with warnings.catch_warnings(action="ignore"):
            return openpyxl.load_workbook(content, read_only=True, data_only=True)
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise.
        raise _damaged(path) from error


def _rows(sheet: Any, path: Path) -> Iterator[GridRow]:
    # Many programs record a wrong size, and openpyxl would stop there.
    sheet.reset_dimensions()
    try:
        for number, cells in enumerate(sheet.iter_rows(), 1):
            yield f"row {number}", [_shown(cell) for cell in cells]
    except Exception as error:
        raise _damaged(path) from error


def _shown(cell: Any) -> str:
    """The cell as Excel shows it, where its type would otherwise change the text."""
    from openpyxl.utils.escape import unescape

    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, int) and set(cell.number_format) == {"0"}:
        return f"{value:0{len(cell.number_format)}}"
    return cell_text(value)


def _damaged(path: Path) -> AdaptError:
    return AdaptError(
        f"{path} is not a readable Excel workbook: it is damaged, locked with a password or in another format. "
        "Save it again as .xlsx or as CSV UTF-8."
    )
