"""Unlabelled rows from a source of any size: the different ones, or a fair sample of them."""

import hashlib
import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ..console import each_notice_once, notice, without_notices
from ..errors import AdaptError, listed
from ..runtime.words import word_offsets
from .cells import counted, is_filled, quoted
from .columns import names_in, recorded_options
from .entities.rows import word_lists
from .examples import Examples, input_keys
from .formats.nested import with_flat_columns
from .readers import SPEECH, TAGGING, TEXT, Reader, reader_of
from .sources import stream_pool
from .speech.clips import clip_column, looks_like_clips
from .splits import for_other_table
from .table import DataOptions, Table

_INPUTS = {"text": "text_column", "text_pair": "pair_column", "audio": "text_column"}


@dataclass
class _Counts:
    """How many rows had an input, were already labelled, or were empty, with the first places of the empty ones."""

    filled: int = 0
    known: int = 0
    empty: int = 0
    empty_places: list[str] = field(default_factory=list)


def read_pool(
    data: Any,
    options: DataOptions,
    like: Examples | None = None,
    without: Iterable[Examples] = (),
    most: int = 20_000,
    seed: int = 42,
) -> Examples:
    """At most `most` different rows without labels, in the order of the source. Only so many are held in memory.

    A row's chance depends on its input and the seed alone, so a pool that has changed a little gives nearly the same
    sample. Rows for entities have `tokens`, also where the source has texts.

    Args:
        like: Rows of the kind to read. Their columns are looked for first.
        without: Rows to leave out, such as those that are labelled or are to be scored.
    """
    return pool_of(stream_pool(data, options), options, like, without, most, seed)


def pool_of(
    tables: Iterable[Table],
    options: DataOptions,
    like: Examples | None,
    without: Iterable[Examples],
    most: int,
    seed: int,
    on_read: Callable[[Examples], None] = lambda part: None,
) -> Examples:
    """`read_pool` for data that is already open. `on_read` is shown all rows that have an input, a part at a time."""
    with_dropped = (replace(examples, rows=examples.rows + examples.dropped) for examples in without)
    known = {digest for examples in with_dropped for digest in input_hashes(examples, seed)}
    counts, sampled = _Counts(), False
    kept: dict[int, tuple[dict[str, Any], str, dict[str, Any]]] = {}
    heap: list[int] = []
    first = None
    with each_notice_once():
        for part in _parts(tables, options, like, counts):
            on_read(part)
            first = first or part.select([0])
            shard = f"{part.source} " * (part.source != first.source)
            for digest, row, place, own in zip(
                input_hashes(part, seed), part.rows, part.places, part.originals, strict=True
            ):
                if digest in known:
                    counts.known += 1
                elif digest not in kept:
                    kept[digest] = row, shard + place, own
                    heapq.heappush(heap, digest)
                    if len(heap) > most:
                        del kept[heapq.heappop(heap)]
                        sampled = True
    assert first is not None
    if not kept:
        raise AdaptError(
            f"{first.source} has no unlabelled row left: each of its {counted(counts.filled, 'row')} is among those "
            "that are labelled or are to be scored. Give a file with other rows."
        )
    _report(first.source, counts, len(kept), sampled)
    rows, places, originals = map(list, zip(*kept.values(), strict=True))
    return replace(first, rows=rows, places=places, originals=originals)


def _report(source: str, counts: _Counts, kept: int, sampled: bool) -> None:
    if counts.empty:
        more = f" and {counts.empty - len(counts.empty_places):,} more" * (counts.empty > len(counts.empty_places))
        notice(f"{source}: left out {counted(counts.empty, 'empty row')}: {listed(counts.empty_places)}{more}.")
    if counts.known:
        notice(f"{source}: left out {counted(counts.known, 'row')} already labelled, or kept for scoring.")
    others = counts.filled - counts.known
    if sampled:
        notice(f"{source} has {others:,} unlabelled rows. Using a fair sample of {kept:,} different ones.")
    elif others > kept:
        notice(f"{source}: left out {counted(others - kept, 'duplicate')}.")


def input_hashes(examples: Examples, seed: int) -> Iterator[int]:
    """A seeded hash of each input, which serves as its key and as its place in a random order.

    A spreadsheet may add or take a first apostrophe, and files divide a text into words differently.
    """
    in_words = "tokens" in examples.rows[0] if examples else False
    for key in input_keys(examples):
        if isinstance(key, tuple):
            key = tuple((text.replace(" ", "") if in_words else text).lstrip("'") for text in key)
        yield int.from_bytes(hashlib.blake2b(f"{seed} {key!r}".encode(), digest_size=12).digest())


def _parts(tables: Iterable[Table], options: DataOptions, like: Examples | None, counts: _Counts) -> Iterator[Examples]:
    """The rows that have an input. The first table decides which columns hold it."""
    columns: dict[str, str] = {}
    for table in tables:
        if like is not None and "text" in like.columns and options.text_column is None:
            table = with_flat_columns(table, replace(options, text_column=like.columns["text"]), labelled=False)
        elif columns:
            table = with_flat_columns(table, options, labelled=False)
        if not columns:
            reader, options = _reading(table, options, like)
            columns = _input_columns(reader, table, options)
            names = [names_in(named, table.columns) for named in columns.values()]
        filled = table.where(
            [all(any(is_filled(row.get(name)) for name in own) for own in names) for row in table.rows]
        )
        places = filled.places
        if places:
            part = reader.read(filled, options, False)
            named: dict[str, Any] = {_INPUTS[name]: column for name, column in columns.items()}
            options = replace(options, **named)
            part = _in_words(part) if reader is TAGGING else part
            places = part.places
            counts.filled += len(part)
            yield from [part] if part else []
        counts.empty += len(table.rows) - len(places)
        used = set(places)
        counts.empty_places = [*counts.empty_places, *(place for place in table.places if place not in used)][:5]
    if not counts.filled:
        raise AdaptError(
            f"{table.source} has nothing in {listed(map(quoted, columns.values()))}. "
            "Name the column to read with --text-column."
        )


def _reading(table: Table, options: DataOptions, like: Examples | None) -> tuple[Reader, DataOptions]:
    """How to read the table. The options for labels are the labelled data's."""
    options = replace(options, label_column=None, group_column=None, blank_labels=None)
    if like is not None:
        options = for_other_table(options, table)
        inputs = {name.replace("audio", "text"): named for name, named in like.columns.items() if name in _INPUTS}
        found = recorded_options(table, options, inputs)
        options = replace(options, task=like.kind, **found)
    if options.task is not None:
        return reader_of(table, options), options
    if looks_like_clips(table, options):
        return SPEECH, options
    return TAGGING if word_lists(table, options) else TEXT, options


def _input_columns(reader: Reader, table: Table, options: DataOptions) -> dict[str, str]:
    if reader is SPEECH:
        return {"audio": clip_column(table, options)}
    with without_notices():
        return reader.read(table, options, False).columns


def _in_words(part: Examples) -> Examples:
    if "text" in part.rows[0]:
        rows = [{"tokens": [text[start:end] for start, end in word_offsets(text)]} for text in part.column("text")]
        part = replace(part, rows=rows)
    return part.select(index for index, row in enumerate(part.rows) if row["tokens"])
