"""Predictions as JSON Lines."""

import json
import math
import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_LINE_BREAKING = re.compile("[\x85\u2028\u2029\ud800-\udfff]")
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False)


def to_json(obj: Any) -> str:
    """One line of strict JSON, with text in any script left readable."""
    try:
        line = _ENCODER.encode(obj)
    except (TypeError, ValueError):
        line = _ENCODER.encode(plain_json(obj))
    return line if line.isascii() else _LINE_BREAKING.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def write_lines(predictions: Iterable[dict[str, Any]], path: Path) -> None:
    """They wait in a file without a name, of which a killed process leaves nothing."""
    with tempfile.TemporaryFile(dir=path.parent) as lines:
        lines.writelines(to_json(prediction).encode() + b"\n" for prediction in predictions)
        lines.seek(0)
        with path.open("xb") as file:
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
