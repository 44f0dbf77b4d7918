"""Which file, subfolder, sheet or Hub split is which split."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ...console import notice
from ...errors import AdaptError, listed
from ..cells import cell_text, quoted
from ..columns import name_key
from ..table import Table

SPLITS = ("train", "validation", "test")
_ALIASES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "eval", "testa"], "validation"),
    **dict.fromkeys(["test", "testing", "testb"], "test"),
}


def split_of(name: str) -> str | None:
    """The split that a name such as `dev`, `tickets_train.csv` or `eng.testa` stands for."""
    found = {_ALIASES[word] for word in _words(name) if word in _ALIASES}
    return found.pop() if len(found) == 1 else None


def is_split(name: str) -> bool:
    """Whether the name is a split's and nothing more."""
    return name.lower() in _ALIASES


def name_splits(names: Iterable[str], source: str) -> dict[str, str]:
    """The name to read for each split. A bare name such as `dev.tsv` wins over `dev_ids.tsv`.

    Of MNLI's two kinds, the matched one is read.
    """
    names = list(names)
    chosen = {}
    for split in SPLITS:
        matches = [name for name in names if split_of(name) == split]
        matches = [name for name in matches if name.lower().split(".")[0] in _ALIASES] or matches
        matches = [name for name in matches if "matched" in _words(name)] or matches
        if len(matches) > 1 and split == "train":
            raise AdaptError(f"{source} has several training splits: {listed(matches)}. {naming(matches[0])}")
        if len(matches) == 1:
            chosen[split] = matches[0]
    if chosen and (unused := [name for name in names if name not in chosen.values()]):
        notice(f"{source}: reading {listed(chosen.values())}, and not {listed(unused)}. {naming(unused[0])}")
    return chosen


def find_split(wanted: str, names: Iterable[str], source: str) -> str:
    """The name that the user means: as written, without its case or suffix, or as another word for that split."""
    names, key = list(names), wanted.lower()
    for matches in (
        [name for name in names if name == wanted],
        [name for name in names if key in (name.lower(), name.lower().split(".")[0])],
        [name for name in names if is_split(key) and split_of(name) == split_of(key)],
    ):
        if len(matches) == 1:
            return matches[0]
    raise AdaptError(f"{source} has no split {quoted(wanted)}. After the @, write one of {listed(names, 20)}.")


def naming(example: str) -> str:
    return f"To name one, add it to the data's name, as in DATA@{example}."


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", name.lower())


def split_column(table: Table) -> str | None:
    return next((column for column in table.columns if name_key(column) == "split"), None)


def divide_rows(table: Table) -> dict[str, Table]:
    """The splits that a column called `split` gives, or else the whole table as `train`."""
    column = split_column(table)
    splits = [_ALIASES.get(cell_text(row[column]).strip().lower()) for row in table.rows] if column else []
    if column is None or len(set(splits) - {None}) < 2:
        return {"train": table}
    if None in splits:
        index = splits.index(None)
        raise AdaptError(
            f"{table.source}, {table.places[index]}: {quoted(table.rows[index][column])} in the column "
            f"{quoted(column)} is not a split. Write train, validation or test."
        )
    return {
        split: replace(table.where([own == split for own in splits]), source=f"{table.source} ({split})")
        for split in SPLITS
        if split in splits
    }
