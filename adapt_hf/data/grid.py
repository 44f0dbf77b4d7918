"""Rows of cells, from a delimited file or a worksheet, to records under their header."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from adapt_hf.console import notice
from adapt_hf.data.cells import Record, quoted
from adapt_hf.data.columns import LABEL_NAMES, PAIR_NAMES, TEXT_NAMES, name_key
from adapt_hf.data.table import DataOptions
from adapt_hf.errors import AdaptError, listed

GridRow = tuple[str, list[str]]

HEAD_ROWS = 50
_INPUTS = frozenset(map(name_key, chain(TEXT_NAMES, *PAIR_NAMES, ["tokens", "audio", "file", "path"])))
_OTHERS = frozenset(map(name_key, [*LABEL_NAMES, "id", "index"]))


def known_names(cells: Iterable[str], options: DataOptions) -> int:
    """How many different cells are usual column names, or ones that the user gave."""
    given = (options.text_column, options.pair_column, options.label_column, options.group_column)
    known = _INPUTS | _OTHERS | {name_key(str(name)) for name in given if name is not None}
    return len({name_key(cell) for cell in cells if len(cell) < 200} & known)


def is_blank(cells: Iterable[str]) -> bool:
    return not any(cell.strip() for cell in cells)


def grid_records(rows: Iterable[GridRow], source: str, options: DataOptions, *, ragged: bool) -> Iterator[Record]:
    """Records for the rows below the header. Blank rows are skipped.

    Args:
        ragged: Whether a row may reach past the header. In a delimited file that means a stray separator.
    """
    filled = (row for row in rows if not is_blank(row[1]))
    head = list(islice(filled, HEAD_ROWS))
    if not head:
        return
    if options.no_header:
        width = Counter(len(cells) for _, cells in head).most_common(1)[0][0]
        header, body = [str(number) for number in range(width)], head
    else:
        at = _header_index([cells for _, cells in head], options)
        if at:
            above = listed((f"{place} ({quoted(next(filter(str.strip, cells)))})" for place, cells in head[:at]), 3)
            notice(f"{source}: the header is on {head[at][0]}. Skipped above it: {above}.")
        header, body = [cell.strip() for cell in head[at][1]], head[at + 1 :]
    names = unique_names(header, source)
    last_named = max(number for number, name in enumerate(header) if name)
    repeats = []
    for place, cells in chain(body, filled):
        if not options.no_header and [cell.strip() for cell in cells] == header and known_names(header, options) > 1:
            repeats.append(place)
            continue
        if len(cells) > len(header) and not ragged and not is_blank(cells[last_named + 1 :]):
            raise AdaptError(
                f"{source}, {place}: the row has {len(cells)} cells, but the table has {len(header)} columns. "
                'Put "double quotes" around a text that contains the separator.'
            )
        row = {name: "" for name, written in zip(names, header, strict=True) if written}
        for number, cell in enumerate(cells):
            if number < len(header) and header[number]:
                row[names[number]] = cell
            elif cell.strip():
                row[str(number) if options.no_header else _unnamed(number)] = cell
        order = [name for name in names if name in row]
        yield place, {name: row[name] for name in chain(order, row)}
    if repeats:
        notice(f"{source}: skipped the header where it is repeated, on {listed(repeats)}.")


def unique_names(header: Sequence[str], source: str) -> list[str]:
    """A name for every column, including those whose name is blank or taken."""
    names: dict[str, None] = {}
    for number, written in enumerate(header):
        name = written or _unnamed(number)
        while name in names:
            name = f"{name} ({_unnamed(number)})"
        if written and name != written:
            notice(f"{source} has more than one column {quoted(written)}. The later one is called {quoted(name)}.")
        names[name] = None
    return list(names)


def _unnamed(number: int) -> str:
    return f"unnamed {number}"


def _header_index(head: list[list[str]], options: DataOptions) -> int:
    """The first row with two known column names, or else the first that is not a title."""
    for index, cells in enumerate(head):
        if known_names(cells, options) > 1:
            return index
    used = [[number for number, cell in enumerate(cells) if cell.strip()] for cells in head]
    if 2 * sum(len(numbers) > 1 for numbers in used) < len(used) - 1:
        return 0
    left = min(numbers[0] for numbers in used)
    titles = (numbers == [left] and not known_names(cells, options) for numbers, cells in zip(used, head, strict=True))
    return next((index for index, title in enumerate(titles) if not title), 0)
