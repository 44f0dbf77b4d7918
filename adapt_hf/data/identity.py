"""When two rows have the same input."""

import hashlib
import unicodedata
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from .examples import Examples


def input_keys(examples: Examples) -> list[Hashable]:
    """Equal for texts that differ only by case and spacing, and for clips with the same bytes."""
    return [_input_key(row) for row in examples.rows]


def _input_key(row: dict[str, Any]) -> Hashable:
    if "audio" in row:
        return _clip_key(row["audio"])
    texts = [" ".join(row["tokens"])] if "tokens" in row else [row["text"], row.get("text_pair", "")]
    return tuple(" ".join(unicodedata.normalize("NFC", text).lower().split()) for text in texts)


def _clip_key(clip: Any) -> Hashable:
    if isinstance(clip, dict):
        if clip.get("array") is not None:
            import numpy as np

            return hashlib.sha256(np.asarray(clip["array"], dtype=np.float32).tobytes()).digest()
        clip = clip.get("bytes") or clip["path"]
    return hashlib.sha256(clip if isinstance(clip, bytes) else Path(clip).read_bytes()).digest()
