"""Predictions as JSON Lines. They wait on disk in this form for every other format too."""

import json
import math
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

_LINE_BREAKING = re.compile("[\x85\u2028\u2029\ud800-\udfff]")


def to_json(obj: Any) -> str:
    """One line of strict JSON, with text in any script left readable."""
    line = json.dumps(plain_json(obj), ensure_ascii=False, allow_nan=False)
    return _LINE_BREAKING.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


@contextmanager
def spooled(items: Iterable[Any], folder: Path) -> Iterator[IO[bytes]]:
    """The items, one a line, in a file without a name, of which a killed process leaves nothing."""
    with tempfile.TemporaryFile(dir=folder) as file:
        file.writelines(to_json(item).encode() + b"\n" for item in items)
        file.seek(0)
        yield file


def write_lines(predictions: Iterable[dict[str, Any]], path: Path) -> None:
    with spooled(predictions, path.parent) as lines, path.open("xb") as file:
        shutil.copyfileobj(lines, file)


def plain_json(value: Any) -> Any:
    """The value in JSON's types. Sound and other bytes are not repeated in the output."""
    if isinstance(value, dict):
        return {str(name): plain_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_json(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, bytes):
        return f"<{len(value)} bytes>"
    return plain_json(value.tolist()) if hasattr(value, "tolist") else str(value)
