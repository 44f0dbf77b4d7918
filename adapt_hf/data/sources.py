"""Whatever the user passes as data, to tables."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from ..console import notice
from ..errors import AdaptError, listed
from .cells import Record
from .formats import arrow, conll, lines
from .formats.delimited import delimited_records, has_header
from .formats.hub import load_from_hub
from .formats.jsonfile import as_record, json_records
from .formats.layouts import SPLITS, divide_rows, folder_splits, name_splits, split_column, table_files, visible
from .formats.textfile import decode, file_lines, format_suffix, whole_lines
from .formats.workbook import sheet_records
from .speech import clips
from .table import DataOptions, Table

# Reads one split, in tables of at most so many rows, or in one table for None.
Reader = Callable[[int | None], Iterator[Table]]

T = TypeVar("T")

_HEAD_LINES = 200
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers", ".docx", ".pdf", ".zip", ".tar", ".bz2", ".xz", ".pkl")


def load_splits(data: Any, options: DataOptions) -> dict[str, Table]:
    """The splits of the data, among `train`, `validation` and `test`. Data that has none is all `train`."""
    if isinstance(data, Table):
        return {"train": data}
    splits = {split: _whole(read) for split, read in _readers(data, options, bare_lines=False).items()}
    return divide_rows(splits["train"]) if list(splits) == ["train"] else splits


def load_inputs(data: Any, options: DataOptions) -> Table:
    """Rows to predict. Beside all that `load_splits` takes, these may be bare texts, and `-` is standard input."""
    return _whole(_last_of(_readers(data, options, bare_lines=True)))


def stream_inputs(data: Any, options: DataOptions, rows: int = 2000) -> Iterator[Table]:
    """What `load_inputs` gives, in tables of at most `rows` rows, read from the file as they are needed."""
    return _last_of(_readers(data, options, bare_lines=True))(rows)


def load_evaluation(data: Any, options: DataOptions) -> Table:
    """Labelled rows to score on: of data with splits, the test split or else the validation split."""
    return replace(_last_of(load_splits(data, options)), for_scoring=True)


def stream_evaluation(data: Any, options: DataOptions, rows: int = 2000) -> Iterator[Table]:
    """What `load_evaluation` gives, a table at a time."""
    tables = _last_of(_readers(data, options, bare_lines=False))(rows)
    first = next(tables)
    if split_column(first):
        yield load_evaluation(data, options)
    else:
        yield from (replace(table, for_scoring=True) for table in chain([first], tables))


def _last_of(splits: dict[str, T]) -> T:
    split = max(splits, key=SPLITS.index)
    if len(splits) > 1:
        notice(f"The data has the splits {listed(splits)}. Using {split}; pass one split to use another.")
    return splits[split]


def _whole(read: Reader) -> Table:
    first, *others = tables = list(read(None))
    if not others:
        return first
    columns = list(dict.fromkeys(column for table in tables for column in table.columns))
    return replace(
        first,
        source=str(Path(first.source).parent),
        columns=columns,
        rows=[dict.fromkeys(columns) | row for table in tables for row in table.rows],
        places=[f"{Path(table.source).name} {place}" for table in tables for place in table.places],
    )


def _readers(data: Any, options: DataOptions, bare_lines: bool) -> dict[str, Reader]:
    if isinstance(data, str) and data == "-":
        if not bare_lines:
            raise AdaptError("Standard input holds bare texts, which only predict can use. Pass a file with labels.")
        source = "standard input"
        text = whole_lines(decode(sys.stdin.buffer, source, options.encoding), source)
        return {"train": partial(_tables, lines.plain_records(text), source)}
    if not isinstance(data, str | os.PathLike):
        return _memory_readers(data, f"the {type(data).__name__}")
    path = Path(os.path.expanduser(data))  # noqa: PTH111 (pathlib's raises for an unknown user)
    if not os.fspath(data) or not os.path.exists(path):  # noqa: PTH110 (pathlib's raises for an overlong name)
        return _memory_readers(load_from_hub(data if isinstance(data, str) else path), str(data))
    if path.is_dir():
        return _folder_readers(path, options, bare_lines)
    if format_suffix(path) in (".xlsx", ".xlsm"):
        return _sheet_readers(path, options)
    return {"train": partial(_file_tables, path, options, bare_lines)}


def _memory_readers(data: Any, source: str) -> dict[str, Reader]:
    if isinstance(data, Mapping):
        names = name_splits(map(str, data), source)
        if names:
            return {split: _memory_reader(data[name], f"{source} ({name})") for split, name in names.items()}
        if len(data) == 1 and hasattr(only := next(iter(data.values())), "features"):
            return {"train": _memory_reader(only, source)}
        raise AdaptError(
            f"{source} has no train, validation or test split: it has {listed(data) or 'nothing'}. "
            "Pass one split, a DataFrame or a list of rows."
        )
    return {"train": _memory_reader(data, source)}


def _memory_reader(data: Any, source: str) -> Reader:
    if isinstance(data, Table):
        return partial(_slices, data)
    if hasattr(data, "features") and hasattr(data, "cast_column"):
        return partial(_tables, arrow.dataset_records(data), source, class_names=arrow.class_names(data.features))
    if hasattr(data, "itertuples"):
        return partial(_tables, arrow.frame_records(data, source), source)
    if isinstance(data, Iterable) and not isinstance(data, str | bytes):
        return partial(_tables, (as_record(item, source, f"row {n}") for n, item in enumerate(data)), source)
    raise AdaptError(
        f"Data cannot be a {type(data).__name__}. Pass a path, a Hub dataset id, a Dataset, a DataFrame or a list."
    )


def _slices(table: Table, rows: int | None) -> Iterator[Table]:
    step = rows or len(table.rows) or 1
    for start in range(0, len(table.rows) or 1, step):
        yield replace(table, rows=table.rows[start : start + step], places=table.places[start : start + step])


def _folder_readers(folder: Path, options: DataOptions, bare_lines: bool) -> dict[str, Reader]:
    def read(paths: list[Path], rows: int | None) -> Iterator[Table]:
        for path in paths:
            yield from next(iter(_readers(path, options, bare_lines).values()))(rows)

    if (folder / "dataset_dict.json").exists() or (
        (folder / "dataset_info.json").exists() and any(folder.glob("*.arrow"))
    ):
        from datasets import load_from_disk

        return _memory_readers(load_from_disk(str(folder)), str(folder))
    if splits := folder_splits(folder):
        return {split: partial(read, paths) for split, paths in splits.items()}
    if clips.holds_clips(folder):
        return {"train": lambda rows: iter([clips.read_clip_folder(folder)])}
    if folder / "data" in visible(folder):
        return _readers(folder / "data", options, bare_lines)
    return {"train": partial(read, table_files(folder))}


def _sheet_readers(path: Path, options: DataOptions) -> dict[str, Reader]:
    sheets = sheet_records(path, options)
    if len(sheets) > 1 and "train" in (names := name_splits(sheets, str(path))):
        return {
            split: partial(_tables, sheets[name], f"{path} (sheet {name})", folder=path.parent)
            for split, name in names.items()
        }
    if len(sheets) > 1:
        first, *others = sheets
        notice(f"{path}: reading the sheet {first}, and not {listed(others)}. Save another alone to read it.")
    return {"train": partial(_tables, next(iter(sheets.values()), iter([])), str(path), folder=path.parent)}


def _file_tables(path: Path, options: DataOptions, bare_lines: bool, rows: int | None) -> Iterator[Table]:
    suffix, source = format_suffix(path), str(path)
    tables = partial(_tables, source=source, rows=rows, folder=path.parent)
    if options.no_header and suffix in (".parquet", *_JSON_SUFFIXES):
        notice(f"{path} names its own columns, so --no-header does not apply to it.")
    if path.is_fifo():
        yield from _pipe_tables(path, options, bare_lines, rows)
    elif clips.is_clip(path):
        yield clips.read_clip_folder(path)
    elif suffix in _UNREAD_SUFFIXES:
        raise AdaptError(f"{path}: {suffix} files cannot be read. Save the data as CSV UTF-8, .xlsx or JSON Lines.")
    elif suffix == ".parquet":
        records, names = arrow.parquet_records(path)
        yield from tables(records, class_names=names)
    elif suffix in _JSON_SUFFIXES:
        yield from tables(json_records(path, options.encoding))
    else:
        read = partial(file_lines, path, options.encoding)
        head = list(islice(read(), _HEAD_LINES))
        # Words without tags look like any short texts, so there only the suffix tells.
        if (bare_lines and suffix == ".conll") or conll.looks_like_conll([line.rstrip("\r\n") for line in head]):
            yield from conll.read_conll(read(), source, options, rows)
        else:
            yield from tables(_text_records(path, head, options, bare_lines))


def _pipe_tables(path: Path, options: DataOptions, bare_lines: bool, rows: int | None) -> Iterator[Table]:
    """A pipe can be read only once, and finding a file's layout takes more than one look."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / path.name
        with path.open("rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        try:
            for table in _file_tables(copy, options, bare_lines, rows):
                yield replace(table, source=str(path), folder=".")
        except AdaptError as error:
            raise AdaptError(str(error).replace(str(copy), str(path))) from error


def _text_records(path: Path, head: list[str], options: DataOptions, bare_lines: bool) -> Iterator[Record]:
    read, suffix = partial(file_lines, path, options.encoding), format_suffix(path)
    if lines.is_fasttext(head):
        return lines.fasttext_records(read())
    if suffix == ".label":
        return lines.label_first_records(read())
    if suffix not in (".csv", ".tsv", ".tab"):
        if "".join(head[:5]).lstrip().startswith(('{"', '[{"')):
            return json_records(path, options.encoding)
        if bare_lines and not has_header(head, options):
            return lines.plain_records(read())
    return delimited_records(read, str(path), options)


def _tables(
    records: Iterator[Record],
    source: str,
    rows: int | None,
    class_names: dict[str, list[str]] | None = None,
    folder: Path | None = None,
) -> Iterator[Table]:
    columns: dict[str, None] = {}
    while batch := list(islice(records, rows)):
        for _, row in batch:
            columns.update(dict.fromkeys(row))
        yield Table(
            source=source,
            columns=list(columns),
            rows=[columns | row for _, row in batch],
            places=[place for place, _ in batch],
            class_names=class_names or {},
            folder=None if folder is None else str(folder),
        )
    if not columns:
        raise AdaptError(f"{source} has no rows. It needs one example a row, below a header if it is a table.")
