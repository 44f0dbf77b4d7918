"""Rows of cells, from a delimited file or a worksheet, to records under their header."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, compress, islice

from ...console import notice
from ...errors import AdaptError, listed
from ..cells import Record, counted, quoted
from ..columns import GUESS, LABEL_NAMES, PAIR_NAMES, TEXT_NAMES, TITLE_NAMES, name_key, unique_names, unnamed
from ..table import DataOptions
from .surveys import lists_choices

GridRow = tuple[str, list[str]]

HEAD_ROWS = 50
_MOST_TITLES = 10
# A header that was sorted in among the rows is looked for this far down.
_SORTED_ROWS = 20_000
_SURE_NAMES = frozenset(["text", "message", "body", "label"])
_INPUTS = frozenset(map(name_key, chain(TEXT_NAMES, TITLE_NAMES[:3], *PAIR_NAMES, ["tokens", "audio", "file", "path"])))
_OTHERS = frozenset(map(name_key, [*LABEL_NAMES, "id", "index", GUESS]))
_TOTALS = ("total", "totals", "grand total", "sum", "summe", "gesamt")
_AMOUNT = re.compile(r"-?[\d.,]+")


def known_names(cells: Iterable[str], options: DataOptions) -> int:
    """How many different cells are usual column names, or ones that the user gave."""
    given = (options.text_column, options.pair_column, options.label_column, options.group_column)
    known = (
        _INPUTS
        | _OTHERS
        | {name_key(one) for name in given if name is not None for one in (str(name), *str(name).split(","))}
    )
    return len({name_key(cell) for cell in cells if len(cell) < 500} & known)


def is_blank(cells: Iterable[str]) -> bool:
    return not "".join(cells).strip()


def grid_records(
    rows: Iterable[GridRow], source: str, options: DataOptions, *, ragged: bool, predicting: bool
) -> Iterator[Record]:
    """Records for the rows below the header. Blank rows are skipped.

    Args:
        ragged: Whether a row may reach past the header. In a delimited file that means a stray separator.
        predicting: Whether a single column keeps its blank rows, so that answers line up with it.
    """
    gaps: dict[str | None, list[str]] = {}
    filled = _filled(rows, gaps)
    head = list(islice(filled, HEAD_ROWS))
    if not head:
        return
    if any(GUESS in cells for _, cells in head):  # a round has a header, even if its pool has none
        options = replace(options, no_header=False)
    if options.no_header:
        width = Counter(len(cells) for _, cells in head).most_common(1)[0][0]
        header, body = [str(number) for number in range(width)], head
    else:
        at = _sorted_in(head, _header_index([cells for _, cells in head], options), filled, options)
        titles = at and _count_titles([cells for _, cells in head], at, [place in gaps for place, _ in head])
        if at:
            above = listed((f"{place} ({quoted(next(filter(str.strip, own)))})" for place, own in head[:titles]), 3)
            skipped = f" Skipped above it: {above}." * (titles > 0)
            kept = f" Read as examples: {counted(at - titles, 'row')} above it." * (titles < at)
            notice(f"{source}: the header is on {head[at][0]}.{skipped}{kept}")
        header, body = [cell.strip() for cell in head[at][1]], head[titles:at] + head[at + 1 :]
    names = unique_names(header)
    if repeated := [quoted(name) for name, count in Counter(filter(None, header)).items() if count > 1]:
        notice(f"{source} has more than one column {listed(repeated)}. The later ones have their number added.")
    last_named = max(number for number, name in enumerate(header) if name)
    if body and lists_choices(dict(zip(names, body[0][1], strict=False))):
        last_named = len(header) - 1
    # A column without a name counts only where it has a value.
    used = [bool(name) or any(not is_blank(cells[n : n + 1]) for _, cells in body) for n, name in enumerate(header)]
    blank_row = dict.fromkeys(compress(names, used), "")
    may_repeat = not options.no_header and known_names(header, options) > 1
    repeats, spilled, plain_width = [], [], len(header) if all(header) else None

    def blanks_above(place: str | None) -> list[Record]:
        gap = gaps.pop(place, [])
        return [(empty, dict(blank_row)) for empty in gap] if predicting and len(blank_row) == 1 else []

    for place, cells in _without_total(chain(body, filled), source):
        if gaps:
            yield from blanks_above(place)
        if len(cells) == plain_width and cells[0].strip() != header[0]:  # nothing below applies
            yield place, dict(zip(names, cells))  # noqa: B905 (a keyword doubles its time)
            continue
        if may_repeat and [cell.strip() for cell in cells] == header:
            repeats.append(place)
            continue
        if len(cells) > len(header) and not ragged and not is_blank(cells[last_named + 1 :]):
            raise AdaptError(
                f"{source}, {place}: the row has {len(cells)} cells, but the table has {len(header)} columns. "
                'Put "double quotes" around a text that contains the separator.'
            )
        if not ragged and not options.no_header and not is_blank(cells[last_named + 1 :]):
            spilled.append(place)
        names += [str(n) if options.no_header else unnamed(n) for n in range(len(names), len(cells))]
        own = {name: cell for name, cell in zip(names, cells, strict=False) if name in blank_row or cell.strip()}
        yield place, blank_row | own
    if not ragged:
        yield from blanks_above(None)
    if spilled:
        notice(
            f"{source}: there are cells past the last named column on {listed(spilled)}. "
            'If they are the rest of a text, put "double quotes" around it.'
        )
    if repeats:
        notice(f"{source}: skipped the header where it is repeated, on {listed(repeats)}.")


def _filled(rows: Iterable[GridRow], gaps: dict[str | None, list[str]]) -> Iterator[GridRow]:
    """The rows that are not blank. `gaps` gets the places of the blank ones above each, and under None those below all.

    At the end, an empty line is no row. The `""` that pandas writes for an empty text is one.
    """
    gap: list[str] = []
    written = 0
    for place, cells in rows:
        if is_blank(cells):
            gap.append(place)
            written = len(gap) if cells == [""] else written
        else:
            if gap:
                gaps[place], gap, written = gap, [], 0
            yield place, cells
    gaps[None] = gap[:written]


def _without_total(rows: Iterator[GridRow], source: str) -> Iterator[GridRow]:
    """The rows, without a last one that only sums the others."""
    last = next(rows, None)
    if last is None:
        return
    for row in rows:
        yield last
        last = row
    first, *others = [cell.strip() for cell in last[1] if cell.strip()]
    if first.lower().rstrip(":") in _TOTALS and others and all(map(_AMOUNT.fullmatch, others)):
        notice(f"{source}: skipped the totals on {last[0]}.")
    else:
        yield last


def _sorted_in(head: list[GridRow], at: int, below: Iterator[GridRow], options: DataOptions) -> int:
    """Where the header is, if the row `at` is an example because the sheet was sorted. `head` grows to reach it."""

    def own_cells(rows: list[GridRow]) -> list[list[str]]:
        """Each row's cells that no other has in that column. Those that repeat are classes, whatever they say."""
        counts = Counter(cell for cells in {tuple(cells) for _, cells in rows} for cell in enumerate(cells))
        return [[cell for n, cell in enumerate(cells) if counts[n, cell] == 1 and cell.strip()] for _, cells in rows]

    own, cells = own_cells(head)[at], [cell for cell in head[at][1] if cell.strip()]
    surely = len(own) < len(cells) or any(cell[0].isdigit() for cell in cells)
    if known_names(own, options) or not (surely or any(len(cell.split()) > 2 or len(cell) > 25 for cell in cells)):
        return at
    head += islice(below, _SORTED_ROWS)
    for index, own in enumerate(own_cells(head)):
        named = (surely or len(head[index][1]) == 1) and not _SURE_NAMES.isdisjoint(map(str.lower, own))
        if named or known_names(own, options) > 1:
            return index
    return at


def _count_titles(head: list[list[str]], at: int, after_gap: list[bool]) -> int:
    """How many of the rows above the header are titles, and not examples that sorting has put there."""
    below = [cells for cells in head[at + 1 :] if cells != head[at]]
    values = {(n, cell) for cells in below for n, cell in enumerate(cells) if cell.strip()}
    shapes = set(map(_shape, below))

    def is_like_those_below(cells: list[str]) -> bool:
        shape = _shape(cells)
        numbered = shape in shapes and len(shape) > 2 and any(is_number for _, is_number in shape)
        return numbered or (len(shape) > 1 and not values.isdisjoint(enumerate(cells)))

    alike = [index for index, cells in enumerate(head[:at]) if is_like_those_below(cells)]
    if after_gap[at] and len(alike) < 2 and at <= _MOST_TITLES:
        return at
    if not alike and (at > _MOST_TITLES or not below or _is_sorted(head[max(at - 1, 0) :])):
        alike = [at - 1]
    first = min(alike, default=at)
    while 0 < first < at and not after_gap[first]:
        first -= 1
    return max(first, 0)


def _shape(cells: list[str]) -> tuple[tuple[int, bool], ...]:
    """Which cells are filled, and which of those are short with a digit, as ids and dates are."""
    filled = ((n, cell) for n, cell in enumerate(cells) if cell.strip())
    return tuple((n, len(cell.split()) < 4 and any(map(str.isdigit, cell))) for n, cell in filled)


def _is_sorted(rows: list[list[str]]) -> bool:
    """Whether a column is in order over enough rows to rule out chance. Spreadsheets sort by letters and digits."""
    for column in zip(*rows, strict=False):
        keys = [re.sub(r"[^\w ]", "", cell.lower()) for cell in column]
        if len(keys) > 9 and all(keys[:3]) and (keys := list(filter(None, keys))) in (sorted(keys), sorted(keys)[::-1]):
            return True
    return False


def _header_index(head: list[list[str]], options: DataOptions) -> int:
    """The first row that has known column names, or else the first that is not a title."""
    used = [[number for number, cell in enumerate(cells) if cell.strip()] for cells in head]
    widest = max(map(len, used))
    text = name_key(str(options.text_column or "text"))
    known = [known_names(cells, options) for cells in head]
    names_text = [text in map(name_key, cells) for cells in head[:5]]
    # Classes are also called `question` or `review`, so weak evidence does not overrule a first row that could do.
    if known[0] and len(used[0]) == widest > 1:
        return next((index for index, named in enumerate(names_text) if named and known[index] > 1), 0)
    for index, count in enumerate(known):
        below_titles = widest == 1 or all(len(numbers) < len(used[index]) for numbers in used[:index])
        if count > 1 or (index < len(names_text) and names_text[index] and len(used[index]) == widest and below_titles):
            return index
    if 2 * sum(len(numbers) > 1 for numbers in used) < len(used) - 1:
        return 0
    left = min(numbers[0] for numbers in used)
    titles = (numbers == [left] and not known_names(cells, options) for numbers, cells in zip(used, head, strict=True))
    return next((index for index, title in enumerate(titles) if not title), 0)
