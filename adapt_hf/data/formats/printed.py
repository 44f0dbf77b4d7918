"""Lists in a text cell, as JSON, Python or NumPy print them."""

import ast
import json
import re
from typing import Any

from ..cells import plain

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


def _literal(text: str) -> Any:
    return ast.literal_eval(_NUMPY.sub(lambda found: (found[1] or "") + "," * bool(found[2]), text))
