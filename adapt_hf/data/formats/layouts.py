"""Which file, subfolder, sheet or Hub split is which split."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ...console import notice
from ...errors import AdaptError, listed
from ..cells import cell_text, quoted
from ..columns import name_key
from ..speech.clips import is_clip
from ..table import Table
from .textfile import format_suffix

SPLITS = ("train", "validation", "test")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".xlsm")
_TEXT_SUFFIXES = ("", ".txt", ".conll", ".conllu", ".iob", ".iob2", ".bio", ".label")
_ALIASES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "eval", "testa"], "validation"),
    **dict.fromkeys(["test", "testing", "testb"], "test"),
}
_SHARD = re.compile(r"-\d+-of-\d+")


def split_of(name: str) -> str | None:
    """The split that a name such as `dev`, `tickets_train.csv` or `eng.testa` stands for."""
    found = {_ALIASES[word] for word in re.findall(r"[a-z]+", name.lower()) if word in _ALIASES}
    return found.pop() if len(found) == 1 else None


def name_splits(names: Iterable[str], source: str) -> dict[str, str]:
    """The name to read for each split. A bare name such as `dev.tsv` wins over `dev_ids.tsv`."""
    names = list(names)
    chosen = {}
    for split in SPLITS:
        matches = [name for name in names if split_of(name) == split]
        matches = [name for name in matches if name.lower().split(".")[0] in _ALIASES] or matches
        if len(matches) > 1 and split == "train":
            raise AdaptError(f"{source} has several training splits: {listed(matches)}. Pass the one that you mean.")
        if len(matches) == 1:
            chosen[split] = matches[0]
    if chosen and (unused := [name for name in names if name not in chosen.values()]):
        notice(f"{source}: reading {listed(chosen.values())}, and not {listed(unused)}.")
    return chosen


def folder_splits(folder: Path) -> dict[str, list[Path]]:
    """The files, or the one subfolder, of each split. Empty if the folder is not divided into splits."""
    entries = visible(folder)
    shards: dict[str, list[Path]] = {}
    for file in entries:
        suffix = format_suffix(file)
        readable = suffix in TABLE_SUFFIXES + _TEXT_SUFFIXES or suffix[1:] in _ALIASES
        if file.is_file() and readable and split_of(file.name):
            shards.setdefault(_SHARD.sub("", file.name), []).append(file)
    if not shards:
        subfolders = [entry for entry in entries if entry.is_dir()]
        shards = {entry.name: [entry] for entry in subfolders if entry.name.lower() in _ALIASES}
        # Beside `car` and `bus`, a subfolder `train` is a class of sounds.
        if any(entry.name not in shards and any(map(is_clip, visible(entry))) for entry in subfolders):
            return {}
    return {split: shards[name] for split, name in name_splits(shards, str(folder)).items()}


def split_column(table: Table) -> str | None:
    return next((column for column in table.columns if name_key(column) == "split"), None)


def divide_rows(table: Table) -> dict[str, Table]:
    """The splits that a column called `split` gives, or else the whole table as `train`."""
    column = split_column(table)
    splits = [_ALIASES.get(cell_text(row[column]).strip().lower()) for row in table.rows] if column else []
    if column is None or len(set(splits) - {None}) < 2:
        return {"train": table}
    if None in splits:
        index = splits.index(None)
        raise AdaptError(
            f"{table.source}, {table.places[index]}: {quoted(table.rows[index][column])} in the column "
            f"{quoted(column)} is not a split. Write train, validation or test."
        )
    return {
        split: replace(
            table,
            source=f"{table.source} ({split})",
            rows=[row for row, own in zip(table.rows, splits, strict=True) if own == split],
            places=[place for place, own in zip(table.places, splits, strict=True) if own == split],
        )
        for split in SPLITS
        if split in splits
    }


def table_files(folder: Path) -> list[Path]:
    """The folder's one table, which may be in shards."""
    files = [file for file in visible(folder) if file.is_file() and format_suffix(file) in TABLE_SUFFIXES]
    if len({_SHARD.sub("", file.name) for file in files}) == 1:
        return files
    held = listed(entry.name for entry in visible(folder)) or "nothing"
    raise AdaptError(
        f"{folder} has no splits and no clips: it holds {held}. Pass one file, or a folder with files "
        "such as train.csv and validation.csv, or with one subfolder of clips a class."
    )


def visible(folder: Path) -> list[Path]:
    """The folder's entries in name order, without hidden ones and Excel's lock files."""
    try:
        return sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "~$", "__MACOSX")))
    except OSError as error:
        raise AdaptError(f"{folder} cannot be read: {error.strerror}.") from error
