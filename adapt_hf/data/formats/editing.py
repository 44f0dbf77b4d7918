"""The steps by which the labelling tools' readers make a plain table."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ...console import notice
from ...errors import AdaptError, listed
from ..cells import counted
from ..table import DataOptions, Table
from ..unlabelled import LEARNING

_UNLABELLED = re.compile("^not labelled|not annotated in")


def drop_rows(table: Table, reasons: Sequence[str | None]) -> Table:
    """The table without the rows that have a reason, such as `ignored in Prodigy`. Each is reported."""
    for reason in filter(None, dict.fromkeys(reasons)):
        places = [place for place, own in zip(table.places, reasons, strict=True) if own == reason]
        cure = f" {LEARNING}" * (bool(_UNLABELLED.search(reason)) and not table.for_scoring)
        notice(f"{table.source}: left out {counted(len(places), 'row')} {reason}: {listed(places)}.{cure}")
    if all(reasons):
        raise AdaptError(f"{table.source} has no finished row. Label some, and export it again.")
    return table.where([reason is None for reason in reasons])


def with_rows(table: Table, rows: Sequence[dict[str, Any]]) -> Table:
    columns = dict.fromkeys(name for row in rows for name in row)
    return replace(table, columns=list(columns), rows=[columns | row for row in rows])


def with_column(table: Table, name: str, cells: Iterable[Any]) -> Table:
    return with_rows(table, [row | {name: cell} for row, cell in zip(table.rows, cells, strict=True)])


def without_columns(table: Table, names: Iterable[str]) -> Table:
    gone = set(names)
    return with_rows(table, [{name: cell for name, cell in row.items() if name not in gone} for row in table.rows])


def class_cells(table: Table, chosen: Sequence[list[Any] | None], options: DataOptions) -> list[Any]:
    """Tools list a row's choices even where only one was allowed. If no row has two, that is one class a row.

    Rows to score stay lists, which either kind of model reads.
    """
    if table.for_scoring or options.task == "multilabel" or any(len(names or ()) > 1 for names in chosen):
        return list(chosen)
    return [names[0] if names else None for names in chosen]


def yes_or_no(name: str, applies: bool) -> str:
    """The two classes of a text that was judged for one label."""
    return name if applies else f"not {name}"
