"""The answers that language models have given, in one SQLite file in the user's cache folder.

They may have been paid for, so none is ever dropped, and a cache that cannot be written stops the run.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import constants

from ...errors import AdaptError


def cache_file() -> Path:
    """The number in its name is the version of the format."""
    return Path(constants.HF_ASSETS_CACHE, "adapt-hf", "answers-1.sqlite")


def recall(keys: Iterable[str]) -> dict[str, Any]:
    with _database() as database:
        found = (row for key in keys for row in database.execute("SELECT key, value FROM answers WHERE key = ?", [key]))
        return {key: json.loads(value) for key, value in found}


def remember(answers: dict[str, Any]) -> None:
    with _database() as database:
        rows = [(key, json.dumps(value)) for key, value in answers.items()]
        database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", rows)


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = cache_file()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, value TEXT)")
            yield database
    except (OSError, sqlite3.Error) as error:
        raise AdaptError(
            f"The teacher's answers cannot be kept in {path} ({error}). Delete the file, or set HF_ASSETS_CACHE to "
            "another folder."
        ) from error
