"""`folds.json`: the answers of every finished run, and the data and settings that further runs must share with them."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import AdaptError, listed
from ..scoring.judging import Prediction
from ..scoring.pages import write_json
from ..storage.record import START_ANEW, changes_between, check_format

FORMAT_VERSION = 1


@dataclass
class Progress:
    """
    Attributes:
        data: A digest of the rows.
        answers: By a run's name, its predictions for the rows that it did not see, in their order.
        frozen: Each row's scores by the untrained encoder's features and the other rows' labels.
        sheets: A digest of each file of suspects as it was written, by which a corrected one is known.
    """

    data: str
    settings: dict[str, Any]
    answers: dict[str, list[Prediction]] = field(default_factory=dict)
    frozen: list[list[float]] | None = None
    sheets: dict[str, str] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        write_json(path, {"format_version": FORMAT_VERSION, **vars(self)}, indent=None)

    def check_same(self, other: "Progress", path: Path) -> None:
        changes = ["the data has changed"] * (self.data != other.data) + changes_between(self.settings, other.settings)
        if changes:
            raise AdaptError(
                f"{path.parent} holds a review of other data or settings: {listed(changes, 3)}. {START_ANEW}"
            )


def stored_progress(path: Path, overwrite: bool) -> Progress | None:
    if not path.exists():
        return None
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
        check_format({"format_version": stored.pop("format_version")}, path, FORMAT_VERSION)
        return Progress(**stored)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        if overwrite:
            return None
        if isinstance(error, AdaptError):
            raise
        raise AdaptError(f"{path} is damaged, or was not written by review. {START_ANEW}") from error
