"""The text that a model reads in a row: one field or several, at any depth."""

import re
from collections.abc import Iterable
from typing import Any

# An emoji of three or four bytes may be spelled out as its name.
TOKENS_AN_EXTRA_BYTE = 8


def field_names(recorded: str) -> list[str]:
    """The names in `subject,body`, as a model records them. A comma before a space is part of a name."""
    return re.split(r",(?! )", recorded)


def join_texts(texts: Iterable[str]) -> str:
    """One text from a row's several, such as a subject and a body."""
    return "\n".join(text for text in texts if text.strip())


def value_at(value: Any, path: str) -> Any:
    """What a path such as `fields.text` leads to, or None. In a list, it leads into each item, or to a numbered one."""
    if isinstance(value, list):
        first, _, rest = path.partition(".")
        if first.isdecimal():
            item = value[int(first)] if int(first) < len(value) else None
            return value_at(item, rest) if rest else item
        found = (value_at(item, path) for item in value)
        return [one for own in found for one in (own if isinstance(own, list) else [own]) if one is not None]
    if not isinstance(value, dict):
        return None
    if path in value:
        return value[path]
    # A key may have dots of its own.
    key = next((path[: dot.start()] for dot in re.finditer(r"\.", path) if path[: dot.start()] in value), None)
    return None if key is None else value_at(value[key], path[len(key) + 1 :])


def text_in(value: Any) -> str:
    """The text of a value, which may be a list of texts, or rich text such as `{"content": [{"text": "..."}]}`."""
    if isinstance(value, dict):
        parts = value.get("text") or value.get("content")
        inline = value.get("type") in ("paragraph", "heading") and isinstance(parts, list)
        return "".join(text_in(part) or " " for part in parts or ()) if inline else text_in(parts)
    if isinstance(value, list):
        return join_texts(map(text_in, value))
    if isinstance(value, float) and (value.is_integer() or value != value):
        return "" if value != value else str(int(value))
    return "" if value is None else str(value)


def row_text(row: dict[str, Any], recorded: str) -> str | None:
    """The text in the fields that a model has recorded, or None if the row has none of them."""
    names = [recorded] if recorded in row else field_names(recorded)
    values = [value_at(row, name) for name in names if name in row or value_at(row, name) is not None]
    return join_texts(map(text_in, values)) if values else None


def joined_texts(rows: list[dict[str, Any]]) -> list[str]:
    """Of checked rows, for measuring them."""
    return [row["text"] + row["text_pair"] if "text_pair" in row else row["text"] for row in rows]


def may_overflow(rows: list[dict[str, Any]], room: int) -> list[int]:
    """The rows that must be tokenized to know if they have over `room` tokens. ASCII has one a character at most."""
    return [
        index
        for index, text in enumerate(joined_texts(rows))
        if len(text) > room
        or (
            not text.isascii()
            and len(text) + TOKENS_AN_EXTRA_BYTE * (len(text.encode(errors="replace")) - len(text)) > room
        )
    ]
