"""From a model's scores for each word to the likeliest valid sequence of tags, and to its entities."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from .answers import Prediction, log_odds, sigmoid, softmax
from .errors import AdaptError, listed
from .schemes import OUTSIDE, TAG_FORMS, entities_of, is_tag, tag_names
from .words import word_offsets


class Decoder:
    """Decodes in IOB2, whatever the order and the scheme of the model's own tags."""

    def __init__(self, names: Sequence[str]) -> None:
        if wrong := [name for name in names if not is_tag(name)]:
            raise AdaptError(
                f"The model's labels {listed(wrong, 3)} are not tags. Set id2label in its config.json. {TAG_FORMS}"
            )
        self.types = list(dict.fromkeys(name[2:] for name in names if name.upper() != OUTSIDE))
        self.tags = tag_names(self.types)
        self.to_iob2 = np.zeros((len(names), len(self.tags)))
        for index, name in enumerate(names):
            prefix = "B" if name[0].upper() in "BSU" else "I"
            self.to_iob2[index, self.tags.index(f"{prefix}-{name[2:]}") if name[2:] else 0] = 1
        # A model without B tags starts its entities with I.
        for begin in range(1, len(self.tags), 2):
            if not self.to_iob2[:, begin].any():
                self.to_iob2[:, begin] = 0.999 * self.to_iob2[:, begin + 1]

    def __call__(self, logits: np.ndarray, breaks: Sequence[int] = ()) -> tuple[list[str], np.ndarray]:
        """Each word's tag, and the probability that the model gave to it. No entity goes on past one of `breaks`."""
        probabilities = softmax(logits.astype(float)) @ self.to_iob2 if len(logits) else np.ones((0, 1))
        path = [tag for part in np.split(np.log(probabilities + 1e-300), breaks) for tag in best_path(part)]
        return [self.tags[index] for index in path], probabilities[range(len(path)), path].clip(max=1)


def best_path(scores: np.ndarray) -> list[int]:
    """Viterbi over (words, tags) in the order O, B, I, B, I, ...: an I may only follow the B or I of its own type."""
    if not len(scores):
        return []
    likeliest = scores.argmax(1).tolist()
    if all(not tag or tag % 2 or tag - before in (0, 1) for before, tag in pairwise([0, *likeliest])):
        return likeliest  # valid as it is, as most are
    totals = scores.copy()
    totals[0, 2::2] = -np.inf
    for before, now in pairwise(totals):
        best = before.max()
        now[0] += best
        now[1::2] += best
        now[2::2] += np.maximum(before[1::2], before[2::2])
    path = [int(totals[-1].argmax())]
    for before in totals[-2::-1]:
        after = path[-1]
        is_inside = after > 0 and after % 2 == 0
        path.append(after - int(before[after - 1] > before[after]) if is_inside else int(before.argmax()))
    return path[::-1]


def words_of(row: dict[str, Any]) -> list[str]:
    text, offsets = text_and_offsets(row)
    return [text[start:end] for start, end in offsets]


def text_and_offsets(row: dict[str, Any]) -> tuple[str, list[tuple[int, int]]]:
    """Given words count as a text with one space between them."""
    if "text" in row:
        return row["text"], word_offsets(row["text"])
    offsets, start = [], 0
    for word in row["tokens"]:
        offsets.append((start, start + len(word)))
        start += len(word) + 1
    return " ".join(row["tokens"]), offsets


def entity_answer(
    row: dict[str, Any], tags: list[str], scores: np.ndarray, calibration: Sequence[float] | None = None
) -> Prediction:
    """From a row with `text` or `tokens`, what a `Decoder` made of its words, and the config's `entity_calibration`."""
    if calibration:
        scores = sigmoid(calibration[0] * log_odds(scores) + calibration[1])
    text, spans = text_and_offsets(row)
    entities = []
    for first, after, label in entities_of(tags):
        start, end, score = spans[first][0], spans[after - 1][1], float(scores[first:after].min())
        entities.append({"label": label, "text": text[start:end], "start": start, "end": end, "score": score})
    return {"entities": entities}
