"""Results files with one run a line. A benchmark adds each run as it ends, and skips those that are there."""

import json
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parent / "results"


def saved_runs(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def is_saved(path: Path, key: dict[str, Any]) -> bool:
    return any(key.items() <= run.items() for run in saved_runs(path))


def save_run(path: Path, run: dict[str, Any]) -> None:
    with path.open("a") as file:
        file.write(json.dumps(run) + "\n")
