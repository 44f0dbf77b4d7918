"""Telling a Hub dataset id from a mistyped path, and loading it."""

import difflib
import re
from pathlib import Path
from typing import Any

from ...errors import AdaptError

_ID = re.compile(r"(?P<name>(?:\w[\w.-]*/)?\w[\w.-]*)(?::(?P<config>[\w.-]+))?", re.ASCII)
_FILE_SUFFIX = re.compile(r"\.[A-Za-z]{1,8}$")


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
