"""The public sets' files."""

import gzip
import json
from pathlib import Path
from typing import Any


def read_split(folder: Path, split: str = "train") -> list[dict[str, Any]]:
    with gzip.open(folder / f"{split}.jsonl.gz", "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]
