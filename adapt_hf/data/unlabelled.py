"""Data without labels: the columns that only look like them, what to tell the user, and scoring such data in parts."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from ..console import notice
from ..errors import AdaptError
from .cells import cell_text, counted
from .columns import column_list
from .examples import Examples
from .table import Table

ADVICE = "If the rows are not labelled yet, `adapt-hf suggest` picks the ones worth labelling."
LEARNING = "With `train --unlabelled DATA`, the model learns from such rows too."
_SAMPLE_ROWS = 1000
# More different days than this are not classes, whatever the column is called.
_FEW_DAYS = 6
_DATE = re.compile(
    r"\d{4}[-/.年]\d\d?[-/.月]\d\d?(?!\.?\d)|\d\d?([-/.])\d\d?\1\d{2,4}(?!\d)|\d\d?:\d\d"
    r"|(\w+,? )?(\d\d?\.?[ -][^\W\d]{3,}\.?|[^\W\d]{3,}\.? \d\d?),?[ -]\d{4}"
)
# As Excel and Unix count time, or as 20240301.
_COUNTED_TIME = re.compile(r"\d{5,}(\.\d+)?")
_TIME_NAME = re.compile(
    r"(?i)(.*[\W_])?(date|time|datetime|timestamp|day|created|received|sent|updated|opened|at|on|datum|fecha|data|tarih)"
    r"([\W_].*)?|.*(?-i:[a-z](Date|Time|At))|日期|日付|дата"
)
_ADDRESS = re.compile(r".*\S@\S+\.\w|https?://")
_PERSON_NAME = re.compile(r"(?i)(from|sender|author|user|customer|client|e-?mail|phone)([\s_-]?(name|address|number))?")


class NoLabelledRows(AdaptError):
    """A table with no row that has both an input and a label."""


class UnclearLabels(AdaptError):
    """A table in which any of several columns could hold labels, or none."""


def is_metadata(table: Table, column: str) -> bool:
    """Whether the column says when a row came or from whom, as the columns of an inbox do."""
    values = list(islice(filter(None, (cell_text(row[column]).strip() for row in table.rows)), _SAMPLE_ROWS))
    different = len(set(values))

    def mostly(pattern: re.Pattern[str]) -> bool:
        return sum(bool(pattern.match(value[:100])) for value in values) > 0.8 * len(values)

    if _TIME_NAME.fullmatch(column) and (mostly(_DATE) or mostly(_COUNTED_TIME)):
        return True
    if mostly(_DATE):
        return different > min(_FEW_DAYS, len(values) / 2)
    return different > len(values) / 2 and (mostly(_ADDRESS) or bool(_PERSON_NAME.fullmatch(column)))


def no_labels(table: Table) -> NoLabelledRows:
    return NoLabelledRows(
        f"{table.source} looks unlabelled: its columns are {column_list(table.columns)}. `adapt-hf suggest` picks the "
        "rows worth labelling. If a column does hold the labels, name it with --label-column."
    )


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
