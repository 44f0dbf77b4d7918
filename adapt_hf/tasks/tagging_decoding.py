"""From a model's scores for each word to the likeliest valid sequence of tags."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.special import softmax

from ..data.entities.schemes import OUTSIDE, TAG_FORMS, is_tag, tag_names
from ..errors import AdaptError, listed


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
        probabilities = softmax(logits.astype(float), axis=-1) @ self.to_iob2 if len(logits) else np.ones((0, 1))
        path = [tag for part in np.split(np.log(probabilities + 1e-300), breaks) for tag in best_path(part)]
        return [self.tags[index] for index in path], probabilities[range(len(path)), path].clip(max=1)


def best_path(scores: np.ndarray) -> list[int]:
    """Viterbi over (words, tags) in the order O, B, I, B, I, ...: an I may only follow the B or I of its own type."""
    if not len(scores):
        return []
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
