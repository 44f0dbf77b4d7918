"""Which columns of a table hold the text, the second text and the labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from ...errors import AdaptError
from ..cells import cell_text, quoted
from ..columns import LABEL_NAMES, NOT_READ, PAIR_NAMES, TEXT_NAMES, column_list, find_column, name_key
from ..spelling import label_key
from ..table import DataOptions, Table
from ..unlabelled import ADVICE, is_bookkeeping, no_labels
from .targets import is_flag_column, is_number

_SAMPLE_ROWS = 1000
_ID_NAME = re.compile(r"(?i:(.*[\s_#-])?(q?id|idx|index|uuid|split)\d?)|.*[a-z]I[dD]")
_INDEX_NAMES = ("__index_level_0__", "Unnamed: 0", "#")
_SCORE_NAMES = ("score", "rating", "stars", "similarity")


@dataclass(frozen=True)
class Roles:
    """The columns in use.

    Attributes:
        labels: One column, or one for each label; none for unlabelled rows.
        inferred: Whether a column was chosen by its contents, which the user should hear about.
        unused_texts: Other columns that hold sentences.
        unused_flags: Other columns of mostly yes and no, where the labels may be one of several such.
    """

    text: str
    pair: str | None
    labels: list[str]
    inferred: bool
    unused_texts: list[str]
    unused_flags: list[str]


def find_roles(table: Table, options: DataOptions, labelled: bool) -> Roles:
    """Go by the user's options, then by usual names, then by elimination. Refuse what stays ambiguous."""
    text = find_column(table, options.text_column, (), "--text-column")
    pair = find_column(table, options.pair_column, (), "--pair-column")
    labels = _named_labels(table, options.label_column) if labelled else []
    group = find_column(table, options.group_column, (), "--group-column") if labelled else None
    if (text is not None and text in (pair, *labels)) or (pair is not None and pair in labels):
        raise AdaptError(
            f"{table.source}: --text-column, --pair-column and --label-column must name different columns."
        )

    # Rows to predict may still have their labels, which must not be taken for a text.
    answers = [] if labelled else [column for column in table.columns if name_key(column) in map(name_key, LABEL_NAMES)]
    answers += [column for column in table.columns if column.endswith(NOT_READ)]

    def free() -> list[str]:
        return [column for column in table.columns if column not in (text, pair, group, *labels, *answers)]

    if pair is None and options.task != "text":
        text, pair = _usual_pair(table, free(), text) or (text, None)
    if text is None:
        text = _by_name(table, free(), TEXT_NAMES, "text", "--text-column")
    if labelled and not labels:
        label = _by_name(table, free(), LABEL_NAMES, "labels", "--label-column")
        labels = [] if label is None else [label]

    named_text = text is not None
    wants_pair = options.task == "pair" and pair is None
    inferred = not named_text or wants_pair or (labelled and not labels)
    if text is None:
        found = _text_candidates(table, free())
        if len(found) != 1 + wants_pair:
            raise _unclear(table, "text", "--text-column" + " and --pair-column" * (len(found) > 1 or wants_pair))
        text = found[0]
    if wants_pair:
        found = _text_candidates(table, free())
        if len(found) != 1:
            raise _unclear(table, "second text of each pair", "--pair-column")
        pair = found[0]
    if labelled and not labels:
        labels = _label_candidates(table, free())
    if not named_text and not options.no_header:
        _refuse_missing_header(table, text, labels)
    # The label's usual name may be just one of several ticked columns.
    flags = []
    if labels and options.label_column is None and name_key(labels[0]) != "label" and is_flag_column(table, labels[0]):
        flags = [column for column in free() if is_flag_column(table, column, 0.4) and not _is_id(table, column)]
    prose = [column for column in free() if _is_prose(table, column)]
    return Roles(text, pair, labels, inferred or bool(flags), prose, flags)


def names_tags(column: str) -> bool:
    """Such a column holds the labels where none has a more usual name, however like sentences its cells look."""
    return name_key(column) in ("tags", "tag", "tag(s)")


def _named_labels(table: Table, named: str | None) -> list[str]:
    if named is None:
        return []
    whole = name_key(str(named)) in map(name_key, table.columns)
    names = [str(named)] if whole else str(named).split(",")
    return [str(find_column(table, name, (), "--label-column")) for name in names]


def _usual_pair(table: Table, free: list[str], text: str | None) -> tuple[str, str] | None:
    for names in PAIR_NAMES:
        first = find_column(table, None, names[:1], "--text-column")
        second = find_column(table, None, names[1:], "--pair-column")
        if first and second in free and (first == text or (text is None and first in free)) and _values(table, second):
            return first, second
    return None


def _by_name(table: Table, free: list[str], usual: Sequence[str], role: str, flag: str) -> str | None:
    """The column with the first usual name, or else the only one with any of them."""
    keys = [name_key(name) for name in usual]
    found = [column for column in free if name_key(column) in keys]
    found = [column for column in found if name_key(column) == keys[0]] or found
    if len(found) > 1:
        raise AdaptError(f"{table.source}: any of {column_list(found)} could hold the {role}. Name one with {flag}.")
    return found[0] if found else None


def _values(table: Table, column: str) -> list[str]:
    """The first filled cells of a column."""
    texts = (cell_text(row[column]).strip() for row in table.rows)
    return list(islice(filter(None, texts), _SAMPLE_ROWS))


def _is_id(table: Table, column: str) -> bool:
    values = _values(table, column)
    counts_up = len(values) > 3 and values in ([str(start + n) for n in range(len(values))] for start in (0, 1))
    return counts_up or column in _INDEX_NAMES or bool(_ID_NAME.fullmatch(column))


def _is_prose(table: Table, column: str) -> bool:
    """Whether the cells are mostly different, and mostly several words or a stretch of a script without spaces."""
    if any(isinstance(row[column], list | dict | bytes) for row in table.rows[:_SAMPLE_ROWS]):
        return False
    values = _values(table, column)
    wordy = sum(
        len(re.findall(r"[^\W\d]\S*", value[:200])) > 2 or sum(char > "\u0e00" for char in value[:200]) > 7
        for value in values
    )
    return wordy >= len(values) / 2 and len(set(values)) > len(values) / 4


def _filled(table: Table, free: list[str]) -> list[str]:
    """The columns with values, ids aside. A nameless one with few, as stray separators make, is a last resort."""
    found = [column for column in free if _values(table, column) and not _is_id(table, column)]
    few = min(len(table.rows), _SAMPLE_ROWS) / 2
    return [name for name in found if not name.startswith("unnamed ") or len(_values(table, name)) > few] or found


def _text_candidates(table: Table, free: list[str]) -> list[str]:
    filled = _filled(table, free)
    filled = [column for column in filled if not names_tags(column)] or filled
    worded = [column for column in filled if not all(map(is_number, _values(table, column)))]
    varied = [column for column in worded if len(set(values := _values(table, column))) > len(values) / 2]
    prose = [column for column in worded if _is_prose(table, column)]
    return prose or (varied if len(varied) == 1 else worded)


def _label_candidates(table: Table, free: list[str]) -> list[str]:
    """Several yes-or-no columns, or the only column that could hold labels."""
    found = _filled(table, free)
    flags = [column for column in found if is_flag_column(table, column)]
    if len(flags) > 1:
        return flags
    scores = [column for column in found if name_key(column) in _SCORE_NAMES]
    if len(scores) == 1 and {"sentence1", "sentence2"} <= set(table.columns):
        return scores
    if len(tags := list(filter(names_tags, found))) == 1:
        return tags
    found = [column for column in found if not _is_prose(table, column) or _repeats(table, column)]
    if all(is_bookkeeping(table, column) for column in found) and not _lacks_header(table):
        raise no_labels(table)
    if len(found) != 1:
        raise AdaptError(f"{_unclear(table, 'labels', '--label-column')} {ADVICE}")
    return found


def _repeats(table: Table, column: str) -> bool:
    values = _values(table, column)
    return len(set(values)) <= len(values) / 2


def _header_is_a_row(table: Table, columns: Sequence[str]) -> bool:
    """Whether a column's name is also one of its values."""
    return any(label_key(column) in set(map(label_key, _values(table, column))) for column in columns)


def _lacks_header(table: Table) -> bool:
    return table.columns[0] != "0" and table.folder is not None and _header_is_a_row(table, table.columns)


def _refuse_missing_header(table: Table, text: str, labels: list[str]) -> None:
    if table.folder is None:
        return
    if len(labels) == 1:
        missing = _header_is_a_row(table, labels) or is_number(labels[0]) or (len(text.split()) > 3 and text[-1] == ".")
    else:
        missing = not labels and (len(text.split()) > 2 or text.endswith((".", "?", "!", "。")))
    if missing:
        raise AdaptError(
            f"{table.source}: the first row ({column_list(table.columns)}) looks like an example, not a header. "
            "Pass --no-header; or, if it is the header, name the columns with --text-column and --label-column."
        )


def _unclear(table: Table, role: str, flag: str) -> AdaptError:
    numbered = table.columns[0] == "0"
    columns = column_list(table.columns)
    if numbered:
        columns = ", ".join(f"{column} ({quoted(table.rows[0][column], 25)})" for column in table.columns[:20])
    return AdaptError(
        f"{table.source}: cannot tell which column holds the {role}. The columns are {columns}; choose with {flag}."
        + " If the first row is an example and not a header, pass --no-header and give column numbers from 0."
        * _lacks_header(table)
    )
