"""A file that a command writes: where it may go, and that it appears whole or not at all."""

import os
import secrets
import tempfile
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ...console import without_notices
from ...errors import AdaptError
from ..formats.folders import TABLE_SUFFIXES, folder_splits
from ..formats.layouts import name_splits
from ..formats.tree import visible
from ..predictions import with_copy
from ..sources import without_split
from ..speech.clips import holds_clips
from .delimited import write_delimited
from .jsonlines import write_lines
from .parquet import write_parquet
from .replacing import OldPredictions
from .workbook import write_workbook

# Each creates its file only once it has every prediction, and then writes it without a pause.
_WRITERS: dict[str, Callable[[Iterable[dict[str, Any]], Path], None]] = {
    ".jsonl": lambda predictions, path: write_lines(map(with_copy, predictions), path),
    ".csv": partial(write_delimited, separator=","),
    ".tsv": partial(write_delimited, separator="\t"),
    ".xlsx": write_workbook,
    ".parquet": write_parquet,
}
_DRAFT = ".predictions-{}.partial"
_ABANDONED_SECONDS = 600


def check_output(
    path: str | os.PathLike[str],
    data: str | os.PathLike[str] | None = None,
    suffixes: Collection[str] = _WRITERS,
    what: str = "predictions",
) -> None:
    """Refuse a name or a place that could not be written, or that holds the input `data`."""
    path = Path(path)
    if path.suffix.lower() not in suffixes:
        raise AdaptError(f"{path}: the output's name must end in one of {', '.join(suffixes)}, which sets its format.")
    try:
        if path.is_dir():
            raise AdaptError(f"{path} is a folder. Name a file for the {what}.")
        if data is not None and path.resolve().exists() and _is_input(path.resolve(), *without_split(data)):
            raise AdaptError(f"{path} is the input, which the {what} would replace. Choose another --output.")
        if path.exists() and not os.access(path, os.W_OK):
            raise AdaptError(f"{path} is read-only. Choose another --output.")
        tempfile.TemporaryFile(dir=next(folder for folder in path.resolve().parents if folder.exists())).close()
    except OSError as error:
        raise AdaptError(f"{path} cannot be written: {error.strerror}. Choose another --output.") from error


def write_predictions(predictions: Iterable[dict[str, Any]], path: str | Path, overwrite: bool = False) -> None:
    """Write the predictions as they come. Without `overwrite`, they replace only our own untouched ones."""
    check_output(path := Path(path))
    write = _WRITERS[path.suffix.lower()]
    if overwrite:
        write_whole(path, partial(write, predictions))
    else:
        before = file_state(path)
        write_unless_changed(path, partial(write, OldPredictions(path).watch(predictions)), before)


def file_state(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None


def write_unless_changed(path: Path, write: Callable[[Path], object], before: tuple[int, int] | None) -> None:
    """`write_whole`, unless a person or another command has saved the file since its state was `before`."""

    def write_and_claim(draft: Path) -> None:
        write(draft)
        try:
            if before is None or file_state(path) != before:
                path.resolve().touch(exist_ok=False)  # atomic, so that only one of two commands gets the name
        except FileExistsError:
            raise AdaptError(
                f"{path} was saved by someone else while this command ran, and may hold labels. "
                "Choose another --output, or give --overwrite to replace it."
            ) from None

    write_whole(path, write_and_claim)


def write_whole(path: str | os.PathLike[str], write: Callable[[Path], object]) -> None:
    """The file appears, or replaces an older one, only when `write` has completed its draft."""
    target = Path(path).resolve()
    draft = target.with_name(_DRAFT.format(secrets.token_hex(4)))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(target.parent)
        write(draft)
        with draft.open("ab") as file:
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise AdaptError(
            f"{path} could not be written: {error.strerror or error}. Nothing was replaced; "
            "free some space, close the file if it is open, or choose another --output."
        ) from error
    finally:
        draft.unlink(missing_ok=True)


def _remove_abandoned_drafts(folder: Path) -> None:
    for draft in folder.glob(_DRAFT.format("[0-9a-f]" * 8)):
        with suppress(OSError):  # another user's, or just finished
            if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                draft.unlink()


def _is_input(file: Path, data: str | os.PathLike[str], split: str | None = None) -> bool:
    """Whether `data` is this file, by any name or as standard input, or is a folder whose rows it holds."""
    if data == "-":
        return os.path.samestat(file.stat(), os.fstat(0))
    path = Path(os.path.expanduser(data))  # noqa: PTH111 (pathlib's raises for an unknown user)
    if not os.path.isdir(path):  # noqa: PTH112 (pathlib's raises for an overlong name)
        return os.path.exists(path) and file.samefile(path)  # noqa: PTH110
    splits = folder_splits(path, predicting=True)
    with without_notices():
        names = splits if split else name_splits(splits, str(path)).values()
    parts = [part for name in names for part in splits[name]]
    if not parts and holds_clips(path):
        parts = list(path.glob("metadata.*"))
    elif not parts:
        parts = [entry for entry in visible(path) if entry.name == "data" or entry.suffix.lower() in TABLE_SUFFIXES]
    return any(_is_input(file, part) for part in parts)
