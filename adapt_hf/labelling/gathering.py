"""What a round starts from: the unlabelled rows, the labelled ones, and the names to offer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, compress
from pathlib import Path
from typing import Any

from ..console import notice, without_notices
from ..data.cells import counted, quoted
from ..data.columns import LABEL_NAMES, find_column, name_key
from ..data.entities.rows import SPAN_NAMES, word_lists
from ..data.examples import Examples
from ..data.formats.editing import with_rows
from ..data.formats.parts import exists
from ..data.formats.printed import written_list
from ..data.formats.textfile import format_suffix
from ..data.formats.tools import as_labelled
from ..data.formats.workbook import offered_names
from ..data.label_list import read_label_list
from ..data.pool import pool_of, ranks_of
from ..data.readers import TAGGING, reader_of
from ..data.sources import load_evaluation, load_splits, stream_pool, without_split
from ..data.speech.clips import is_filled
from ..data.spelling import label_key
from ..data.splits import for_other_table
from ..data.table import DataOptions, Table
from ..errors import AdaptError, listed


@dataclass(frozen=True)
class Material:
    """
    Attributes:
        pool: Different rows that nobody has labelled.
        labelled: The rows of `--labelled`, and then the pool's own labelled rows.
        scored: The rows of `--eval`.
        names: The classes to offer, with their descriptions.
        task: The name of the task's `Reader`.
        label_column: The pool's column for labels, if it has one.
    """

    pool: Examples
    labelled: list[Examples]
    scored: list[Examples]
    names: dict[str, str | None]
    task: str
    label_column: str | None


def gather(
    data: Any, labelled: Any, evaluation: Any, labels: Any, options: DataOptions, most: int, least: int, seed: int
) -> Material:
    """The pool is a sample of `most` rows, less those that are known, but of no fewer than `least`."""
    listed_names = {} if labels is None else read_label_list(labels, options.encoding)
    splits = {} if labelled is None else load_splits(labelled, _for_labels(options))
    tasks: list[str] = []

    def read(table: Table, column: str | None = None) -> Examples:
        own = for_other_table(replace(options, label_column=column or options.label_column or None), table)
        reader = reader_of(table, own)
        tasks.append(reader.name)
        return reader.read(table, own, True)

    earlier = [read(splits.pop("train"))] if "train" in splits else []
    scored = [] if evaluation is None else [read(load_evaluation(evaluation, _for_labels(options)))]
    with without_notices():
        apart = [reader_of(table, options).read(table, options, False) for table in splits.values()]
    if splits:
        notice(f"The labelled data's {listed(splits)} rows are neither offered nor carried into the new file.")
    known = [*earlier, *scored, *apart]
    like = next(iter(known), None)
    sieve = _Sieve(stream_pool(data, options), options, like)
    # A sample that shrinks by the known rows gains no new ones, so a later round finds every vector in the cache.
    pool = pool_of(sieve, options, like, known, max(least, most - sum(map(len, known))), seed)
    if sieve.rows:
        own = read(as_labelled(sieve.labelled(), replace(options, label_column=sieve.column)), sieve.column)
        notice(f"{own.source}: {counted(len(own), 'row')} already labelled in {quoted(sieve.column)}.")
        pool = _without(pool, [own])
        if not pool:
            raise sieve.all_labelled()
        earlier += filter(None, [_without(own, known)])
    for part in (*earlier, *scored):
        if part.kind != pool.kind:
            raise AdaptError(
                f"{part.source} has rows for the task {part.kind}, and {pool.source} for {pool.kind}. "
                "Give the same kind of rows in both; --text-column, --pair-column and --task say which they are."
            )
    task = reader_of(sieve.first, options).name if options.task else next(iter(tasks), pool.kind)
    given = listed_names or _offered(labelled) | _offered(evaluation)
    names = with_names(given, [name for part in (*earlier, *scored) for name in part.labels])
    if listed_names and (others := list(names)[len(given) :]):
        notice(
            f"The labelled rows also have {listed(map(quoted, others))}, which --labels lacks. They are offered too."
        )
    return Material(pool, earlier, scored, names, "text" if task == "pair" else task, sieve.column)


class _Sieve:
    """The pool's tables without the rows that have a label, which it keeps."""

    def __init__(self, tables: Iterator[Table], options: DataOptions, like: Examples | None) -> None:
        self.first = next(tables)
        self.tables = chain([self.first], tables)
        self.column = _label_column(self.first, options, like)
        self.rows: list[dict[str, Any]] = []
        self.places: list[str] = []

    def __iter__(self) -> Iterator[Table]:
        found = False
        for table in self.tables:
            done = [self.column is not None and _has_label(row.get(self.column)) for row in table.rows]
            self.rows += compress(table.rows, done)
            self.places += compress(table.places, done)
            if not all(done):
                found, blank = True, [not one for one in done]
                yield replace(table, rows=list(compress(table.rows, blank)), places=list(compress(table.places, blank)))
        if not found:
            raise self.all_labelled()

    def labelled(self) -> Table:
        return with_rows(replace(self.first, places=self.places), self.rows)

    def all_labelled(self) -> AdaptError:
        return AdaptError(
            f"{self.first.source} has no unlabelled row: each has a label in {quoted(self.column)}. "
            'Give other rows, or --label-column "" to label these anew.'
        )


def _label_column(table: Table, options: DataOptions, like: Examples | None) -> str | None:
    """A column such as `topic` that is filled throughout is more likely part of an export than the user's work."""
    if options.label_column is not None:
        if like is None and options.label_column:
            return find_column(table, options.label_column, (), "--label-column")
        return find_column(table, None, [options.label_column]) if options.label_column else None
    tagging = options.task in TAGGING.choices or word_lists(table, options) or (like and like.kind == "tagging")
    sure = [
        "label",
        "labels",
        *([like.columns.get("label", "label")] if like else []),
        *(SPAN_NAMES if tagging else ()),
    ]
    if (column := find_column(table, None, sure, "--label-column")) is not None:
        return column
    column = find_column(table, None, LABEL_NAMES, "--label-column")
    if column is None or name_key(column) == name_key(str(options.text_column)):
        return None
    if all(_has_label(row[column]) for row in table.rows):
        notice(f"{table.source}: {quoted(column)} is not taken for labels. If it holds them, give --label-column.")
        return None
    return column


def _has_label(cell: Any) -> bool:
    """Tools write an empty list for a row that nobody has opened, and `datasets` writes -1."""
    return is_filled(cell) and cell != -1 and written_list(cell) != []


def _for_labels(options: DataOptions) -> DataOptions:
    return replace(options, label_column=options.label_column or None)


def _without(rows: Examples, others: list[Examples]) -> Examples:
    known = {rank for part in others for rank in ranks_of(part, 0)}
    return rows.select(index for index, rank in enumerate(ranks_of(rows, 0)) if rank not in known)


def _offered(data: Any) -> dict[str, str | None]:
    """An earlier workbook also knows the names that no row has yet."""
    name = without_split(data)[0]
    is_book = isinstance(name, str | Path) and exists(name) and format_suffix(Path(name)) == ".xlsx"
    return offered_names(Path(name).expanduser()) if is_book else {}


def with_names(given: dict[str, str | None], others: list[str]) -> dict[str, str | None]:
    """The given names, and then the others that are not just another spelling."""
    by_key = {label_key(name): name for name in given}
    names = [*given, *(by_key.setdefault(label_key(name), name) for name in others)]
    return {name: given.get(name) for name in names}
