"""Label columns that hold more than one class a row, or a number, and what a blank among them means."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ...console import notice
from ...errors import AdaptError, listed
from ..cells import cell_text, quoted
from ..labels import check_class_count, name_classes
from ..spelling import label_key, without_stray_separator
from ..table import Table
from ..unlabelled import LEARNING

LIST_MARKS = ";|\n,"
# So many rows without a tick at the end of a sheet are more than chance, if they also outnumber the others.
_LONG_TAIL = 10
_YES = frozenset(["1", "true", "yes", "y", "x", *"✓✔☑✅"])
_NO = frozenset(["0", "false", "no", "n", "☐"])
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)
_COMMA_NUMBER = re.compile(r"[-+]?\d+,\d+", re.ASCII)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_BRACKETED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|（[^（）]*）")
_LIST_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,'"][^,]*)""")
SKIP, NONE = "skip", "none"
ADVICE = {
    SKIP: f"If they are not labelled yet, give --blank-labels {SKIP} to leave them out.",
    NONE: f"If no label applies to them, give --blank-labels {NONE}.",
}
# Rows to score come in parts, and a short last part may be mostly blank by chance.
_FEW_BLANKS = 20


@dataclass(frozen=True)
class BlankRows:
    """Multi-label rows with nothing marked: either no label applies to them, or nobody has labelled them yet.

    `option` is `--blank-labels`. The rows in `no_text` are left out anyway, so they do not count.
    """

    table: Table
    option: str | None
    no_text: set[int]

    def resolve(
        self, labels: list[list[str]], rows: Iterable[int], missing: str, default: str, trust_default: bool
    ) -> list[list[str] | None]:
        """The labels, with None for the blank `rows` if they are to be left out.

        Args:
            missing: What those rows lack, for messages.
            default: The reading where the user gave none.
            trust_default: Whether the table supports that reading, so that a mostly blank one is not refused.
        """
        table, total = self.table, len(labels) - len(self.no_text)
        blank = [index for index in rows if index not in self.no_text]
        places = listed((table.places[index] for index in blank), 3)
        found = f"{table.source}: {len(blank):,} of {total:,} rows have {missing} ({places})"
        if self.option is None and not trust_default and len(blank) > max(total / 2, _FEW_BLANKS * table.for_scoring):
            raise AdaptError(f"{found}. {ADVICE[SKIP]} {ADVICE[NONE]}")
        skips = (self.option or default) == SKIP
        if blank:
            reading = "are left out as not labelled yet" if skips else "count as rows to which no label applies"
            advice = "" if self.option else f" {ADVICE[NONE if skips else SKIP]}"
            notice(f"{found}, and {reading}.{advice}" + f" {LEARNING}" * (skips and not table.for_scoring))
        left_out = set(blank if skips else ())
        return [None if index in left_out else names for index, names in enumerate(labels)]


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def is_comma_number(text: str) -> bool:
    return bool(_COMMA_NUMBER.fullmatch(text))


def is_flag_column(table: Table, column: str, share: float = 0.8) -> bool:
    """Whether the column holds yes and no. A few other cells pass, so that reading it can point at them."""
    counts = Counter(filter(None, (cell_text(row[column]).strip() for row in table.rows)))
    flags = sum(count for text, count in counts.items() if len(text) < 10 and label_key(text) in _YES | _NO)
    return flags > share * counts.total()


def as_list(cell: Any) -> list[Any] | None:
    """The items of a list, also of one written in a text cell as JSON, Python or NumPy print it."""
    if isinstance(cell, list | tuple):
        return list(cell)
    text = cell.strip() if isinstance(cell, str) else ""
    if not (text.startswith("[") and text.endswith("]")):
        return None
    try:
        return list(json.loads(text))
    except (ValueError, RecursionError):
        inside = text[1:-1]
        if all(map(is_number, inside.split())):
            return list(inside.split())
        return ["".join(groups).strip() for groups in _LIST_ITEM.findall(inside)]


def split_labels(texts: Iterable[str]) -> dict[str, list[str]]:
    """The labels in each cell, such as `billing; urgent`. A separator between brackets is part of a label."""
    cells = {text: without_stray_separator(text.strip()) for text in texts}
    outside = "".join(_BRACKETED.sub("", cell) for cell in cells.values())
    mark = next((mark for mark in LIST_MARKS if mark in outside), None)
    if mark is None:
        return {text: [cell] if cell else [] for text, cell in cells.items()}
    item = re.compile(f"(?:{_BRACKETED.pattern}|[^{mark}])+")
    parts = {text: [part for part in item.findall(cell) if part.strip()] for text, cell in cells.items()}
    parts = _with_own_commas(parts) if mark == "," else _with_typed_commas(parts)
    return {text: [part.strip() for part in own] for text, own in parts.items()}


def _with_typed_commas(cells: dict[str, list[str]]) -> dict[str, list[str]]:
    """Someone who types `billing; urgent` in one row may type `billing, urgent` in the next."""
    known = {label_key(part) for own in cells.values() for part in own}

    def split(part: str) -> list[str]:
        return part.split(",") if known.issuperset(map(label_key, part.split(","))) else [part]

    return {text: [name for part in own for name in split(part)] for text, own in cells.items()}


def _with_own_commas(cells: dict[str, list[str]]) -> dict[str, list[str]]:
    """Forms put commas between the ticked options, and an option such as `Bills, fees or refunds` has its own.

    Where options start with a capital, a part continues the one before if it never occurs without it. That one must
    always go on too: in lower case, or in this same way in several different cells.
    """
    if any(own[0].strip()[0].islower() for own in cells.values() if own):
        return cells
    counts = Counter(part.strip() for own in cells.values() for part in own)
    pairs = Counter(pair for own in cells.values() for pair in pairwise(map(str.strip, own)))
    lowered = Counter(first for first, second in pairs.elements() if second[0].islower())
    seconds = {
        second
        for (first, second), count in pairs.items()
        if count == counts[second] and (lowered[first] == counts[first] or count == counts[first] > 1)
    }

    joined: dict[str, list[str]] = {text: [] for text in cells}
    for text, own in cells.items():
        for part in own:
            joined[text].append(f"{joined[text].pop()},{part}" if part[0] == " " and part.strip() in seconds else part)
    return joined


def joins_labels(texts: set[str], tags: bool = False) -> bool:
    """Whether cells join labels that also occur alone, unlike a class that is called `Arts, Culture`.

    In a column of `tags`, it is enough that one of them also occurs in another cell. So it is with semicolons, and
    with commas that no space follows, unless that one only ever heads a cell, as in `Health; diet` and `Health; sport`.
    """
    lists = [list(map(label_key, parts)) for parts in split_labels(texts).values()]
    cells = set(map(frozenset, lists))
    shared = {part for part, count in Counter(part for parts in cells for part in parts).items() if count > 1}
    if tags or any(re.search(r";|\S,[^\W\d]", without_stray_separator(text.strip())) for text in texts):
        return bool(shared if tags else shared & {part for parts in lists for part in parts[1:] or parts})
    alone = {part for parts in cells if len(parts) == 1 for part in parts}
    return any(len(parts) > 1 and parts <= alone for parts in cells)


def read_label_lists(table: Table, column: str, blanks: BlankRows) -> tuple[list[list[str] | None], list[str]]:
    """Each row's classes, or None where it is not labelled, and the classes in order."""
    cells = [row[column] for row in table.rows]
    lists = [as_list(cell) for cell in cells]
    written_as_lists = any(items is not None for items in lists)
    split = split_labels(
        cell for cell, items in zip(cells, lists, strict=True) if isinstance(cell, str) and items is None
    )
    known = {label_key(item) for items in lists for item in items or ()}
    known |= {label_key(part) for cell, parts in split.items() if ";" in cell and known for part in parts}
    for index, cell in enumerate(cells):
        if lists[index] is None and label_key(cell):
            parts = (split_labels([cell]) if known else split)[cell] if isinstance(cell, str) else [cell]
            # Beside real lists, a bare text is one label unless it plainly joins others.
            joins = label_key(cell) not in known and (";" in str(cell) or known.issuperset(map(label_key, parts)))
            lists[index] = parts if joins or not known else [cell]
    values = [items or [] for items in lists]
    if column not in table.class_names and _are_indicators([items for items in lists if items is not None]):
        classes = [str(number) for number in range(max(map(len, values)))]
        labels = [[str(number) for number, item in enumerate(items) if label_key(item) == "1"] for items in values]
    else:
        labels, classes = name_classes(table, column, values)
    check_class_count(table, column, classes)
    hidden = [not own and list(map(label_key, items)) == ["-1"] for own, items in zip(labels, values, strict=True)]
    empty = [index for index, items in enumerate(lists) if items is None or hidden[index]]
    return blanks.resolve(
        labels, empty, f"nothing in {quoted(column)}", SKIP, trust_default=written_as_lists or any(hidden)
    ), classes


def read_flags(table: Table, columns: list[str], blanks: BlankRows | None) -> list[Any]:
    """The columns that each row ticks. Where others write their noes out, a wholly blank row is unlabelled."""
    marks = [[label_key(row[column]) for column in columns] for row in table.rows]
    for row, place in zip(marks, table.places, strict=True):
        for column, mark in zip(columns, row, strict=True):
            if mark and mark not in _YES | _NO:
                raise AdaptError(
                    f"{table.source}, {place}: {quoted(column)} holds {quoted(mark)}. "
                    "With one column a label, each cell must be 0 or 1. To read other columns, use --label-column."
                )
    labels = [[column for column, mark in zip(columns, row, strict=True) if mark in _YES] for row in marks]
    if blanks is None:
        return labels
    explicit = any(mark in _NO for row in marks for mark in row)
    if empty := [index for index, row in enumerate(marks) if not any(row) and index not in blanks.no_text]:
        return blanks.resolve(labels, empty, "no mark", SKIP if explicit else NONE, trust_default=explicit)
    # A spreadsheet saves an untouched check box as FALSE, so there only the place of such rows gives them away.
    tail = range(max((index + 1 for index, names in enumerate(labels) if names), default=0), len(labels))
    untouched = tail if len(tail) >= _LONG_TAIL and 2 * len(tail) > labels.count([]) else []
    return blanks.resolve(labels, untouched, "no tick and follow the last ticked row", NONE, trust_default=True)


def read_numbers(table: Table, column: str) -> list[float | None]:
    """Each row's number, written with a decimal point or a decimal comma, or None where its cell is empty."""
    texts = [cell_text(row[column]).strip().replace("−", "-") for row in table.rows]
    decimal_comma = any(is_comma_number(text) and not _THOUSANDS.fullmatch(text) for text in texts)
    numbers: list[float | None] = []
    for text, place in zip(texts, table.places, strict=True):
        written = text.replace(",", ".") if decimal_comma and "." not in text else text
        if text and not (is_number(written) and math.isfinite(float(written))):
            raise AdaptError(
                f"{table.source}, {place}: {quoted(text)} in the column {quoted(column)} is not a plain number. "
                "Write it as 1234.5, or leave it empty; if the labels are classes, use --task text."
            )
        numbers.append(float(written) if text else None)
    return numbers


def _are_indicators(lists: list[list[Any]]) -> bool:
    """Whether the lists are like [0, 1, 0], with a place for each class."""
    keys = [[label_key(item) for item in items] for items in lists]
    same_length = len({len(row) for row in keys}) == 1
    return same_length and all(len(row) > 1 and set(row) <= {"0", "1"} for row in keys)
