"""The rows of each set. All come from its training file."""

import random
from collections import defaultdict
from pathlib import Path
from typing import Any

from ..splits import read_split

Row = dict[str, Any]

TEXTS = ["lhsab", "sib200/sw", "nusax_jv", "korean_hate", "tweets/es", "ttc3600", "tweets/hi", "trec", "sst2"]
TEXT_ROWS, PAIR_ROWS, TOPICS = 420, 300, 5


def training_rows(data: Path, folder: str) -> list[Row]:
    """In a fixed random order, and each input once. XNLI has no training file; its validation file serves as one."""
    split = "validation" if folder.startswith("xnli") else "train"
    rows = read_split(data / folder, split)
    rows = list({str([row.get(field) for field in ("text", "text_pair", "tokens")]): row for row in rows}.values())
    return random.Random(0).sample(rows, len(rows))


def by_class(rows: list[Row]) -> list[list[Row]]:
    classes = defaultdict(list)
    for row in rows:
        classes[row["label"]].append(row)
    return list(classes.values())


def balanced(rows: list[Row], count: int) -> list[Row]:
    """As many rows of each class, where it has them."""
    classes = by_class(rows)
    return [row for own in classes for row in own[: count // len(classes)]]


def same_class(rows: list[Row]) -> list[Row]:
    """Pairs that are labelled by whether their texts share a class, as with duplicate questions."""
    classes, rng, pairs = by_class(rows), random.Random(0), []
    for index in range(PAIR_ROWS):
        own, other = rng.sample(classes, 2)
        second = (own if index % 2 else other).pop()
        pairs.append({"text": own.pop()["text"], "text_pair": second["text"], "label": str(index % 2)})
    return pairs


def topics(rows: list[Row]) -> list[Row]:
    """Two texts of one class, labelled with it, as with a subject and its body."""
    classes = by_class(rows)[:TOPICS]
    return [a | {"text_pair": b["text"]} for own in classes for a, b in zip(own[::2], own[1::2], strict=False)]


def replies(rows: list[Row]) -> list[Row]:
    """A question, and the name of its class or of another: does the second text answer the first?"""
    classes, rng = sorted({row["label"] for row in rows}), random.Random(0)
    wrong = (rng.choice([name for name in classes if name != row["label"]]) for row in rows)
    topics = [row["label"] if index % 2 else other for index, (row, other) in enumerate(zip(rows, wrong, strict=True))]
    return [
        {"text": row["text"], "text_pair": f"See our page on {topic.replace('_', ' ')}.", "label": str(index % 2)}
        for index, (row, topic) in enumerate(zip(rows, topics, strict=True))
    ]


def rows_of(data: Path, name: str) -> list[Row]:
    folder, _, made = name.partition(":")
    rows = training_rows(data, folder)
    if made:
        rows = {"same": same_class, "topic": topics, "reply": replies}[made](rows)
    return balanced(rows, TEXT_ROWS if name in TEXTS else PAIR_ROWS)


def path_of(cache: Path, name: str, encoder: str) -> Path:
    return cache / f"{name.replace('/', '-').replace(':', '-')}.{encoder}.npz"
