"""Vectors that earlier rounds worked out, in one SQLite file in the user's cache folder.

`joblib.Memory` keeps a folder for each row, which takes ten times the time and the disk (benchmarks/labelling/).
"""

import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from huggingface_hub import constants

from ..console import notice

MOST_BYTES = 200 * 2**20
_TABLE = "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, used REAL, vector BLOB)"
_PAST_THE_BOUND = """
    DELETE FROM vectors WHERE rowid IN (
        SELECT id FROM (SELECT rowid AS id, sum(length(vector)) OVER (ORDER BY used DESC, rowid) AS size FROM vectors)
        WHERE size > ?
    )
"""


def cache_file() -> Path:
    """The number in its name is the version of the format, and of the way that rows become vectors."""
    return Path(constants.HF_ASSETS_CACHE, "adapt-hf", "vectors-1.sqlite")


def recall(keys: Sequence[bytes]) -> dict[bytes, bytes]:
    found: dict[bytes, bytes] = {}

    def read(database: sqlite3.Connection) -> None:
        for key in keys:
            found.update(database.execute("SELECT key, vector FROM vectors WHERE key = ?", [key]))
        database.executemany("UPDATE vectors SET used = ? WHERE key = ?", [(time.time(), key) for key in found])

    _in_cache(read)
    return found


def remember(vectors: Mapping[bytes, bytes]) -> None:
    """Add these, and drop the ones that were used longest ago if there are now too many."""

    def write(database: sqlite3.Connection) -> None:
        rows = [(key, time.time(), vector) for key, vector in vectors.items()]
        database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
        if cache_file().stat().st_size > MOST_BYTES:
            database.execute(_PAST_THE_BOUND, [MOST_BYTES])

    _in_cache(write)


def _in_cache(work: Callable[[sqlite3.Connection], None]) -> None:
    """A cache that cannot be used only costs time."""
    path = cache_file()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=30)) as database, database:
            database.execute(_TABLE)
            work(database)
    except (OSError, sqlite3.Error) as error:
        notice(
            f"The cache {path} cannot be used ({error}), so every round is as slow as the first. "
            "Delete the file, or set HF_ASSETS_CACHE to another folder."
        )
