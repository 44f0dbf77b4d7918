"""Excel workbooks."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ...errors import AdaptError
from ..cells import Record, cell_text
from ..columns import LABEL_NAMES, NOT_READ, name_key
from ..table import DataOptions
from .grid import HEAD_ROWS, GridRow, grid_records, is_blank, known_names
from .textfile import open_bytes

NAMES_SHEET, ANSWERS_SHEET, COMMENTS = "drop-down", "predictions", "cell comments"
# What Excel puts before a comment for the programs that know no threads.
_THREADED = re.compile(r"(?s)^\[Threaded comment\].*?Comment:")


def sheet_records(path: Path, options: DataOptions, predicting: bool) -> tuple[dict[str, Iterator[Record]], list[str]]:
    """The records of each visible sheet that is not empty, the likeliest first, and the names of the rounds among them.

    A sheet of classes with their descriptions is a guide for those who label, unless there is no other.
    """
    ranks = {}
    for sheet in _open(path).worksheets:
        head = list(islice((cells for _, cells in _rows(sheet, path) if not is_blank(cells)), HEAD_ROWS))
        if head and sheet.sheet_state == "visible":
            is_ours = any(cell.endswith(NOT_READ) for cells in head for cell in cells)
            known = min(2, max(known_names(cells, options) for cells in head))
            ranks[sheet] = is_ours, bool(known), not _is_guide(head), known
    sheets = sorted(ranks, key=ranks.__getitem__, reverse=True)
    read = partial(grid_records, source=str(path), options=options, ragged=True, predicting=predicting)
    ours = [one.title for one in sheets if ranks[one][0]]
    records = {
        one.title: read((_with_comments if one.title in (*ours, ANSWERS_SHEET) else _rows)(one, path)) for one in sheets
    }
    return records, ours


def _with_comments(sheet: Any, path: Path) -> Iterator[GridRow]:
    """The rows of one of our sheets, with the comments on their cells in a last column, like any other notes."""
    with open_bytes(path) as stream, zipfile.ZipFile(io.BytesIO(stream.read())) as archive:
        has_comments = any("comment" in name.lower() for name in archive.namelist())
    if not has_comments:  # only the slow reader sees them
        yield from _rows(sheet, path)
        return
    grid = [(list(map(_shown, cells)), cells) for cells in _open(path, read_only=False)[sheet.title].iter_rows()]
    header = next((texts for texts, _ in grid if any(text.endswith(NOT_READ) for text in texts)), grid[0][0])
    at = next((at for at, name in enumerate(header) if name.removesuffix(NOT_READ) == COMMENTS), len(header))
    for number, (texts, cells) in enumerate(grid, 1):
        texts += [COMMENTS * (texts is header)] * (at == len(texts))
        if texts is not header and not is_blank(texts):
            said = (_THREADED.sub("", cell.comment.text).strip() for cell in cells if cell.comment)
            texts[at] = " | ".join(filter(None, [texts[at], *said]))
        yield f"row {number}", texts


def _is_guide(head: list[list[str]]) -> bool:
    """Whether the sheet has a column of labels, none of which repeats."""
    for number, cells in enumerate(head):
        keys = list(map(name_key, cells))
        if (labels := next((keys.index(name) for name in LABEL_NAMES if name in keys), None)) is not None:
            names = [own[labels] for own in head[number + 1 :] if not is_blank(own[labels : labels + 1])]
            return 0 < len(names) == len(set(names))
    return False


def offered_names(path: Path) -> dict[str, str | None]:
    """The names in the drop-down of a workbook that we wrote, with their descriptions."""
    book = _open(path)
    rows = islice(_rows(book[NAMES_SHEET], path), 1, None) if NAMES_SHEET in book else []
    return {cells[0]: "".join(cells[1:2]) or None for _, cells in rows if not is_blank(cells[:1])}


def _open(path: Path, read_only: bool = True) -> Any:
    import openpyxl

    with open_bytes(path) as stream:
        content = io.BytesIO(stream.read())
    try:
        with warnings.catch_warnings(action="ignore"):
            return openpyxl.load_workbook(content, read_only=read_only, data_only=True)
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
