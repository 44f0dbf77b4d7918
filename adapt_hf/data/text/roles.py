"""Which columns of a table hold the text, the second text and the labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from ...errors import AdaptError
from ..cells import cell_text, parse_object, quoted
from ..columns import (
    BODY_NAMES,
    GUESSED,
    LABEL_NAMES,
    NOT_READ,
    PAIR_NAMES,
    TEXT_NAMES,
    TITLE_NAMES,
    called,
    column_list,
    find_column,
    find_columns,
    known_paths,
    name_key,
)
from ..formats.nested import cells_at, leaf_paths
from ..spelling import label_key
from ..table import DataOptions, Table
from ..unlabelled import ADVICE, UnclearLabels, is_metadata, no_labels
from .targets import is_flag_column, is_number

_SAMPLE_ROWS = 1000
_ID_NAME = re.compile(r"(?i:(.*[\s_#-])?(q?id|idx|index|uuid|split)\d?)|.*[a-z]I[dD]")
_INDEX_NAMES = ("__index_level_0__", "Unnamed: 0", "#")
_NUMBERED_TAG = re.compile(r"(?i)(tags?|labels)[ _-]?\d+")
_JOINING = ", as in a,b for one text, or with --text-column and --pair-column for a pair"
_SCORE_NAMES = ("score", "rating", "stars", "similarity")


@dataclass(frozen=True)
class Roles:
    """The columns in use.

    Attributes:
        text: One column, or several whose cells are joined. So is `pair`, which is empty for single texts.
        labels: One column, or one for each label; none for unlabelled rows.
        inferred: Whether a column was chosen by its contents, which the user should hear about.
        unused_texts: Other columns that hold sentences.
        unused_flags: Other columns of mostly yes and no, where the labels may be one of several such.
    """

    text: list[str]
    pair: list[str]
    labels: list[str]
    inferred: bool
    unused_texts: list[str]
    unused_flags: list[str]


def find_roles(table: Table, options: DataOptions, labelled: bool) -> Roles:
    """Go by the user's options, then by usual names, then by elimination. Refuse what stays ambiguous."""
    text = find_columns(table, options.text_column, "--text-column")
    pair = find_columns(table, options.pair_column, "--pair-column")
    labels = find_columns(table, options.label_column, "--label-column") if labelled else []
    group = find_column(table, options.group_column, (), "--group-column") if labelled else None
    if len({*text, *pair, *labels}) < len([*text, *pair, *labels]):
        raise AdaptError(
            f"{table.source}: --text-column, --pair-column and --label-column must name different columns."
        )

    # Rows to predict may still have their labels, which must not be taken for a text.
    answers = [] if labelled else called(table.columns, [*LABEL_NAMES, str(options.label_column)])
    answers += [column for column in table.columns if column.endswith(NOT_READ)]
    answers += [column for column in table.columns if _is_parent(table, column)]
    title: list[str] = []

    def free() -> list[str]:
        taken = {*title, *text, *pair, group, *labels, *answers}
        return [column for column in table.columns if column not in taken]

    if not pair and options.task != "text":
        text, pair = _usual_pair(table, free(), text) or (text, [])
    wants_pair = options.task == "pair" and not pair
    if labelled and not labels:
        labels = _by_name(table, free(), LABEL_NAMES, "labels", "--label-column")
    if not text and not pair and not wants_pair and table.joins_title:
        title, text = _title_and_body(table, free(), needs_labels=labelled and not labels)
    text = text or _by_name(table, free(), TEXT_NAMES, "text", "--text-column")

    named_text = bool(text or title)
    inferred = not text or bool(title) or wants_pair or (labelled and not labels)
    if not text:
        found = [name for name in free() if _is_prose(table, name)] if title else _text_candidates(table, free())
        if len(found) != 1 + wants_pair and (found or not title):
            raise _unclear(
                table,
                "text",
                "--text-column" + " and --pair-column" * wants_pair + _JOINING * (len(found) > 1 and not wants_pair),
            )
        text = found[:1]
    if wants_pair:
        pair = _text_candidates(table, free())
        if len(pair) != 1:
            raise _unclear(table, "second text of each pair", "--pair-column")
    if labelled and not labels:
        labels = _label_candidates(table, free())
    if not named_text and not options.no_header:
        _refuse_missing_header(table, text[0], labels)
    # The label's usual name may be just one of several ticked columns.
    flags = []
    if labels and options.label_column is None and name_key(labels[0]) != "label" and is_flag_column(table, labels[0]):
        flags = [column for column in free() if is_flag_column(table, column, 0.4) and not _is_id(table, column)]
    titles = called(free(), TITLE_NAMES, nested=True) and _title_and_body(table, free(), needs_labels=False)[0]
    unused = _unread_texts(table, [*title, *text, *pair], free(), titles)
    return Roles(title + text, pair, labels, inferred or bool(flags), unused, flags)


def names_tags(column: str) -> bool:
    """Such a column holds the labels where none has a more usual name, however like sentences its cells look."""
    return name_key(column).rpartition(".")[2] in ("tags", "tag", "tag(s)")


def _usual_pair(table: Table, free: list[str], text: list[str]) -> tuple[list[str], list[str]] | None:
    for names in PAIR_NAMES:
        first = find_column(table, None, names[:1], "--text-column")
        second = find_column(table, None, names[1:], "--pair-column")
        if first and second in free and ([first] == text or (not text and first in free)) and _values(table, second):
            return [first], [second]
    return None


def _by_name(table: Table, free: list[str], usual: Sequence[str], role: str, flag: str) -> list[str]:
    """The column with the first usual name, or else the only one with any of them that is not empty."""
    # An annotation tool's answers come before a label that was imported with its task.
    found = called([name for name in free if not GUESSED.search(name)], usual, nested=not table.class_columns)
    found = called(found, usual[:1], nested=True) or [name for name in free if name in found]
    found = [name for name in found if _values(table, name)] or found[:1]
    if len(found) > 1:
        raise AdaptError(f"{table.source}: any of {column_list(found)} could hold the {role}. Name one with {flag}.")
    return found


def _title_and_body(table: Table, free: list[str], needs_labels: bool) -> tuple[list[str], list[str]]:
    """Columns such as `subject` and `body`, or `review_title` and `review_text`. Either may be missing."""
    names = (*BODY_NAMES, *TEXT_NAMES)
    bodies = called(free, names, nested=True)
    bodies = bodies or [name for name in free if called([name.removeprefix(_kind(name))], BODY_NAMES)]
    # An exact name such as `review` is also a kind, that of `review_title`.
    kinds = list(dict.fromkeys(_kind(body) or body for body in bodies))
    if len(kinds) > 1 and not called(bodies, names):
        kinds = []

    def holds_titles(column: str) -> bool:
        """A `subject` may also be a class, as at school."""
        values = _values(table, column)
        if not values or all(map(is_number, values)) or not _holds_text(table, column):
            return False
        if not _repeats(table, column):
            return True
        if needs_labels and not called(bodies, ("body", "description")) and _class_like(table, free) == [column]:
            return False
        return not all(value.isascii() and " " not in value for value in values)

    titles = called(free, [kind + name for kind in ("", *kinds) for name in TITLE_NAMES])
    titles = titles or [name for name in free if name.lower().endswith((" subject", "_subject"))]
    titles = sorted(filter(holds_titles, titles or called(free, TITLE_NAMES, not bodies)), key=partial(_repeats, table))
    if not titles:
        return [], []
    bodies = [name for name in bodies if name != titles[0]]
    own = [name for name in bodies if name_key(_kind(name) or name) == name_key(_kind(titles[0]))]
    bodies = own or called(bodies, BODY_NAMES)
    return titles[:1], ([name for name in bodies if _values(table, name)] or bodies)[:1]


def _kind(column: str) -> str:
    """All of a name but its last word: the `Ticket` of `Ticket Subject`."""
    words = re.fullmatch(r"(.*[\s_.-]|.*[a-z](?=[A-Z]))?.*", column, re.DOTALL)
    return (words and words[1]) or ""


def _is_parent(table: Table, column: str) -> bool:
    """Whether its cells are objects, whose fields are read by their paths."""
    cells = (parse_object(row[column]) for row in table.rows[:20])
    has_paths = any(name.startswith(f"{column}.") for name in table.columns)
    return (has_paths or not called([column], (*TEXT_NAMES, *LABEL_NAMES), nested=True)) and any(
        isinstance(cell, dict) for cell in cells
    )


def _unread_texts(table: Table, read: list[str], free: list[str], titles: list[str]) -> list[str]:
    """The columns and paths with running text, but for copies of what is read."""
    rows, inside = table.rows[:_SAMPLE_ROWS], tuple(f"{name}." for name in read)
    paths = [path for path in leaf_paths(replace(table, rows=rows[:100]))[:200] if not path.startswith(inside)]
    cells = {name: [row[name] for row in rows] for name in (*read, *free)}
    cells |= {path: cells_at(rows[:100], path) for path in paths}

    def is_unread(name: str) -> bool:
        own = replace(table, rows=[{name: cell} for cell in cells[name]])
        is_copy = any(cells[name] == cells[other][: len(cells[name])] for other in read)
        return not is_copy and (name in titles or (_is_prose(own, name) and not is_metadata(own, name)))

    return list(filter(is_unread, [*free, *paths]))


def _values(table: Table, column: str) -> list[str]:
    """The first filled cells of a column."""
    texts = (cell_text(row[column]).strip() for row in table.rows)
    return list(islice((text for text in texts if text not in ("", "[]")), _SAMPLE_ROWS))


def _is_id(table: Table, column: str) -> bool:
    values = _values(table, column)
    counts_up = len(values) > 3 and values in ([str(start + n) for n in range(len(values))] for start in (0, 1))
    return counts_up or column in _INDEX_NAMES or bool(_ID_NAME.fullmatch(column))


def _holds_text(table: Table, column: str) -> bool:
    cells = [row[column] for row in table.rows[:_SAMPLE_ROWS]]
    written = sum(isinstance(cell, str) and cell.startswith(("[{", "[[", '["', "['", '{"', "{'")) for cell in cells)
    return written <= len(cells) / 2 and not any(isinstance(cell, list | dict | bytes) for cell in cells)


def _is_prose(table: Table, column: str) -> bool:
    """Whether the cells are mostly different, and mostly several words or a stretch of a script without spaces."""
    if not _holds_text(table, column):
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
    found = _filled(table, [name for name in free if not GUESSED.search(name)])
    flags = [column for column in found if is_flag_column(table, column)]
    if len(flags) > 1:
        return flags
    scores = [column for column in found if name_key(column) in _SCORE_NAMES]
    if len(scores) == 1 and {"sentence1", "sentence2"} <= set(table.columns):
        return scores
    if len(tags := list(filter(names_tags, found))) == 1:
        return tags
    if len(tags := list(filter(_NUMBERED_TAG.fullmatch, free))) > 1 and set(tags) & set(found):
        return tags
    found = [column for column in found if not _is_prose(table, column) or _repeats(table, column)]
    if all(is_metadata(table, column) for column in found) and not _lacks_header(table):
        raise no_labels(table)
    if len(found) != 1:
        if empty := [name for name in free if names_tags(name) and not _values(table, name)]:
            raise AdaptError(
                f"{_unclear(table, 'labels', '--label-column')} The column {quoted(empty[0])} is empty. {ADVICE}"
            )
        error = AdaptError if _lacks_header(table) else UnclearLabels
        raise error(f"{_unclear(table, 'labels', '--label-column')} {ADVICE}")
    return found


def _class_like(table: Table, free: list[str]) -> list[str]:
    return [name for name in _filled(table, free) if _repeats(table, name) and not is_metadata(table, name)]


def _repeats(table: Table, column: str) -> bool:
    values = _values(table, column)
    return len(set(values)) <= len(values) / 2


def _header_is_a_row(table: Table, columns: Sequence[str]) -> bool:
    """Whether a column's name is also one of its values."""
    return any(label_key(column) in set(map(label_key, _values(table, column))) for column in columns)


def _lacks_header(table: Table) -> bool:
    return table.columns[0] != "0" and table.folder is not None and _header_is_a_row(table, table.columns)


def _heads_numbers(table: Table, column: str) -> bool:
    values = _values(table, column)
    return len(values) > 1 and not re.search(r"\d", column) and all(value[0].isdigit() for value in values)


def _refuse_missing_header(table: Table, text: str, labels: list[str]) -> None:
    # A form's headings are whole questions too, but a word above its dates or numbers is no example.
    if table.folder is None or any(_heads_numbers(table, column) for column in table.columns):
        return
    if len(labels) == 1:
        missing = _header_is_a_row(table, labels) or is_number(labels[0]) or (len(text.split()) > 3 and text[-1] == ".")
    else:
        missing = not labels and (len(text.split()) > 2 or text.endswith((".", "?", "!", "。")))
    if missing:
        raise AdaptError(
            f"{table.source}: the first row ({column_list(table.columns)}) looks like an example, not a header. "
            "Pass --no-header; or, if it is the header or the sheet was sorted, name the columns with --text-column "
            "and --label-column."
        )


def _unclear(table: Table, role: str, flag: str) -> AdaptError:
    numbered = table.columns[0] == "0"
    columns = column_list(known_paths(table))
    if numbered:
        columns = ", ".join(f"{column} ({quoted(table.rows[0][column], 25)})" for column in table.columns[:20])
    return AdaptError(
        f"{table.source}: cannot tell which column holds the {role}. The columns are {columns}; choose with {flag}."
        + " If the first row is an example and not a header, pass --no-header and give column numbers from 0."
        * _lacks_header(table)
    )
