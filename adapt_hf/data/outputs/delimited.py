"""Predictions as CSV or TSV."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..cells import FORMULA
from .jsonlines import to_json
from .rows import flat_rows, gathered

_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def write_delimited(predictions: Iterable[dict[str, Any]], path: Path, separator: str) -> None:
    with gathered(flat_rows(predictions), path.parent) as grid:
        write_separated(grid.header, grid, path, separator)


def write_separated(header: list[str], rows: Iterable[list[Any]], path: Path, separator: str = ",") -> None:
    # Without a byte-order mark, Excel reads a table in the local code page.
    with path.open("x", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(map(spreadsheet_text, header))
        writer.writerows(map(spreadsheet_text, cells) for cells in rows)


def spreadsheet_text(value: Any) -> Any:
    """The value for a table's cell, in a form that a spreadsheet does not run as a formula."""
    if isinstance(value, list | dict):
        return to_json(value)
    if isinstance(value, str) and FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value):
        return "'" + value
    return value
