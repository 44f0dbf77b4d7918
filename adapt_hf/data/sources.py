"""Whatever the user passes as data, to the tables to train on, to score on or to predict.

Any of these takes `DATA@NAME` for one split or sheet.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from ..console import notice
from ..errors import AdaptError, listed
from .cells import cell_text, counted, parse_list
from .columns import LABEL_NAMES, name_key
from .entities.rows import TAG_NAMES
from .formats.layouts import divide_rows, find_split, naming, split_column, split_of
from .formats.parts import Parts, exists, open_parts
from .formats.tools import as_inputs, as_labelled, tool_of
from .predictions import find_answers, flattened
from .provenance import as_pool
from .spelling import label_key
from .table import DataOptions, Table

_NAMED = re.compile(r"(.+)@([^@/\\]+)", re.DOTALL)
_LABEL_NAMES = (*LABEL_NAMES, *TAG_NAMES, "score")
_HIDDEN = {"", "-1"}


def load_splits(data: Any, options: DataOptions) -> dict[str, Table]:
    """The splits of the data, among `train`, `validation` and `test`. Data that has none is all `train`."""
    if isinstance(data, Table):
        return {"train": data}
    splits = {
        split: as_labelled(replace(_joined(read(None)), for_scoring=split != "train"), options)
        for split, read in _open(data, options, predicting=False).splits().items()
    }
    return divide_rows(splits["train"]) if list(splits) == ["train"] else splits


def load_inputs(data: Any, options: DataOptions) -> Table:
    """Rows to predict. Beside all that `load_splits` takes, these may be bare texts, and `-` is standard input."""
    return _joined(stream_inputs(data, options, None))


def stream_inputs(data: Any, options: DataOptions, rows: int | None = 2000) -> Iterator[Table]:
    """What `load_inputs` gives, in tables of at most `rows` rows, read from the file as they are needed."""
    splits = _open(data, options, predicting=True).splits()
    *_, last = splits
    _report_choice(last, list(splits))
    return (as_inputs(table, options) for table in splits[last](rows))


def stream_pool(
    data: Any, options: DataOptions, rows: int = 2000, on_read: Callable[[Table], None] = lambda table: None
) -> Iterator[Table]:
    """Unlabelled rows to learn from, a table at a time: of data with splits, none that are there to be scored.

    `on_read` is shown each table before any of its rows is left out.
    """
    splits = _open(data, options, predicting=True).splits()
    first, *others = splits
    if others:
        notice(f"The unlabelled data has the splits {listed(splits)}. Using {first}. {naming(others[0])}")
    held, used = 0, 0
    for table in splits[first](rows):
        on_read(table)
        column = None if without_split(data)[1] else split_column(table)
        kept = [column is None or split_of(cell_text(row[column])) in (None, "train") for row in table.rows]
        held, used = held + kept.count(False), used + kept.count(True)
        if any(kept):
            table = table.where(kept)
            yield as_inputs(as_pool(table), options)
    if not used:
        raise AdaptError(f"{table.source} has only rows marked as validation or test. Give unlabelled rows.")
    if held:
        notice(f"{table.source}: left out {counted(held, 'row')} marked as validation or test.")


def load_evaluation(data: Any, options: DataOptions) -> Table:
    """Labelled rows to score on: of data with splits, the test split if it has labels, or else the validation split."""
    return _joined(stream_evaluation(data, options, None))


def stream_evaluation(data: Any, options: DataOptions, rows: int | None = 2000) -> Iterator[Table]:
    """What `load_evaluation` gives, a table at a time."""
    parts = _open(data, options, predicting=False)
    splits = {split: (replace(t, for_scoring=True) for t in read(rows)) for split, read in parts.splits().items()}
    if list(splits) == ["train"] and parts.whole is None:
        unread = [name for name in parts.named if split_of(name) in ("validation", "test")]
        if unread:
            raise AdaptError(f"{parts.source} has several splits to score on: {listed(unread)}. {naming(unread[0])}")
    first, others = _scored(splits, options)
    if isinstance(data, Table):
        yield from chain([first], others)
    elif tool_of(first, options) or split_column(first) or find_answers(flattened(first)):
        # One row's meaning may depend on any other.
        whole = as_labelled(_joined(chain([first], others)), options)
        divided = divide_rows(whole) if list(splits) == ["train"] else {"train": whole}
        yield _scored({split: iter([table]) for split, table in divided.items()}, options)[0]
    else:
        yield from (as_labelled(table, options) for table in chain([first], others))


def without_split(data: Any) -> tuple[Any, str | None]:
    """`DATA@NAME` as its two parts. A file may have an @ in its own name."""
    if isinstance(data, str | os.PathLike) and not exists(data) and (found := _NAMED.fullmatch(os.fspath(data))):
        return found[1] if isinstance(data, str) else Path(found[1]), found[2]
    return data, None


def _open(data: Any, options: DataOptions, predicting: bool) -> Parts:
    data, wanted = without_split(data)
    parts = open_parts(data, options, predicting)
    if wanted is None:
        return parts
    if parts.whole is None or len(parts.named) > 1 or wanted in parts.named:
        return Parts(parts.source, parts.named[find_split(wanted, parts.named, parts.source)])
    divided = divide_rows(_joined(parts.whole(None)))
    if len(divided) == 1:
        raise AdaptError(f"{parts.source} is not divided into splits. Leave @{wanted} out.")
    return open_parts(divided[find_split(wanted, divided, parts.source)], options, predicting)


def _scored(splits: Mapping[str, Iterator[Table]], options: DataOptions) -> tuple[Table, Iterator[Table]]:
    """The first table of the split to score on, and its other tables."""
    *_, last = splits
    first = next(splits[last])
    if last == "test" and "validation" in splits:
        spare = next(splits["validation"])
        if _hides_labels(first, spare, options):
            notice(f"The test split ({first.source}) has no labels. Using validation.")
            return spare, splits["validation"]
    _report_choice(last, list(splits))
    return first, splits[last]


def _hides_labels(test: Table, validation: Table, options: DataOptions) -> bool:
    """Whether the test rows lack the labels' column, or have only blanks or -1 in it."""
    usual = _LABEL_NAMES if options.label_column is None else str(options.label_column).split(",")
    own = {name_key(name): name for name in test.columns}
    column = next((name for key in map(name_key, usual) for name in validation.columns if name_key(name) == key), None)
    if column is None:
        return False

    def values(table: Table, name: str) -> Iterator[str]:
        for row in table.rows:
            yield from map(label_key, parse_list(row[name]) or [row[name]])

    # Where the classes are -1 and 1, a -1 hides nothing.
    shown = list(values(validation, column))
    hidden = {""} if column not in validation.class_names and shown.count("-1") > 0.1 * len(shown) else _HIDDEN
    return name_key(column) not in own or set(values(test, own[name_key(column)])) <= hidden


def _report_choice(split: str, splits: list[str]) -> None:
    if len(splits) > 1:
        notice(f"The data has the splits {listed(splits)}. Using {split}. {naming(splits[-2])}")


def _joined(tables: Iterable[Table]) -> Table:
    """The tables of one file, or of the shards of a split, as one."""
    first, *others = every = list(tables)
    if not others:
        return first
    columns = dict.fromkeys(column for table in every for column in table.columns)
    sharded = any(table.source != first.source for table in others)
    return replace(
        first,
        source=str(Path(first.source).parent) if sharded else first.source,
        columns=list(columns),
        rows=[columns | row for table in every for row in table.rows],
        places=[f"{Path(table.source).name} " * sharded + place for table in every for place in table.places],
    )
