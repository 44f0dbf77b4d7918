"""What a round starts from: the unlabelled rows, the labelled ones, and the names to offer."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, compress
from pathlib import Path
from typing import Any

from ..console import notice, without_notices
from ..data.cells import counted, is_filled, parse_list, quoted
from ..data.columns import LABEL_NAMES, find_column, name_key
from ..data.entities.rows import SPAN_NAMES, word_lists
from ..data.examples import Examples
from ..data.formats.editing import with_rows
from ..data.formats.sheets import was_offered
from ..data.formats.tools import as_labelled
from ..data.label_list import holds_other_values, read_label_list
from ..data.pool import pool_of
from ..data.readers import TAGGING, reader_of
from ..data.renaming import ModelRenames, Renames, old_labels
from ..data.sources import load_evaluation, load_splits, stream_pool
from ..data.spelling import label_key
from ..data.splits import with_recorded_columns
from ..data.table import DataOptions, Table
from ..errors import AdaptError, listed
from .earlier import (
    all_ranks,
    blank_rows,
    drop_down_names,
    merged_rows,
    more_general,
    read_together,
    unfinished_rows,
    without,
    without_each,
)
from .vectors import folder_of

Row = dict[str, Any]


@dataclass(frozen=True)
class Material:
    """
    Attributes:
        pool: Different rows that nobody has labelled.
        labelled: The rows of each `--labelled`, and then the pool's own labelled rows.
        unfinished: Rows of earlier rounds that have a note, or whose label a person took away.
        scored: The rows of each `--eval`.
        names: The classes to offer, with their descriptions.
        task: The name of the task's `Reader`.
        label_column: The pool's column for labels, if it has one.
        renames: Those of `--rename-labels`.
        old_names: The names that the rows and the lists had before those.
    """

    pool: Examples
    labelled: list[Examples]
    unfinished: list[Examples]
    scored: list[Examples]
    names: dict[str, str | None]
    task: str
    label_column: str | None
    renames: Renames
    old_names: list[str]


def gather(
    data: Any,
    labelled: list[Any],
    evaluation: list[Any],
    labels: Any,
    options: DataOptions,
    sizes: tuple[int, int],
    seed: int,
    model: str | Path | None = None,
) -> Material:
    """The pool is a sample of the second of the `sizes`, less the rows that are known, but of at least the first.

    A trained `model` says which columns hold the text.
    """
    unlabelled = stream_pool(data, options)
    first = next(unlabelled)
    if model is not None and (columns := _text_columns(str(model))):
        first, options = with_recorded_columns(first, options, columns, False)
    listed_names = {} if labels is None else read_label_list(labels, options.encoding)
    for_labels = replace(options, label_column=options.label_column or None)
    splits = [load_splits(source, for_labels) for source in labelled]
    tables = [own.pop("train") for own in splits if "train" in own]
    task, known = read_together([*tables, *(load_evaluation(source, for_labels) for source in evaluation)], for_labels)
    earlier, scored = known[: len(tables)], known[len(tables) :]
    with without_notices():
        known += [reader_of(table, options).read(table, options, False) for own in splits for table in own.values()]
    if held := {name: None for own in splits for name in own}:
        notice(f"The labelled data's {listed(held)} rows are neither offered nor carried into the new file.")
    offered = listed_names or dict(pair for one in (*labelled, *evaluation) for pair in drop_down_names(one).items())
    renames, old_names = Renames(options.rename_labels), [*offered, *old_labels(*known)]
    offered, like = renames.described(offered), next(iter(known), None)
    sieve = _Sieve(chain([first], unlabelled), options, like, [*offered, *old_names])
    # A sample that shrinks by the known rows gains no new ones, so a later round finds every vector in the cache.
    pool = pool_of(sieve, options, like, known, max(sizes[0], sizes[1] - sum(map(len, known))), seed)
    blank = without_each([rows for source in labelled if (rows := blank_rows(source, options, pool))], known)
    withdrawn: set[int] = set()
    if sieve.rows:
        in_pool = replace(for_labels, label_column=sieve.column, task=options.task or more_general(task))
        own_task, (own,) = read_together([as_labelled(sieve.labelled(), in_pool)], in_pool)
        notice(f"{own.source}: {counted(len(own), 'row')} already labelled in {quoted(sieve.column)}.")
        task, pool = more_general(own_task) or task or own_task, without(pool, [own])
        cleared = [part.without(compress(range(len(part)), map(was_offered, part.originals))) for part in blank]
        withdrawn = set(all_ranks([own])) & set(all_ranks(cleared))
        own = without(own, [*known, *cleared])
        earlier, blank, old_names = [*earlier, own], without_each(blank, [own]), [*old_names, *old_labels(own)]
    for part in filter(None, (*earlier, *scored)):
        if part.kind != pool.kind and pool:
            raise AdaptError(
                f"{part.source} has rows for the task {part.kind}, and {pool.source} for {pool.kind}. "
                "Give the same kind of rows in both; --text-column, --pair-column and --task say which they are."
            )
    unfinished = unfinished_rows(blank, withdrawn, pool)
    if not (pool := without(pool, unfinished)):
        raise sieve.all_labelled()
    task = reader_of(sieve.first, options).name if options.task else task or pool.kind
    if remembered := None if model is None else _remembered(str(model), renames):
        earlier, scored = (list(map(remembered.applied_to, parts)) for parts in (earlier, scored))
        offered = remembered.of_rows.described(offered)
    names = with_names(offered, [name for part in (*earlier, *scored) for name in part.labels])
    if listed_names and (others := list(names)[len(offered) :]):
        notice(
            f"The labelled rows also have {listed(map(quoted, others))}, which --labels lacks. They are offered too."
        )
    task = "text" if task == "pair" else task
    earlier, scored = merged_rows(earlier), merged_rows(scored)
    return Material(pool, earlier, unfinished, scored, names, task, sieve.column, renames, old_names)


def _text_columns(model: str) -> dict[str, str]:
    config = (folder := folder_of(model)) and folder / "config.json"
    if config and config.is_file() and b'"adapt_hf"' not in config.read_bytes():
        return {}  # a plain encoder, whose vectors may all be cached, so that torch is not needed
    from ..storage.loading import text_columns_of

    return text_columns_of(model)


def _remembered(model: str, given: Renames) -> ModelRenames | None:
    """For a model whose classes have been renamed. Its config is on this machine by now."""
    config = (folder := folder_of(model)) and folder / "config.json"
    stored = json.loads(config.read_bytes()) if config and config.is_file() else {}
    if not (record := stored.get("adapt_hf") or {}).get("renamed"):
        return None
    classes = [name[2:] if record["task"] == "tagging" else name for name in stored["id2label"].values()]
    return ModelRenames(given, list(dict.fromkeys(filter(None, classes))), record["renamed"])


class _Sieve:
    """The pool's tables without the rows that have a label, which it keeps."""

    def __init__(self, tables: Iterator[Table], options: DataOptions, like: Examples | None, names: list[str]) -> None:
        self.first = next(tables)
        self.tables = chain([self.first], tables)
        self.column = _label_column(self.first, options, like, names)
        self.rows: list[Row] = []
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
        if not self.rows:
            return AdaptError(f"{self.first.source} has no unlabelled row left that no round has offered.")
        return AdaptError(
            f"{self.first.source} has no unlabelled row: each has a label in {quoted(self.column)}. "
            'Give other rows, or --label-column "" to label these anew.'
        )


def _label_column(table: Table, options: DataOptions, like: Examples | None, names: list[str]) -> str | None:
    """A column such as `topic` that is filled throughout is more likely part of an export than the user's work."""
    if options.label_column is not None:
        if like is None and options.label_column:
            return find_column(table, options.label_column, (), "--label-column")
        return find_column(table, None, [options.label_column]) if options.label_column else None
    tagging = options.task in TAGGING.choices or word_lists(table, options) or (like and like.kind == "tagging")
    sure = ["label", "labels", *([like.columns.get("label", "label")] if like else []), *SPAN_NAMES * bool(tagging)]
    found = [find_column(table, None, usual, "--label-column") for usual in (sure, LABEL_NAMES)]
    if (column := found[0] or found[1]) is None or name_key(column) == name_key(str(options.text_column)):
        return None
    cells = [row[column] for row in table.rows]
    is_other = not tagging and holds_other_values(column, filter(_has_label, cells), names)
    if is_other or (found[0] is None and all(map(_has_label, cells))):
        notice(f"{table.source}: {quoted(column)} is not taken for labels. If it holds them, give --label-column.")
        return None
    return column


def _has_label(cell: Any) -> bool:
    """Tools write an empty list for a row that nobody has opened, and `datasets` writes -1."""
    return is_filled(cell) and cell != -1 and parse_list(cell) != []


def with_names(given: dict[str, str | None], others: list[str]) -> dict[str, str | None]:
    """The given names, and then the others that are not just another spelling."""
    by_key = {label_key(name): name for name in given}
    names = [*given, *(by_key.setdefault(label_key(name), name) for name in others)]
    return {name: given.get(name) for name in names}
