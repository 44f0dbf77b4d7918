"""Rows to score, read a part at a time. Whether they have labels at all is known only after the last part."""

from collections.abc import Callable, Iterable, Iterator

from ..console import notice
from ..errors import AdaptError
from .cells import counted
from .examples import Examples
from .table import Table


class NoLabelledRows(AdaptError):
    """A table with no row that has both an input and a label."""


class UnclearLabels(AdaptError):
    """A table in which any of several columns could hold labels, or none."""


def scored_parts(tables: Iterable[Table], read: Callable[[Table], Examples]) -> Iterator[Examples]:
    """The parts that have labels. Refuses data without any, and targets that are all the -1 of a hidden test split."""
    rows, hidden, unlabelled, refusal = 0, True, 0, None
    for table in tables:
        try:
            part = read(table)
        except NoLabelledRows as error:
            unlabelled, refusal = unlabelled + len(table.rows), error
            continue
        rows, hidden = rows + len(part), hidden and all(row.get("label") == -1 for row in part.rows)
        yield part
    if refusal and not rows:
        raise refusal
    if unlabelled:
        notice(f"{table.source}: also left out {counted(unlabelled, 'row')} in stretches without any label.")
    if hidden and rows > 1:
        raise AdaptError(
            f"{table.source}: every label is -1, which is how a test split hides its labels. "
            "Score on labelled rows, such as the validation split."
        )
