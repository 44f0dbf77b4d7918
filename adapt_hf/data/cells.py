"""One cell of a table, whatever type its format gave it, and lists and objects that are written in one as text."""

import ast
import json
import math
import re
from typing import Any

from .limits import MAX_DEPTH

Record = tuple[str, dict[str, Any]]
"""A row's place in its source, and its cells by column."""

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_OBJECT = re.compile(r"""\[?\s*\{\s*["']""")
# NumPy, and so `Dataset.to_csv`, puts no comma between items, and wraps an inner list as `array([...], dtype=...)`.
_NUMPY = re.compile(
    r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\d\]})]|\.\.\.)(\s++(?![,:\]})]))?|\barray(?=\()|,\s*+dtype=[^)]*+"""
)


def cell_text(value: Any) -> str:
    """The cell as a person would type it. A missing value is empty, and a whole number has no `.0`."""
    if value is None:
        return ""
    if isinstance(value, float):
        if math.isnan(value):
            return ""
        return str(int(value)) if value.is_integer() else repr(value)
    return str(value)


def is_filled(cell: Any) -> bool:
    return isinstance(cell, dict | bytes | list) or bool(cell_text(cell).strip())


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


def parse_list(cell: Any) -> list[Any] | None:
    """The cell's list, or None if it holds something else. Where NumPy abridged it, an item is `...`."""
    if isinstance(cell, str) and (text := cell.strip()).startswith("[") and text.endswith("]"):
        for parse in (json.loads, _literal):
            try:
                return list(parse(text))
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    cell = plain(cell)
    return list(cell) if isinstance(cell, list | tuple) else None


def parse_object(cell: Any) -> Any:
    """The object, or list of objects, that a text cell spells. Any other cell is returned as it is."""
    if isinstance(cell, str) and _OBJECT.match(cell) and (found := parse_list(f"[{cell.strip()}]")):
        return cell if is_too_deep(found[0]) else found[0]
    return cell


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = {id(one): one for one in level if isinstance(one, dict | list)}.values()
        if not nested:
            return False
        level = [inner for one in nested for inner in (one.values() if isinstance(one, dict) else one)]
    return True


def _literal(text: str) -> Any:
    return ast.literal_eval(_NUMPY.sub(lambda found: (found[1] or "") + "," * bool(found[2]), text))
