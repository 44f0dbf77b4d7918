"""Ridge fits on frozen features. Each draw labels some rows, and scores on the set's other rows."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from seqeval.metrics import f1_score
from sklearn.linear_model import RidgeClassifier, RidgeCV
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import normalize

from .sets import Row, path_of, rows_of

DRAWS = 20
PENALTIES = (0.1, 0.3, 1, 3, 10, 30)


class Fit(NamedTuple):
    score: float
    leave_one_out_error: float


def block(stored: dict[str, np.ndarray], name: str, labelled: np.ndarray) -> np.ndarray:
    """Centred on the labelled rows, and of length about 1. `aligned` weighs its parts as the product's head does."""
    if name != "aligned":
        return normalize(stored[name] - stored[name][labelled].mean(0))
    parts = (stored[part] - stored[part][labelled].mean(0) for part in ("topic", "added", "similarities"))
    topic, added, similarities = parts
    lengths = [np.linalg.norm(part[labelled], axis=1).mean() for part in (topic, added)]
    return np.hstack([topic / (2 * lengths[0]), added / lengths[1], similarities / (2 * similarities[labelled].std(0))])


def joined(stored: dict[str, dict], features: str, labelled: np.ndarray) -> np.ndarray:
    """`a.layer8 + b.layer12` are the features of both, with the same weight."""
    blocks = [block(stored[encoder], name, labelled) for encoder, name in (f.split(".") for f in features.split(" + "))]
    return np.hstack([part / np.linalg.norm(part[labelled], axis=1).mean() for part in blocks]) / len(blocks) ** 0.5


def fit_classes(inputs: np.ndarray, rows: list[Row], labelled: np.ndarray) -> Fit:
    classes = np.unique([row["label"] for row in rows], return_inverse=True)[1]
    ridge = RidgeCV(PENALTIES).fit(inputs[labelled], np.eye(classes.max() + 1)[classes[labelled]])
    score = balanced_accuracy_score(classes[~labelled], ridge.predict(inputs[~labelled]).argmax(1))
    return Fit(100 * score, -ridge.best_score_)


def fit_words(inputs: np.ndarray, rows: list[Row], labelled: np.ndarray) -> Fit:
    """Each word gets a type or none, and a run of one type is an entity."""
    tags = np.array([tag for row in rows for tag in row["tags"]])
    ridge = RidgeClassifier().fit(inputs[labelled], np.char.replace(tags[labelled], "B-", "I-"))
    ends = np.cumsum([len(row["tags"]) for row in rows])[:-1]
    sentences = zip(*(np.split(column, ends) for column in (tags, ridge.predict(inputs), labelled)), strict=True)
    true, guessed = zip(*((a.tolist(), b.tolist()) for a, b, seen in sentences if not seen.any()), strict=True)
    return Fit(100 * f1_score(list(true), list(guessed)), np.nan)


def draw(rows: list[Row], size: int, seed: int) -> np.ndarray:
    """A mask of `size` rows a class, or of the words of `size` sentences."""
    rng, groups = np.random.default_rng(seed), np.array([row.get("label", "") for row in rows])
    chosen = [rng.choice(np.flatnonzero(groups == group), size, replace=False) for group in np.unique(groups)]
    return np.isin(np.arange(len(rows)), chosen).repeat([len(row.get("tags", [0])) for row in rows])


def encoders_in(rules: list[str]) -> set[str]:
    return {word.split(".")[0] for rule in rules for word in rule.split() if "." in word}


def measure(data: Path, cache: Path, name: str, rules: list[str], size: int) -> dict[str, dict]:
    """Each rule's mean score, and the standard error of its gap to the first rule.

    The rule `a or b` takes, in each draw, whichever has the lower leave-one-out squared error on the labelled rows.
    """
    rows = rows_of(data, name)
    stored = {encoder: dict(np.load(path_of(cache, name, encoder))) for encoder in encoders_in(rules)}
    fit, candidates = fit_words if "tags" in rows[0] else fit_classes, [rule.split(" or ") for rule in rules]
    scores, firsts = [], []
    for seed in range(DRAWS):
        labelled = draw(rows, size, seed)
        fits = {one: fit(joined(stored, one, labelled), rows, labelled) for one in set().union(*candidates)}
        chosen = [own[np.argmin([fits[one].leave_one_out_error for one in own])] for own in candidates]
        scores.append([fits[one].score for one in chosen])
        firsts.append([one == own[0] for one, own in zip(chosen, candidates, strict=True)])
    table = np.array(scores)
    errors = (table - table[:, :1]).std(0, ddof=1) / DRAWS**0.5
    return {
        "scores": dict(zip(rules, table.mean(0).round(1).tolist(), strict=True)),
        "errors": dict(zip(rules, errors.round(1).tolist(), strict=True)),
        "first_chosen": {rule: int(n) for rule, n in zip(rules, np.sum(firsts, 0), strict=True) if " or " in rule},
        "seconds": {encoder: round(float(own["seconds"])) for encoder, own in sorted(stored.items())},
    }
