"""Predictions as CSV or TSV."""

import re
from array import array
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from ..cells import FORMULA
from .jsonlines import to_json
from .rows import Column, gathered, parts_of

_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def write_delimited(predictions: Iterable[dict[str, Any]], path: Path, separator: str) -> None:
    with gathered(parts_of(predictions), path.parent) as grid:
        _write_columns(grid.header, grid.batches(), path, separator, len(grid.inputs))


def write_separated(header: list[str], rows: Iterable[list[Any]], path: Path, separator: str = ",") -> None:
    _write_columns(header, [list(zip(*rows, strict=True))], path, separator, len(header))


def _write_columns(header: list[str], batches: Iterable[list[Column]], path: Path, separator: str, own: int) -> None:
    """The first `own` columns are the user's, whose numbers are spelled as Python spells them."""
    names: list[Column] = [[name] for name in header]
    # Without a byte-order mark, Excel reads a table in the local code page.
    with path.open("x", encoding="utf-8-sig", errors="replace", newline="") as file:
        for columns in chain([names], batches):
            texts = [
                _float_texts(cells) if number >= own and set(map(type, cells)) == {float} else _texts(cells, separator)
                for number, cells in enumerate(columns)
            ]
            file.write("".join([(line or '""') + "\r\n" for line in map(separator.join, zip(*texts, strict=True))]))


def _texts(cells: Column, separator: str) -> list[str]:
    """Quoted as the csv module would, which takes three times as long over a whole row."""
    texts = [
        cell if type(cell) is str and cell[:1].isalnum() else "" if cell is None else str(spreadsheet_text(cell))
        for cell in cells
    ]
    return [
        '"' + text.replace('"', '""') + '"'
        if separator in text or '"' in text or "\n" in text or "\r" in text
        else text
        for text in texts
    ]


def _float_texts(cells: Column) -> list[str]:
    """The same digits as `repr` gives, in a quarter of the time. `pa.array` would import pandas."""
    import pyarrow as pa

    numbers = pa.Array.from_buffers(pa.float64(), len(cells), [None, pa.py_buffer(array("d", cells))])
    return numbers.cast(pa.string()).to_pylist()


def spreadsheet_text(value: Any) -> Any:
    """The value for a table's cell, in a form that a spreadsheet does not run as a formula."""
    if isinstance(value, list | dict):
        return to_json(value)
    if isinstance(value, str) and FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value):
        return "'" + value
    return value
