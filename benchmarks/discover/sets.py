"""The piles. Half of each set's intents chose the settings, and the other half is reported."""

from collections import defaultdict
from functools import cache
from pathlib import Path
from random import Random

import numpy as np

from adapt_hf.data.examples import Examples
from adapt_hf.labelling.vectors import default_encoders, features

from ..splits import read_split

INTENTS = ("banking77", "hwu64")
# Sets of another kind, with so many rows a class: Turkish news articles, and Japanese sentences from Wikipedia.
TOPICS = {"ttc3600": 40, "sib200/ja": 50}
ROWS_A_CLASS = 50


@cache
def classes(data: Path, name: str) -> dict[str, list[str]]:
    """As many different texts of each class that has them."""
    texts = defaultdict(dict)
    for row in read_split(data / name):
        texts[row["label"]][row["text"]] = None
    count = TOPICS.get(name, ROWS_A_CLASS)
    return {label: Random(0).sample(list(own), count) for label, own in sorted(texts.items()) if len(own) >= count}


def half(data: Path, name: str, tuning: bool) -> list[str]:
    names = list(classes(data, name))
    Random(0).shuffle(names)
    return names if name in TOPICS else names[tuning::2]


def vectors_of(texts: list[str]) -> np.ndarray:
    """As `discover` has them. Each text is encoded once, and then comes from the cache."""
    rows = [{"text": text} for text in texts]
    pile = Examples("the pile", rows, [""] * len(rows), rows, columns={"text": "text"})
    return features(default_encoders(pile), pile)[0]
