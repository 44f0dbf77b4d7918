"""One cell of a table, whatever type its format gave it."""

import math
import re
from typing import Any

Record = tuple[str, dict[str, Any]]
"""A row's place in its source, and its cells by column."""

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


def cell_text(value: Any) -> str:
    """The cell as a person would type it. A missing value is empty, and a whole number has no `.0`."""
    if value is None:
        return ""
    if isinstance(value, float):
        if math.isnan(value):
            return ""
        return str(int(value)) if value.is_integer() else repr(value)
    return str(value)


def whole_characters(text: str) -> str:
    """JSON can spell half of an emoji, which UTF-8 cannot hold and no tokenizer accepts."""
    return _HALF_CHARACTER.sub("\ufffd", text)


def unguarded(cell: Any) -> Any:
    """The cell without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") and FORMULA.match(cell.lstrip("'")) else cell


def plain(value: Any) -> Any:
    """NumPy's scalars and arrays as Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


def quoted(value: Any, limit: int = 50) -> str:
    """The start of a cell, on one line, for a message."""
    text = value if isinstance(value, str) else cell_text(value)
    return repr(text if len(text) <= limit else text[: limit - 1] + "…")


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
