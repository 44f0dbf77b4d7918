"""Checked rows, in the one form that the rest of the package reads, and when two have the same input."""

import hashlib
import unicodedata
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any, Self

from ..runtime.fields import join_texts, text_in
from .columns import names_in

# Tokens take about a hundred bytes for each character, so only this many are worked on at once.
CHARACTERS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Examples:
    """Checked rows of one split.

    Attributes:
        source: The file, folder or dataset, as messages name it.
        rows: Inputs are under `text` (and `text_pair`), `tokens` or `audio`. Labelled rows also have `label` (a name,
            a list of names or a number) or `tags` (IOB2, one a token), and `group` when a group column was named.
        places: Where each row is in the source, such as `line 12`.
        originals: Each row's own fields, as the user stored them.
        labels: The class names or entity types, in the model's order. Empty for regression and unlabelled rows.
        columns: The user's column behind each field of a row. Several are joined by commas, as in the options.
        labels_as_read: The `labels` before any were renamed; empty if there was no renaming.
        dropped: The rows that were left out with their class.
    """

    source: str
    rows: list[dict[str, Any]]
    places: list[str]
    originals: list[dict[str, Any]]
    labels: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    labels_as_read: list[str] = field(default_factory=list)
    dropped: list[dict[str, Any]] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def kind(self) -> str:
        """What a row's input is: `text`, `pair`, `tagging` (words) or `speech`."""
        kinds = {"audio": "speech", "tokens": "tagging", "text_pair": "pair"}
        return next((kind for name, kind in kinds.items() if name in self.rows[0]), "text")

    @property
    def texts(self) -> list[str]:
        """Each row's first text, or its words with spaces between them."""
        return [row.get("text") or " ".join(row.get("tokens", ())) for row in self.rows]

    def column(self, name: str) -> list[Any]:
        return [row[name] for row in self.rows]

    def columns_of(self, name: str) -> list[str]:
        """The user's columns behind a field, such as `subject` and `body` behind `text`."""
        return names_in(self.columns[name], self.originals[0])

    def text_cells(self, index: int, name: str, columns: list[str]) -> dict[str, str]:
        """A row's `text` or `text_pair` as cells under `columns`, which read back as the same text."""
        own = [text_in(self.originals[index].get(column)) for column in self.columns_of(name)]
        if len(own) != len(columns) or join_texts(own) != self.rows[index][name]:
            own = [""] * (len(columns) - 1) + [self.rows[index][name]]
        return dict(zip(columns, own, strict=True))

    def in_parts(self) -> Iterator[Self]:
        """Runs of rows with about `CHARACTERS_AT_ONCE` of text each."""
        rows = zip(self.texts, self.rows, strict=True)
        ends = list(accumulate(len(text) + len(row.get("text_pair", "")) for text, row in rows))
        for _, indices in groupby(range(len(self)), lambda index: ends[index] // CHARACTERS_AT_ONCE):
            yield self.select(indices)

    def repeated(self, times: int) -> Self:
        return self.select(list(range(len(self))) * times)

    def followed_by(self, *others: Self) -> Self:
        """With the others' rows after these, and the same labels."""
        parts = (self, *others)
        return replace(
            self,
            rows=[row for part in parts for row in part.rows],
            places=[place for part in parts for place in part.places],
            originals=[own for part in parts for own in part.originals],
        )

    def without(self, indices: Iterable[int]) -> Self:
        return self.select(sorted(set(range(len(self))).difference(indices)))

    def select(self, indices: Iterable[int]) -> Self:
        """Those rows, in that order, with the same labels."""
        kept = list(indices)
        return replace(
            self,
            rows=[self.rows[i] for i in kept],
            places=[self.places[i] for i in kept],
            originals=[self.originals[i] for i in kept],
        )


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
