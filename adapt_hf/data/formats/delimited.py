"""CSV and TSV files, with whichever separator they were saved."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from ...errors import AdaptError
from ..cells import Record
from ..limits import MAX_ROW_CHARS
from ..table import DataOptions
from .grid import HEAD_ROWS, GridRow, grid_records, is_blank, known_names

_SEPARATORS = "\t,;|"
# Decoding refuses NUL, so with it as the separator each row is one cell.
_ONE_COLUMN = "\0"
_DECLARATION = re.compile(r'"?sep=([^\r\n])"?[,;\t]*\s*', re.IGNORECASE)


def delimited_records(
    lines: Callable[[], Iterator[str]], source: str, options: DataOptions, predicting: bool
) -> Iterator[Record]:
    """Records of a delimited file. `lines` starts from the top each time that it is called."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
    head = list(islice(lines(), 4 * HEAD_ROWS))
    declared = _DECLARATION.fullmatch(head[0]) if head else None
    skip = 1 if declared else 0
    separator = declared[1] if declared else _find_separator(head, options)

    def split(quoting: bool) -> Iterator[GridRow]:
        body = islice(lines(), skip, None)
        if not quoting:
            return ((f"line {n}", line.rstrip("\r\n").split(separator)) for n, line in enumerate(body, skip + 1))
        return _quoted_rows(body, separator, _is_spaced(head[skip:], separator), source, skip)

    rows = split(separator != "\t" or _uses_quoting(split))
    return grid_records(rows, source, options, ragged=False, predicting=predicting)


def has_header(head: list[str], options: DataOptions) -> bool:
    """Whether a text file opens as a table does, and not as plain lines."""
    if head and _DECLARATION.fullmatch(head[0]):
        return True
    first = _sample(head[:1], "\t")
    if first and len(first[0]) > 1 and (options.no_header or known_names(first[0], options)):
        return True
    return any(known_names(cells, options) > 1 for mark in _SEPARATORS for cells in _sample(head[:5], mark))


def _sample(head: list[str], separator: str) -> list[list[str]]:
    rows = []
    try:
        for cells in csv.reader(head, delimiter=separator, skipinitialspace=True):
            if not is_blank(cells):
                rows.append(cells)
    except csv.Error:
        pass  # The full read reports it, with its line.
    return rows


def _find_separator(head: list[str], options: DataOptions) -> str:
    """The separator that reveals known column names, or else the one that gives rows of the most even width."""
    samples = {separator: _sample(head, separator) for separator in _SEPARATORS}
    samples["\t"] = max(samples["\t"], [line.split("\t") for line in head if line.strip()], key=_evenness)
    if not options.no_header:
        for separator, rows in samples.items():
            if any(known_names(cells, options) > 1 for cells in rows[:HEAD_ROWS]):
                return separator
        for separator, rows in samples.items():
            if rows and len(rows[0]) > 1 and known_names(rows[0], options):
                return separator
        if any(known_names(cells, options) for cells in _sample(head, _ONE_COLUMN)[:1]):
            return _ONE_COLUMN
    best = max(samples, key=lambda separator: _evenness(samples[separator]))
    return best if _evenness(samples[best]) > 0.5 else _ONE_COLUMN


def _evenness(rows: list[list[str]]) -> float:
    """The share of rows that have the commonest width above one."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return max(widths.values()) / len(rows) if widths else 0.0


def _is_spaced(head: list[str], separator: str) -> bool:
    """Whether a space was typed after every separator of the first row."""
    first = next((line.rstrip() for line in head if separator in line), "")
    return separator != "\t" and 0 < first.count(separator) == first.count(separator + " ")


def _uses_quoting(split: Callable[[bool], Iterator[GridRow]]) -> bool:
    """Whether quotes in a tab-separated file wrap cells, as Excel writes it, or belong to the text, as in GLUE."""
    widths = {len(cells) for _, cells in split(False) if not is_blank(cells)}
    tabs = max(widths, default=1) - 1
    joined = False
    try:
        for _, cells in split(True):
            swallowed = any(cell.count("\t") >= tabs and ("\n" in cell or "\r" in cell) for cell in cells)
            joined = joined or swallowed or (len(cells) not in widths and not is_blank(cells))
    except AdaptError:
        return False
    # Where every line is a whole row, two stray quotes would join those between them into one cell.
    return not (joined and len(widths) == 1 and tabs > 0)


def _quoted_rows(lines: Iterable[str], separator: str, spaced: bool, source: str, skip: int) -> Iterator[GridRow]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=True)
    start = skip + 1
    try:
        for cells in reader:
            yield f"line {start}", cells
            start = skip + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise AdaptError(
                f"{source}, line {start}: a cell is longer than the limit of {MAX_ROW_CHARS:,} characters. "
                "Shorten it, or close its opening quote."
            ) from error
        raise AdaptError(
            f"{source}, line {start}: a cell opens with a double quote and does not end with one. "
            'Wrap the whole cell in quotes and double those inside it, as in """Yes"", she said".'
        ) from error
