"""How doubtful each row's label is, going by models that did not see the row."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from ..data.cells import quoted
from ..data.examples import Examples, input_keys
from ..errors import listed
from ..scoring.judging import ACCURACY, ENTITY_F1, MEAN_ERROR, MICRO_F1, Prediction, headline_of, judge, tags_of

FROZEN_WEIGHT = 0.5
# From this doubt on, a label counts as doubtful. A number reaches it at this many times the mean error.
DOUBTFUL, DOUBTFUL_ERRORS = 0.8, 3

Row = dict[str, Any]


class Suspect(NamedTuple):
    """`ours` is in the form of the row's own label. `doubt` runs from 0 to 1."""

    row: int
    ours: Any
    doubt: float
    note: str


def suspects_of(
    rows: Examples, answers: list[Prediction], frozen: list[list[float]] | None, unlearned: list[set[str]]
) -> list[Suspect]:
    """The most doubtful first.

    Args:
        frozen: Other log probabilities of the classes, to blend with the answers'.
        unlearned: Each row's classes that its model had no example of. Missing those casts no doubt on the label.
    """
    headline = headline_of(answers[0])
    if frozen is not None:
        answers = list(map(_blended, answers, frozen))
    doubted = {ACCURACY: _of_class, MICRO_F1: _of_labels, MEAN_ERROR: _of_value, ENTITY_F1: _of_entities}[headline]
    found = list(map(doubted, rows.rows, answers, unlearned))
    if headline == MEAN_ERROR:
        usual = DOUBTFUL_ERRORS * (1 / DOUBTFUL - 1) * float(np.mean([error for _, error, _ in found])) or 1.0
        found = [(ours, error / (error + usual), note) for ours, error, note in found]
    suspects = [
        Suspect(index, ours, doubt, " ".join(filter(None, [conflict, note, _unchecked(unlearned[index])])))
        for index, ((ours, doubt, note), conflict) in enumerate(zip(found, _conflicts(rows), strict=True))
    ]
    return sorted(suspects, key=lambda one: -one.doubt)


def _unchecked(classes: set[str]) -> str:
    return f"No other fold has {listed(map(quoted, sorted(classes)))}, so that was not checked." if classes else ""


def _blended(answer: Prediction, frozen: list[float]) -> Prediction:
    own = np.log(np.clip(list(answer["scores"].values()), 1e-12, None))
    chances = softmax((1 - FROZEN_WEIGHT) * own + FROZEN_WEIGHT * np.array(frozen))
    return {"scores": dict(zip(answer["scores"], chances.tolist(), strict=True))}


def _of_class(row: Row, answer: Prediction, unlearned: set[str]) -> tuple[Any, float, str]:
    scores = answer["scores"]
    return max(scores, key=scores.get), 0.0 if unlearned else 1 - scores[row["label"]], ""


def _of_labels(row: Row, answer: Prediction, unlearned: set[str]) -> tuple[Any, float, str]:
    scores = {name: score for name, score in answer["scores"].items() if name not in unlearned}
    # A model that lacks the row's only label can but give it another.
    checked = not unlearned or set(row["label"]) - unlearned
    doubts = [1 - score if name in row["label"] else score for name, score in scores.items() if checked]
    return answer["labels"], max(doubts, default=0.0), ""


def _of_value(row: Row, answer: Prediction, unlearned: set[str]) -> tuple[Any, float, str]:
    return float(f"{answer['value']:.4g}"), abs(answer["value"] - row["label"]), ""


def _of_entities(row: Row, answer: Prediction, unlearned: set[str]) -> tuple[Any, float, str]:
    """A labelled entity that was not found has no probability, and counts as even odds."""
    calls = [call for call in judge(row, answer).calls if call.truth not in unlearned]
    wrong = [call for call in calls if call.truth != call.predicted]
    doubts = [0.5 + (call.confidence or 0) / 2 for call in wrong] + [(1 - (call.confidence or 1)) / 2 for call in calls]
    notes = (f"{quoted(one.words)}: {one.truth or 'unmarked'}, ours {one.predicted or 'unmarked'}." for one in wrong)
    return tags_of(row, answer["entities"]), max(doubts, default=0.0), " ".join(notes)


def _conflicts(rows: Examples) -> list[str]:
    """For each row, a sentence if the same input has another label elsewhere."""
    keys, labels = input_keys(rows), [str(row.get("label", row.get("tags"))) for row in rows.rows]
    places: dict[Any, dict[str, str]] = defaultdict(dict)
    for key, label, place in zip(keys, labels, rows.places, strict=True):
        places[key].setdefault(label, place)
    others = (
        next((place for label, place in places[key].items() if label != own), None)
        for key, own in zip(keys, labels, strict=True)
    )
    return [f"The same input has another label in {place}." if place else "" for place in others]
