"""Rows as the user stored them, before any column has a meaning."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Self

from ..options import DataOptions as DataOptions


@dataclass(frozen=True)
class Table:
    """One split of the user's data.

    Attributes:
        source: The file, folder or dataset, as messages name it.
        columns: The column names as written.
        rows: One dict a row, with every column. Cells of text formats are strings, exactly as typed.
        places: Where each row is, such as `line 12`.
        class_names: The names behind each integer-coded (`ClassLabel`) column.
        folder: The folder that relative paths in the cells start from.
        for_scoring: Whether its labels will be matched to a model's, and so need not look like classes by themselves.
        class_columns: Columns that are known to hold classes, however seldom their values repeat.
        joins_title: Whether a title is read with the body when no option names the text.
    """

    source: str
    columns: list[str]
    rows: list[dict[str, Any]]
    places: list[str]
    class_names: dict[str, list[str]] = field(default_factory=dict)
    folder: str | None = None
    for_scoring: bool = False
    class_columns: tuple[str, ...] = ()
    joins_title: bool = True

    def where(self, kept: Sequence[bool]) -> Self:
        """The rows for which `kept` is true."""
        return replace(self, rows=list(compress(self.rows, kept)), places=list(compress(self.places, kept)))
