"""A prediction beside its row's label, in the one form that `compare` reads for every task."""

from typing import NamedTuple


class Headline(NamedTuple):
    """The score that ranks methods. It is a ratio of two sums over the rows, so resampling them is one product.

    Attributes:
        name: Its key in what `evaluate` prints.
        is_error: Whether it is in the labels' own units and lower is better. Otherwise it is a share.
    """

    name: str
    title: str
    is_error: bool = False


class Call(NamedTuple):
    """A label that the row has, or was given, or both. `None` stands for a label that was missed or made up.

    Attributes:
        confidence: The probability that the model gave to its side of the call, where it states one.
        words: The part of the row that the call is about, if not all of it.
    """

    truth: str | None
    predicted: str | None
    confidence: float | None = None
    words: str = ""


class Judgement(NamedTuple):
    """What one row adds to the headline's numerator and denominator, and the calls behind that."""

    earned: float
    possible: float
    calls: list[Call]

    @classmethod
    def by_f1(cls, calls: list[Call]) -> "Judgement":
        hits = sum(call.truth == call.predicted for call in calls)
        return cls(2 * hits, sum((call.truth is not None) + (call.predicted is not None) for call in calls), calls)
