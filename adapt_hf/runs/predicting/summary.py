"""The last lines of `predict`: how its answers compare with the training rows. Only counts are kept."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from ...data.cells import counted, quoted
from ...runtime.abstaining import MIN_FAMILIARITY
from ...runtime.answers import Prediction

MOST_CLASSES = 20
# Familiarity is calibrated on few rows, so its usual share varies from model to model (benchmarks/discover/).
HIGH_SHARE = 0.10


def is_out_of_line(unfamiliar: int, rows: int) -> bool:
    """Over the high share, and over the usual one by three standard deviations."""
    usual = MIN_FAMILIARITY * rows
    return unfamiliar > max(HIGH_SHARE * rows, usual + 3 * math.sqrt(usual), 2)


class Summary:
    """`trained` is the training rows' count of each class, which older models lack."""

    def __init__(self, trained: dict[str, int]) -> None:
        self.trained, self.classes, self.abstained = Counter(trained), Counter[str](), Counter[str]()
        self.rows = self.rated = self.unfamiliar = 0

    def watch(self, predictions: Iterable[Prediction]) -> Iterator[Prediction]:
        for prediction in predictions:
            self.rows += 1
            if (label := prediction.get("label")) is not None:
                self.classes[label] += 1
            elif reason := prediction.get("abstained"):
                self.abstained[reason] += 1
            else:
                self.classes.update(prediction.get("labels") or (e["label"] for e in prediction.get("entities", ())))
            if (familiarity := prediction.get("familiarity")) is not None:
                self.rated += 1
                self.unfamiliar += familiarity < MIN_FAMILIARITY
            yield prediction

    def lines(self, next_step: str) -> list[str]:
        """`next_step` is the command to recommend if too many rows are unfamiliar."""
        lines = self._shares() if self.classes else []
        if self.abstained:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.abstained.most_common())
            lines.append(f"No label for {counted(self.abstained.total(), 'row')}: {reasons}.")
        if self.rated:
            lines.append(f"Unfamiliar rows: {self.unfamiliar / self.rated:.0%}; about {MIN_FAMILIARITY:.0%} is usual.")
        if is_out_of_line(self.unfamiliar, self.rated):
            lines.append(f"That is high. To look for new topics, run: {next_step}")
        return lines

    def _shares(self) -> list[str]:
        """Of many classes, those whose share has changed most."""
        now, then = (
            {name: n / counts.total() for name, n in (+counts).items()} for counts in (self.classes, self.trained)
        )
        names = sorted(now | then, key=lambda name: -abs(now.get(name, 0) - then.get(name, 0)))
        shown = {quoted(name, 40): name for name in sorted(names[:MOST_CLASSES], key=lambda name: -now.get(name, 0))}
        lines = [f"Labels given to {counted(self.rows, 'row')}{', with their shares in training' * bool(then)}:"]
        for title, name in shown.items():
            before = f"  ({then.get(name, 0):.0%})" * bool(then)
            lines.append(f"  {title:{max(map(len, shown))}} {now.get(name, 0):4.0%}{before}")
        return lines + [f"  and {len(names) - MOST_CLASSES:,} more"] * (len(names) > MOST_CLASSES)
