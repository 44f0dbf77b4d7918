"""The labels' names and descriptions as training rows."""

from collections.abc import Mapping
from typing import Any

from ..data.examples import Examples
from ..data.label_list import name_texts

# A name is repeated for every ten rows of a class, up to this many times.
MOST_NAME_ROWS = 4


def named_rows(source: str, texts: Mapping[str, str], several: bool, columns: dict[str, str], repeats: int) -> Examples:
    rows: list[dict[str, Any]] = [{"text": text, "label": [name] if several else name} for name, text in texts.items()]
    places = [f"the name of {row['label']}" for row in rows]
    return Examples(source, rows * repeats, places * repeats, rows * repeats, list(texts), columns)


def rows_of_names(examples: Examples, listed: Mapping[str, str | None]) -> Examples | None:
    """For the labels that have rows, and the `listed` ones. A description stands in for its label's name."""
    several = isinstance(examples.rows[0]["label"], list)
    present = set().union(*examples.column("label")) if several else set(examples.column("label"))
    texts = name_texts({name: listed.get(name) for name in sorted(present.union(listed))})
    repeats = min(MOST_NAME_ROWS, max(1, len(examples) // (10 * len(present))))
    return named_rows(examples.source, texts, several, examples.columns, repeats) if texts else None
