"""Folders and tables of sound clips."""

from collections.abc import Iterator
from pathlib import Path

from adapt_hf.console import notice
from adapt_hf.data.audio import READABLE_SUFFIXES, UNREADABLE_SUFFIXES
from adapt_hf.data.table import Table
from adapt_hf.errors import AdaptError, listed


def is_clip(path: str | Path) -> bool:
    """Whether the name is that of a sound file. The file need not exist."""
    return Path(path).suffix.lower() in READABLE_SUFFIXES | UNREADABLE_SUFFIXES


def holds_clips(folder: str | Path) -> bool:
    """Whether there is a clip in the folder, at any depth."""
    return Path(folder).is_dir() and any(_is_wanted(path) for path in _walk(Path(folder)))


def read_clip_folder(path: str | Path) -> Table:
    """One clip, a flat folder of clips, or a folder with a subfolder for each class, in name order.

    The columns are `audio`, the path, and where there are subfolders `label`.
    """
    root = Path(path)
    if not root.is_dir():
        return Table(str(path), ["audio"], [{"audio": str(root)}], [root.name])
    found = list(_walk(root))
    clips = [entry.relative_to(root) for entry in found if _is_wanted(entry)]
    strays = [entry.relative_to(root).as_posix() for entry in found if not _is_wanted(entry)]
    if not clips:
        raise AdaptError(f"{path} holds no clips. Give a folder of WAV, FLAC, MP3 or OGG files.")
    if strays:
        notice(f"{path}: skipped what is not a sound clip: {listed(strays, 10)}.")
    rows = [{"audio": str(root / clip)} for clip in clips]
    if any(len(clip.parts) > 1 for clip in clips):
        for row, clip in zip(rows, clips, strict=True):
            row["label"] = clip.parts[0] if len(clip.parts) > 1 else ""
    return Table(str(path), list(rows[0]), rows, [clip.as_posix() for clip in clips])


def _is_hidden(path: Path) -> bool:
    # macOS leaves `._name.wav` beside each clip on other disks, and `__MACOSX` in archives.
    return path.name.startswith(".") or path.name == "__MACOSX"


def _is_wanted(path: Path) -> bool:
    return is_clip(path) and not _is_hidden(path) and not path.is_dir()


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file in name order, and each folder that is not entered: hidden, empty, or a link to one above it."""
    above |= {folder.resolve()}
    try:
        entries = sorted(folder.iterdir(), key=lambda entry: entry.name)
    except OSError as error:
        raise AdaptError(f"{folder} cannot be opened ({error.strerror}).") from None
    if not entries:
        yield folder
    for entry in entries:
        if entry.is_dir() and not _is_hidden(entry) and entry.resolve() not in above:
            yield from _walk(entry, above)
        else:
            yield entry
