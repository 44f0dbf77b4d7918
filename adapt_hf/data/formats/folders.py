"""What a folder is: splits, one table, or a collection of clips or documents."""

import re
from pathlib import Path

from ...errors import AdaptError, listed
from ..speech.clips import is_clip
from . import brat, rasa
from .documents import is_document
from .layouts import is_split, split_of
from .textfile import format_suffix
from .tree import visible

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".xlsm")
_TEXT_SUFFIXES = ("", ".txt", ".conll", ".conllu", ".iob", ".iob2", ".bio", ".label")
_SHARD = re.compile(r"-\d+-of-\d+")


def folder_splits(folder: Path, predicting: bool) -> dict[str, list[Path]]:
    """The files, or the one subfolder, under each name of a split. Empty if the folder is not divided into splits."""
    entries = visible(folder)
    if any(entry.suffix == brat.SUFFIX for entry in entries):
        return {}
    named = [file for file in entries if file.is_file() and split_of(file.name)]
    # Among documents, `blood test.txt` is one more, and so are `test1.txt` and `test2.txt`.
    numbered = len(named) > 1 and len({re.sub(r"[\W\d_]", "", file.stem) for file in named}) == 1
    if predicting and (numbered or len(loose_documents(folder)) > len(named)) and all(map(is_document, named)):
        named = []
    files = [
        file for file in named if (end := format_suffix(file)) in TABLE_SUFFIXES + _TEXT_SUFFIXES or is_split(end[1:])
    ]
    shards: dict[str, list[Path]] = {}
    for file in files:
        shards.setdefault(_SHARD.sub("", file.name), []).append(file)
    if shards:
        return shards
    splits = [entry for entry in entries if entry.is_dir() and is_split(entry.name)]
    others = [entry for entry in entries if entry.is_dir() and entry not in splits]
    # Beside `car` and `bus`, a subfolder `train` is a class.
    if any(any(map(is_clip, visible(other))) for other in others) or (
        any(map(loose_documents, splits)) and any(map(loose_documents, others))
    ):
        return {}
    return {entry.name: [entry] for entry in splits or [f for f in named if format_suffix(f) in rasa.SUFFIXES]}


def loose_documents(folder: Path) -> list[Path]:
    """The documents right in the folder that are no split, and describe neither a table nor annotations."""
    entries = visible(folder)
    if any(format_suffix(entry) in (*TABLE_SUFFIXES, brat.SUFFIX) for entry in entries):
        return []
    documents = [entry for entry in entries if is_document(entry) and entry.stem.upper() not in ("README", "LICENSE")]
    return [entry for entry in documents if not split_of(entry.name)]


def table_files(folder: Path) -> list[Path]:
    """The folder's one table, which may be in shards. Empty if it has none."""
    files = [file for file in visible(folder) if file.is_file() and format_suffix(file) in TABLE_SUFFIXES]
    if len({_SHARD.sub("", file.name) for file in files}) > 1:
        raise unclear(folder)
    return files


def unclear(folder: Path) -> AdaptError:
    held = listed(entry.name for entry in visible(folder)) or "nothing"
    return AdaptError(
        f"{folder} has no splits and no clips: it holds {held}. Pass one file, or a folder with files "
        "such as train.csv and validation.csv, or with one subfolder of clips, mail or .txt files a class."
    )
