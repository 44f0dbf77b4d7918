"""CoNLL files: one word a line, and an empty line between sentences."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from ...console import notice
from ...errors import AdaptError
from ...runtime.schemes import OUTSIDE, TAG_FORMS, is_tag, is_type, lacks_prefixes
from ..table import DataOptions, Table

_SNIFFED_LINES = 2000
_PHRASE_TYPES = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "NC", "VC", "PC"}
_WORD_HEADINGS = {"word", "words", "token", "tokens", "form", "text"}


class _Line(NamedTuple):
    number: int
    cells: list[str]
    after_gap: bool


def looks_like_conll(lines: list[str]) -> bool:
    """Whether these lines hold one word and its tag each. A few bad lines pass, so that the reader can name them."""
    found = list(_content(lines[:_SNIFFED_LINES]))
    if not found:
        return False
    rows = _usual_rows(found)
    has_gaps = any(line.after_gap for line in found[1:])
    plain = [line for line in found if not line.cells[0].startswith("#")]
    has_other_header = not has_gaps and any(line.cells is not rows[0] for line in plain[:1])
    if has_other_header or 2 * len(rows) < len(plain):
        return False
    if sum(any(" " in cell for cell in cells[:2]) for cells in rows) > 0.3 * len(rows):
        return False
    return any(
        has_gaps or any(len(cells[column]) > 1 and is_tag(cells[column]) for cells in rows)
        for column in _tag_columns(rows)
    )


def read_conll(lines: Iterable[str], source: str, options: DataOptions, size: int | None = None) -> Iterator[Table]:
    """One row a sentence, with its words under `tokens` and its tags, as written, under `tags`.

    With a `size`, they come in tables of that many sentences, and the first table settles the layout.
    The text and label columns of the options count from 0, and then name the table's columns too.
    """
    blocks = _blocks(_content(lines), size)
    found = next(blocks)
    if not found:
        raise AdaptError(f"{source} has no words. Write one word and its tag a line.")
    rows = _usual_rows(found)
    width = len(rows[0])
    headings = [cell.lower() for cell in rows[0]]
    if _WORD_HEADINGS.intersection(headings) and width > 1 and not any(map(is_tag, headings)):
        found = [line for line in found if line.cells is not rows[0]]
        rows = rows[1:]
    else:
        headings = []
    numbered = width > 2 and all(cells[0].isdecimal() for cells in rows)

    usual_word = next((i for i, name in enumerate(headings) if name in _WORD_HEADINGS), int(numbered))
    word = _named_column(options.text_column, "--text-column", headings, width, source, usual_word)
    tag = _named_column(options.label_column, "--label-column", headings, width, source, None)
    if tag is None and width > 1:
        tag = _entity_column(rows, source)

    columns = {options.text_column or "tokens": word, options.label_column or "tags": tag}
    kept = {name: column for name, column in columns.items() if column is not None}
    bare = tag is not None and lacks_prefixes(cells[tag] for cells in rows)
    is_valid = (lambda cell: is_tag(cell) or is_type(cell)) if bare else is_tag
    for block in chain([found], blocks):
        words = _without_comments(block, width, tag, is_valid)
        for line in words:
            _check(line, width, tag, is_valid, source)
        sentences = _sentences(words, numbered)
        if sentences or block is found:
            yield Table(
                source=source,
                columns=list(kept),
                rows=[{name: [line.cells[i] for line in one] for name, i in kept.items()} for one in sentences],
                places=[f"line {one[0].number}" for one in sentences],
            )


def _blocks(lines: Iterable[_Line], size: int | None) -> Iterator[list[_Line]]:
    block: list[_Line] = []
    gaps = 0
    for line in lines:
        if line.after_gap and gaps == size:
            yield block
            block, gaps = [], 0
        gaps += line.after_gap
        block.append(line)
    yield block


def _content(lines: Iterable[str]) -> Iterator[_Line]:
    after_gap = True
    for number, line in enumerate(lines, start=1):
        if not line.strip() or line.startswith("-DOCSTART-"):
            after_gap = True
            continue
        line = line.rstrip(" \t\r\n")
        cells = [cell.strip(" ") for cell in line.split("\t")] if "\t" in line else re.split(" +", line.lstrip(" "))
        if cells[1:3] == ["-X-", "_"]:  # Label Studio leaves the spaces in a type's name
            cells[3:] = [" ".join(cells[3:])]
        yield _Line(number, cells, after_gap)
        after_gap = False


def _usual_rows(found: list[_Line]) -> list[list[str]]:
    """The cells of the lines that are surely no comments and have the commonest number of columns."""
    rows = [line.cells for line in found if not line.cells[0].startswith("#")] or [line.cells for line in found]
    counts = Counter(map(len, rows))
    width = max(counts, key=lambda width: (counts[width], width > 1))
    return [cells for cells in rows if len(cells) == width]


def _tag_columns(rows: list[list[str]]) -> list[int]:
    columns = range(1, len(rows[0])) if rows else []
    return [i for i in columns if 2 * sum(is_tag(cells[i]) for cells in rows) >= len(rows)]


def _entity_column(rows: list[list[str]], source: str) -> int:
    """The first column of tags that is not CoNLL-2003's phrase chunks. Later ones hold nested entities."""
    candidates = _tag_columns(rows)
    if not candidates:
        raise AdaptError(f"{source} has no column of entity tags. {TAG_FORMS}")
    types = {i: [cells[i][2:] for cells in rows if cells[i] != OUTSIDE] for i in candidates}
    entity_columns = [i for i in candidates if 2 * sum(t in _PHRASE_TYPES for t in types[i]) <= len(types[i])]
    filled = [i for i in entity_columns if types[i]] or entity_columns or candidates
    if len(filled) > 1:
        notice(
            f"{source} has tags in {len(filled)} columns. Column {filled[0]} (counting from 0) is used; "
            f"--label-column {filled[1]} takes the next."
        )
    return filled[0]


def _named_column(
    name: str | None, flag: str, headings: list[str], width: int, source: str, usual: int | None
) -> int | None:
    if name is None or name in ("tokens", "tags"):
        return usual
    if name.lower() in headings:
        return headings.index(name.lower())
    if name.isdecimal() and int(name) < width:
        return int(name)
    raise AdaptError(f"{source} has no column {name!r}. In a CoNLL file, {flag} takes a number from 0 to {width - 1}.")


def _without_comments(found: list[_Line], width: int, tag: int | None, is_valid: Callable[[str], bool]) -> list[_Line]:
    """Words can start with # too, so a line that reads as a word and its tag is never a comment."""
    words = []
    after_gap = True
    for line in found:
        after_gap = after_gap or line.after_gap
        first, fits = line.cells[0], len(line.cells) == width
        is_word = fits and (tag is None or is_valid(line.cells[tag]))
        is_comment = first.split(" ")[0] == "#" or (first.startswith("#") and after_gap and not fits)
        if is_word or not is_comment:
            words.append(line._replace(after_gap=after_gap))
            after_gap = False
    return words


def _check(line: _Line, width: int, tag: int | None, is_valid: Callable[[str], bool], source: str) -> None:
    if len(line.cells) != width:
        raise AdaptError(
            f"{source}, line {line.number}: the other lines have {width} columns and this one has {len(line.cells)}. "
            "Give every word its tag, and separate the columns with tabs if a word holds a space."
        )
    if tag is not None and not is_valid(line.cells[tag]):
        raise AdaptError(f"{source}, line {line.number}: {line.cells[tag]!r} is not a tag. {TAG_FORMS}")


def _sentences(words: list[_Line], numbered: bool) -> list[list[_Line]]:
    """Split at the gaps. A file without gaps may number its words from the top of each sentence, or its sentences."""
    starts = [line.after_gap for line in words]
    if numbered and not any(starts[1:]) and all(line.cells[0].isdecimal() for line in words):
        steps = [after - before for before, after in pairwise(int(line.cells[0]) for line in words)]
        within = 0 if steps.count(0) > steps.count(1) else 1
        starts[1:] = [step != within for step in steps]
    sentences: list[list[_Line]] = []
    for line, starts_sentence in zip(words, starts, strict=True):
        if starts_sentence:
            sentences.append([])
        sentences[-1].append(line)
    return sentences
