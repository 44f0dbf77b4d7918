"""Whatever the user passes as data, to its parts: the splits or sheets that it has, under their own names."""

import difflib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...console import notice
from ...errors import AdaptError, listed
from ..cells import parse_list
from ..columns import TEXT_NAMES, called
from ..speech.clips import holds_clips
from ..table import DataOptions, Table
from . import arrow, brat
from .audiofolder import clip_table
from .documents import document_records, is_document, mail_files
from .files import file_tables, record_tables
from .folders import folder_splits, loose_documents, table_files, unclear
from .jsonfile import as_record, lists_texts, object_records
from .layouts import name_splits, naming, split_of
from .textfile import decode, format_suffix, plain_records, whole_lines
from .tree import files_under, visible
from .workbook import sheet_records

# Reads one part, in tables of at most so many rows, or in one table a file for None.
Read = Callable[[int | None], Iterator[Table]]
_ID = re.compile(r"(?P<name>(?:\w[\w.-]*/)?\w[\w.-]*)(?::(?P<config>[\w.-]+))?", re.ASCII)
_FILE_SUFFIX = re.compile(r"\.[A-Za-z]{1,8}$")


@dataclass(frozen=True)
class Parts:
    """Data has `named` parts, or is one `whole`. Of sheets that are no splits, the first is also the whole."""

    source: str
    whole: Read | None = None
    named: dict[str, Read] = field(default_factory=dict)

    def splits(self) -> dict[str, Read]:
        """The parts that are `train`, `validation` and `test`, in that order. A whole is `train`."""
        if self.whole is not None:
            if len(self.named) > 1:
                first, *others = self.named
                notice(f"{self.source}: reading the sheet {first}, and not {listed(others)}. {naming(others[0])}")
            return {"train": self.whole}
        if names := name_splits(self.named, self.source):
            return {split: self.named[name] for split, name in names.items()}
        raise AdaptError(
            f"{self.source} has no train, validation or test split to take: it has {listed(self.named)}. "
            + naming(next(iter(self.named)))
        )


def open_parts(data: Any, options: DataOptions, predicting: bool) -> Parts:
    if isinstance(data, str) and data == "-":
        if not predicting:
            raise AdaptError("Standard input holds bare texts, which only predict can use. Pass a file with labels.")
        source = "standard input"
        text = whole_lines(decode(sys.stdin.buffer, source, options.encoding), source)
        return Parts(source, partial(record_tables, plain_records(text), source))
    if not isinstance(data, str | os.PathLike):
        return _memory_parts(data, f"the {type(data).__name__}", predicting)
    path = Path(os.path.expanduser(data))  # noqa: PTH111 (pathlib's raises for an unknown user)
    if not exists(data):
        return _memory_parts(load_from_hub(data if isinstance(data, str) else path), str(data))
    if path.is_dir():
        return _folder_parts(path, options, predicting)
    if format_suffix(path) in (".xlsx", ".xlsm"):
        return _sheet_parts(path, options, predicting)
    return Parts(str(path), partial(file_tables, path, options, predicting))


def exists(name: str | os.PathLike[str]) -> bool:
    """pathlib would raise for an unknown user and for an overlong name."""
    return os.path.exists(os.path.expanduser(name))  # noqa: PTH110, PTH111


def _memory_parts(data: Any, source: str, predicting: bool = False) -> Parts:
    if not isinstance(data, Mapping):
        return Parts(source, _memory_read(data, source))
    if data and not all(split_of(str(name)) for name in data) and _holds_cells(data):
        return Parts(source, partial(record_tables, object_records(dict(data), source, predicting), source))
    is_datasets = all(hasattr(part, "features") for part in data.values())
    if not data or not (is_datasets or any(split_of(str(name)) for name in data)):
        raise AdaptError(
            f"{source} has no train, validation or test split: it has {listed(data) or 'nothing'}. "
            "Pass one split, a DataFrame or a list of rows."
        )

    def read(name: Any, rows: int | None) -> Iterator[Table]:
        return _memory_read(data[name], f"{source} ({name})")(rows)

    only, *others = data
    whole = None if others or split_of(str(only)) else _memory_read(data[only], source)
    return Parts(source, whole, {str(name): partial(read, name) for name in data})


def _holds_cells(data: Mapping[Any, Any]) -> bool:
    """Whether it has the examples of each class, or the cells of each column, and not splits."""
    return lists_texts(data) or (bool(called(list(map(str, data)), TEXT_NAMES)) and all(map(parse_list, data.values())))


def _memory_read(data: Any, source: str) -> Read:
    if isinstance(data, Table):
        return partial(_slices, data)
    if hasattr(data, "features") and hasattr(data, "cast_column"):
        return partial(record_tables, arrow.dataset_records(data), source, class_names=arrow.class_names(data.features))
    if hasattr(data, "itertuples"):
        return partial(record_tables, arrow.frame_records(data), source)
    if hasattr(data, "notna"):  # a Series, whose missing values are empty rows
        data = (cell if filled else "" for cell, filled in zip(data, data.notna(), strict=True))
    if isinstance(data, Iterable) and not isinstance(data, str | bytes):
        return partial(record_tables, (as_record(item, source, f"row {n}") for n, item in enumerate(data)), source)
    raise AdaptError(
        f"Data cannot be a {type(data).__name__}. Pass a path, a Hub dataset id, a Dataset, a DataFrame or a list."
    )


def _slices(table: Table, rows: int | None) -> Iterator[Table]:
    step = rows or len(table.rows) or 1
    for start in range(0, len(table.rows) or 1, step):
        yield replace(table, rows=table.rows[start : start + step], places=table.places[start : start + step])


def _folder_parts(folder: Path, options: DataOptions, predicting: bool) -> Parts:
    def read(paths: list[Path], rows: int | None) -> Iterator[Table]:
        for path in paths:
            yield from next(iter(open_parts(path, options, predicting).splits().values()))(rows)

    source = str(folder)
    if (folder / "dataset_dict.json").exists() or (
        (folder / "dataset_info.json").exists() and any(folder.glob("*.arrow"))
    ):
        from datasets import load_from_disk

        return _memory_parts(load_from_disk(source), source)
    if splits := folder_splits(folder, predicting):
        return Parts(source, None, {name: partial(read, paths) for name, paths in splits.items()})
    subfolders = [entry for entry in visible(folder) if entry.is_dir()]
    has_split_data = subfolders == [folder / "data"] and folder_splits(folder / "data", predicting)
    if not has_split_data and holds_clips(folder):
        return Parts(source, lambda rows: iter([clip_table(folder, options)]))
    with_documents = [entry.name for entry in subfolders if loose_documents(entry)]
    if folder / "data" in visible(folder) and not ("data" in with_documents and len(with_documents) > 1):
        return open_parts(folder / "data", options, predicting)
    files = files_under(folder)
    if tables := table_files(folder):
        if (documents := sum(map(is_document, files))) > 1:
            notice(
                f"{folder}: reading {tables[0].name}. To read the {documents:,} documents, move it out of the folder."
            )
        return Parts(source, partial(read, tables))
    if any(file.suffix == brat.SUFFIX for file in files):
        return Parts(source, partial(record_tables, brat.brat_records(folder, options.encoding, predicting), source))
    if (mail := mail_files(folder)) or any(map(is_document, files)):
        records = document_records(folder, mail, options.encoding, predicting)
        return Parts(source, partial(record_tables, records, source))
    raise unclear(folder)


def _sheet_parts(path: Path, options: DataOptions, predicting: bool) -> Parts:
    sheets, rounds = sheet_records(path, options, predicting)
    tables = partial(record_tables, folder=path.parent)
    named: dict[str, Read] = {name: partial(tables, sheets[name], f"{path} (sheet {name})") for name in sheets}
    if len(sheets) > 1 and "train" in map(split_of, sheets):
        return Parts(str(path), None, named)
    if len(rounds) > 1:
        return Parts(str(path), partial(_refuse_rounds, path, rounds), named)
    return Parts(str(path), partial(tables, next(iter(sheets.values()), iter([])), str(path)), named)


def _refuse_rounds(path: Path, rounds: list[str], rows: int | None) -> Iterator[Table]:
    raise AdaptError(
        f"{path} has rows to label on several sheets: {listed(rounds)}. Put them on one. {naming(rounds[0])} "
        "suggest joins the sheets that are each given to --labelled."
    )


def load_from_hub(data: str | Path) -> Any:
    """The splits of `name` or `name:config`. What reads like a path is refused without a network call."""
    path = Path(data).expanduser()
    match = _ID.fullmatch(data) if isinstance(data, str) else None
    near = _near_miss(path)
    in_local_folder = len(path.parts) > 1 and path.parent.is_dir()
    if match is None or near or in_local_folder or _FILE_SUFFIX.search(match["name"]):
        raise AdaptError(
            f"{data}: no such file or folder." + (f" Did you mean {near}?" if near else " Check the path.")
        )

    from datasets import load_dataset

    try:
        return load_dataset(match["name"], match["config"])
    except Exception as error:  # The Hub client, its HTTP library and each dataset builder raise their own kinds.
        reason = " ".join(str(error).split())[:300] or type(error).__name__
        raise AdaptError(
            f"{data}: no such file or folder, and it could not be loaded as a Hub dataset ({reason}). "
            "Check the path or the id; a dataset's configuration goes after a colon, as in nyu-mll/glue:rte."
        ) from error


def _near_miss(path: Path) -> Path | None:
    try:
        names = [entry.name for entry in path.parent.iterdir()]
    except (OSError, ValueError):
        return None
    close = [name for name in names if name.split(".")[0] == path.name]
    close += difflib.get_close_matches(path.name, names, n=1, cutoff=0.85)
    return path.parent / close[0] if close else None
