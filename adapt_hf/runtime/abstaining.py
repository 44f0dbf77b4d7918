"""When a class prediction is withheld, so that the row can go to a person."""

from dataclasses import dataclass

from .answers import Prediction
from .errors import AdaptError

MIN_FAMILIARITY = 0.05
KEYWORDS = ("abstain", "min_familiarity", "min_score")
ONLY_CLASSES = "Only a model of one class a row can abstain. Leave out --abstain, --min-familiarity and --min-score."


@dataclass(frozen=True)
class Abstention:
    """A row under either limit gets the label `None`. The limits that are `None` are not applied."""

    min_familiarity: float | None = None
    min_score: float | None = None

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is not None and not 0 <= limit <= 1:
                raise AdaptError(f"{name} is {limit!r}; give a number from 0 to 1.")

    @classmethod
    def asked(
        cls, abstain: bool = False, min_familiarity: float | None = None, min_score: float | None = None
    ) -> "Abstention":
        """From the flags. `min_familiarity` needs no `abstain` beside it."""
        return cls(MIN_FAMILIARITY if abstain and min_familiarity is None else min_familiarity, min_score)

    def __bool__(self) -> bool:
        return self.min_familiarity is not None or self.min_score is not None

    def __call__(self, prediction: Prediction) -> Prediction:
        """`score` and `scores` stay, so the likeliest label can still be read. `abstained` says why there is none."""
        if not self:
            return prediction
        if "label" not in prediction:
            raise AdaptError(ONLY_CLASSES)
        if self.min_familiarity is not None and "familiarity" not in prediction:
            raise AdaptError(
                "This model cannot tell how familiar a row is, since it was not calibrated on labelled rows. Give "
                "--min-score instead, or train a new model on labelled rows with the method auto."
            )
        strange = self.min_familiarity is not None and prediction["familiarity"] < self.min_familiarity
        reason = "unfamiliar" if strange else "unsure" if prediction["score"] < (self.min_score or 0) else None
        return {**prediction, "label": None if reason else prediction["label"], "abstained": reason}


NEVER = Abstention()
