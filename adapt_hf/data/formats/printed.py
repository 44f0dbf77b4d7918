"""Lists in a text cell, as JSON, Python or NumPy print them."""

import ast
import json
import re
from typing import Any

from ..cells import plain
from ..limits import MAX_DEPTH

_OBJECT = re.compile(r"""\[?\s*\{\s*["']""")
# NumPy, and so `Dataset.to_csv`, puts no comma between items, and wraps an inner list as `array([...], dtype=...)`.
_NUMPY = re.compile(
    r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\d\]})]|\.\.\.)(\s++(?![,:\]})]))?|\barray(?=\()|,\s*+dtype=[^)]*+"""
)


def written_list(cell: Any) -> list[Any] | None:
    """The cell's list, or None if it holds something else. Where NumPy abridged it, an item is `...`."""
    if isinstance(cell, str) and (text := cell.strip()).startswith("[") and text.endswith("]"):
        for parse in (json.loads, _literal):
            try:
                return list(parse(text))
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    cell = plain(cell)
    return list(cell) if isinstance(cell, list | tuple) else None


def written_value(cell: Any) -> Any:
    """The object, or list of objects, that a text cell spells. Any other cell is returned as it is."""
    if isinstance(cell, str) and _OBJECT.match(cell) and (found := written_list(f"[{cell.strip()}]")):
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
