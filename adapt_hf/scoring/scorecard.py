"""What `evaluate` prints, for every task. Of the rows that are added, only counts are kept."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse, stats

from ..runtime.entities import entity_answer
from .intervals import clustered_wilson_interval, correlation_interval, error_interval
from .judging import ACCURACY, ENTITY_F1, MEAN_ERROR, MICRO_F1, Call, Prediction, headline_of, judge, truth_of

CALIBRATION_BINS = 10
SCORING_MODE = "seqeval, strict IOB2, micro average"
# Each is the true positives over a weighted sum of the predicted and the true labels' counts.
SHARES = {"precision": (1, 0), "recall": (0, 1), "f1": (0.5, 0.5)}

Scores = dict[str, Any]


class Scorecard:
    """`names` are the model's classes, in order. Entities need none: the types that occur are scored.

    Attributes:
        abstaining: Whether the model could withhold an answer, which is right for a row whose label is `None`.
        outcomes: How many units had this many rows, this many wholly right, and these calls.
        truths: How many rows had each label, or each set of labels.
        bins: For each bin of confidence: the decisions, the sum of their confidences, and how many were right.
    """

    def __init__(self, names: Sequence[str] = (), abstaining: bool = False) -> None:
        self.abstaining = abstaining
        self.names, self.headline, self.rows, self.units = list(names), ACCURACY, 0, 0
        self.outcomes: Counter[tuple[int, int, frozenset[Any]]] = Counter()
        self.truths: Counter[Any] = Counter()
        self.bins = np.zeros((CALIBRATION_BINS, 3))
        self.values: list[np.ndarray] = []

    @classmethod
    def from_counts(cls, confusion: Sequence[Sequence[Any]], bins: Any) -> Self:
        """From a stored `confusion`, as (truth, predicted, count), and `bins`.

        Each count is taken for so many rows. Accuracy and the intervals hold only where a row has one label.
        """
        card = cls(sorted({name for *pair, _ in confusion for name in pair if name is not None}))
        card.bins = np.array(bins)
        for truth, predicted, count in confusion:
            card.outcomes[1, truth == predicted, frozenset({((truth, predicted), 1)})] += count
            card.truths[truth] += count
            card.rows += count
        return card

    def add(
        self,
        rows: Sequence[dict[str, Any]],
        predictions: Sequence[Prediction],
        units: Sequence[Sequence[int]] | None = None,
    ) -> "Scorecard":
        """Labelled rows, spelled as the model spells them. `units` are the indices of correlated rows."""
        self.headline, units = headline_of(predictions[0]), units or [[index] for index in range(len(rows))]
        if self.headline == MEAN_ERROR:  # ranks need every value, at 24 bytes a row
            numbered = ((index, number) for number, unit in enumerate(units, self.units) for index in unit)
            self.values.append(np.array([(predictions[i]["value"], rows[i]["label"], unit) for i, unit in numbered]))
        else:
            calls = [judge(*pair).calls for pair in zip(rows, predictions, strict=True)]
            self.add_calls([calls[index] for index in unit] for unit in units)
            self.truths.update(map(truth_of, rows))
            self.add_decisions(one for pair in zip(predictions, calls, strict=True) for one in _decisions(*pair))
        self.rows, self.units = self.rows + len(rows), self.units + len(units)
        return self

    def add_calls(self, units: Iterable[list[list[Call]]]) -> None:
        for unit in units:
            right = sum(all(call.truth == call.predicted for call in calls) for calls in unit)
            pairs = Counter(call[:2] for calls in unit for call in calls)
            self.outcomes[len(unit), right, frozenset(pairs.items())] += 1

    def add_decisions(self, decisions: Iterable[tuple[float, bool]]) -> None:
        confidence, right = np.fromiter(decisions, (float, 2)).reshape(-1, 2).T
        bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
        self.bins += np.transpose([np.bincount(bins, own, CALIBRATION_BINS) for own in (None, confidence, right)])

    def confusion(self) -> Counter[tuple[str | None, str | None]]:
        """How often each true label was given each predicted one."""
        counts: Counter[tuple[str | None, str | None]] = Counter()
        for (*_, pairs), units in self.outcomes.items():
            counts.update({pair: count * units for pair, count in pairs})
        return counts

    def scores(self) -> Scores:
        """Each score but the calibration error has its 95% interval beside it, as `NAME_interval`."""
        if self.headline == MEAN_ERROR:
            return {"rows": self.rows, **_of_values(*np.concatenate(self.values).T)}
        names = self.names
        if self.headline == ENTITY_F1:
            names = sorted({name for pair in self.confusion() for name in pair if name is not None})
        weights, counts = np.array(list(self.outcomes.values())), self._counts(names)
        rows, right = np.array([outcome[:2] for outcome in self.outcomes]).T
        hits, predicted, actual = (np.ravel(own.sum(1)) for own in counts)
        micro = _shares(hits, predicted, actual, weights)
        accuracy = _share("accuracy", right, rows, weights)
        accuracy["majority_class"], accuracy["majority_baseline"] = majority(self.truths)
        leading = {
            ACCURACY: accuracy,
            MICRO_F1: {"micro_f1": micro["f1"], "micro_f1_interval": micro["f1_interval"], **accuracy},
            ENTITY_F1: {"f1": micro["f1"], "f1_interval": micro["f1_interval"], **micro, "mode": SCORING_MODE},
        }[self.headline]
        leading |= self._of_answered() if self.abstaining else {}
        ece = float(np.abs(self.bins[:, 1] - self.bins[:, 2]).sum() / max(self.bins[:, 0].sum(), 1))
        _, given, present = (np.ravel(own.sum(0)) for own in counts)
        never = [names[index] for index in np.flatnonzero((given == 0) & (present > 0))]
        return {"rows": self.rows, **leading, "ece": ece, "never_predicted": never, **_by_class(names, counts, weights)}

    def _of_answered(self) -> Scores:
        """The share of the rows that got an answer, and the accuracy on those, which is `None` if there are none."""
        calls = ([(*pair, count) for pair, count in pairs if pair[1] is not None] for *_, pairs in self.outcomes)
        counts = [(sum(n for *_, n in own), sum(n for truth, given, n in own if truth == given)) for own in calls]
        (answered, right), weights = np.array(counts).T, np.array(list(self.outcomes.values()))
        scores = _share("coverage", answered, np.array([outcome[0] for outcome in self.outcomes]), weights)
        accuracy = _share("answered_accuracy", right, answered, weights)
        truths: Counter[Any] = Counter()
        for (truth, predicted), count in self.confusion().items():
            truths[truth] += count * (predicted is not None)
        accuracy["answered_majority_baseline"] = majority(truths)[1]
        return scores | (accuracy if answered.any() else dict.fromkeys(accuracy))

    def _counts(self, names: list[str]) -> list[Any]:
        """True positives, predictions and support, each as (outcomes, classes)."""
        column, cells = {name: index for index, name in enumerate(names)}, []
        for outcome, (*_, pairs) in enumerate(self.outcomes):
            for (truth, predicted), count in pairs:
                sides = enumerate((truth if truth == predicted else None, predicted, truth))
                cells += [(side, count, outcome, column[name]) for side, name in sides if name in column]
        table, shape = np.array(cells, int).reshape(-1, 4), (len(self.outcomes), len(names))
        parts = (table[table[:, 0] == side].T for side in range(3))
        return [sparse.csc_array((counts, (rows, columns)), shape) for _, counts, rows, columns in parts]


def tag_scores(truth: Sequence[list[str]], predicted: Sequence[list[str]]) -> Scores:
    """From each sentence's IOB2 tags alone. With no confidences there is no calibration error."""
    rows = [{"tokens": tags, "tags": tags} for tags in truth]
    answers = [entity_answer(row, tags, np.ones(len(tags))) for row, tags in zip(rows, predicted, strict=True)]
    return Scorecard().add(rows, answers).scores() | {"ece": None}


def majority(truths: Counter[Any]) -> tuple[Any, float]:
    """The commonest label or set of labels, and the accuracy of always answering it. `None` is no class."""
    classes = (name for name in truths if name is not None)
    commonest = min(classes, key=lambda name: (-truths[name], name), default=None)
    share = 0.0 if commonest is None else truths[commonest] / max(truths.total(), 1)
    return list(commonest) if isinstance(commonest, tuple) else commonest, share


def baselines_of(scores: Scores) -> Scores:
    """What is told beside an accuracy, wherever one is."""
    return {name: scores[name] for name in ("majority_class", "majority_baseline", "never_predicted") if name in scores}


def _decisions(prediction: Prediction, calls: list[Call]) -> list[tuple[float, bool]]:
    """The confidence in each answer that was given, and whether it was right. Withholding a label is one too."""
    if "labels" not in prediction:
        return [(call.confidence or 0, call.truth == call.predicted) for call in calls if call.predicted is not None]
    given, wrong = set(prediction["labels"]), {one[0] or one[1] for one in calls if one[0] != one[1]}
    return [(score if name in given else 1 - score, name not in wrong) for name, score in prediction["scores"].items()]


def _share(name: str, earned: np.ndarray, possible: np.ndarray, weights: np.ndarray) -> Scores:
    """`weights` count the units that earned each amount."""
    total = float(weights @ possible)
    share = float(weights @ earned / (total or 1))
    squares = weights @ np.square(earned - share * possible) / (total or 1) ** 2
    return {
        name: share,
        f"{name}_interval": clustered_wilson_interval(share, total, squares, weights[possible > 0].sum()),
    }


def _shares(hits: np.ndarray, predicted: np.ndarray, actual: np.ndarray, weights: np.ndarray) -> Scores:
    parts = (_share(name, hits, a * predicted + b * actual, weights) for name, (a, b) in SHARES.items())
    return {name: value for part in parts for name, value in part.items()}


def _by_class(names: list[str], counts: list[Any], weights: np.ndarray) -> Scores:
    """`macro_f1` is over the classes that are predicted or present."""
    per_class, occurring, influence, total = {}, [], np.zeros(len(weights)), 0.0
    for index, name in enumerate(names):
        hits, predicted, actual = (own[:, [index]].toarray().ravel() for own in counts)
        per_class[name] = own = {**_shares(hits, predicted, actual, weights), "support": int(weights @ actual)}
        if calls := weights @ (possible := (predicted + actual) / 2):
            occurring.append(own["f1"])
            influence, total = influence + (hits - own["f1"] * possible) / calls, total + 1 / calls
    macro, classes = float(np.mean(occurring or [0])), max(len(occurring), 1)
    # The effective sample size of a mean over classes, in which the rarest count most.
    calls = classes**2 / total if total else 0
    interval = clustered_wilson_interval(macro, calls, weights @ np.square(influence / classes), weights.sum())
    return {"macro_f1": macro, "macro_f1_interval": interval, "per_class": per_class}


def _of_values(predicted: np.ndarray, truth: np.ndarray, units: np.ndarray) -> Scores:
    """A correlation is `None` where the values on one side do not vary."""
    scores: Scores = {}
    units, varies = units.astype(int), np.ptp(predicted) > 0 and np.ptp(truth) > 0
    for name, sides in (("pearson", (predicted, truth)), ("spearman", stats.rankdata([predicted, truth], axis=1))):
        scores[name] = float(stats.pearsonr(*sides).statistic) if varies else None
        scores[f"{name}_interval"] = correlation_interval(sides[0], sides[1], units) if varies else None
    for name, errors in (("mse", np.square(predicted - truth)), ("mae", np.abs(predicted - truth))):
        scores |= {name: float(errors.mean()), f"{name}_interval": error_interval(errors, units)}
    return scores
