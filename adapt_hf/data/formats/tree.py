"""What a folder holds."""

from collections.abc import Iterator
from pathlib import Path

from ...errors import AdaptError


def is_hidden(path: Path) -> bool:
    # macOS leaves `._name` beside each file on other disks, and `__MACOSX` in archives.
    return path.name.startswith(".") or path.name == "__MACOSX"


def visible(folder: Path) -> list[Path]:
    """The folder's entries in name order, without hidden ones and Excel's lock files."""
    return [entry for entry in _entries(folder) if not is_hidden(entry) and not entry.name.startswith("~$")]


def files_under(folder: Path) -> list[Path]:
    """The files at any depth that are not hidden, in name order."""
    return [entry for entry in walk(folder) if not is_hidden(entry) and not entry.is_dir()]


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file in name order, and each folder that is not entered: hidden, empty, or a link to one above it."""
    above |= {folder.resolve()}
    entries = _entries(folder)
    if not entries:
        yield folder
    for entry in entries:
        if entry.is_dir() and not is_hidden(entry) and entry.resolve() not in above:
            yield from walk(entry, above)
        else:
            yield entry


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir(), key=lambda entry: entry.name)
    except OSError as error:
        raise AdaptError(f"{folder} cannot be opened: {error.strerror}.") from error
