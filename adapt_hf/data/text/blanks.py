"""Multi-label rows with nothing marked: either no label applies to them, or nobody has labelled them yet."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...console import notice
from ...errors import AdaptError, listed
from ..table import Table
from ..unlabelled import LEARNING

SKIP, NONE = "skip", "none"
ADVICE = {
    SKIP: f"If they are not labelled yet, give --blank-labels {SKIP} to leave them out.",
    NONE: f"If no label applies to them, give --blank-labels {NONE}.",
}
# Rows to score come in parts, and a short last part may be mostly blank by chance.
_FEW_BLANKS = 20


@dataclass(frozen=True)
class Blanks:
    """`told` is the user's reading. The rows in `no_text` are left out anyway, so they do not count."""

    table: Table
    told: str | None
    no_text: set[int]

    def settle(
        self, labels: list[list[str]], rows: Iterable[int], lack: str, usual: str, clear: bool
    ) -> list[list[str] | None]:
        """The labels, with None for the blank `rows` if they are to be left out.

        Args:
            lack: What those rows lack, for messages.
            usual: The reading where the user gave none.
            clear: Whether the table itself speaks for that reading, so that even a mostly blank one is not refused.
        """
        table, total = self.table, len(labels) - len(self.no_text)
        blank = [index for index in rows if index not in self.no_text]
        places = listed((table.places[index] for index in blank), 3)
        found = f"{table.source}: {len(blank):,} of {total:,} rows have {lack} ({places})"
        if self.told is None and not clear and len(blank) > max(total / 2, _FEW_BLANKS * table.for_scoring):
            raise AdaptError(f"{found}. {ADVICE[SKIP]} {ADVICE[NONE]}")
        skips = (self.told or usual) == SKIP
        if blank:
            reading = "are left out as not labelled yet" if skips else "count as rows to which no label applies"
            advice = "" if self.told else f" {ADVICE[NONE if skips else SKIP]}"
            notice(f"{found}, and {reading}.{advice}" + f" {LEARNING}" * (skips and not table.for_scoring))
        left_out = set(blank if skips else ())
        return [None if index in left_out else names for index, names in enumerate(labels)]
