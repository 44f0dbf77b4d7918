"""Data without labels: the columns that only look like them, and what to tell the user."""

import re
from itertools import islice

from .cells import cell_text
from .columns import column_list
from .scored import NoLabelledRows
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


def is_bookkeeping(table: Table, column: str) -> bool:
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
