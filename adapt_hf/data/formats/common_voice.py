"""Common Voice's tables, whose paths start in the folder `clips` beside them."""

from dataclasses import replace
from pathlib import Path

from ..cells import cell_text
from ..table import DataOptions, Table


def wrote(table: Table, options: DataOptions) -> bool:
    if table.folder is None or "path" not in table.columns or not Path(table.folder, "clips").is_dir():
        return False
    paths = [cell_text(row["path"]).strip() for row in table.rows[:100]]
    return any(Path(table.folder, "clips", path).is_file() for path in paths) and not any(
        Path(table.folder, path).is_file() for path in paths
    )


def with_clips(table: Table, options: DataOptions) -> Table:
    return replace(table, folder=str(Path(table.folder or "", "clips")))
