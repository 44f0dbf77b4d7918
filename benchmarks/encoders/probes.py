"""Ridge fits on frozen features. Each draw labels some rows, and scores on the set's other rows."""

from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import normalize

from adapt_hf.data.examples import Examples
from adapt_hf.recipes.encoders import LABSE, MULTILINGUAL_MPNET, default_encoders
from adapt_hf.runs.fitting.choosing import PENALTIES, likeliest

from .sets import Row, path_of, rows_of

DRAWS = 20
FEATURES = {
    "MiniLM": "minilm.layer12",
    "MPNet": "mpnet.layer12",
    **{f"LaBSE, layer {layer}": f"labse.layer{layer}" for layer in (4, 6, 8, 10, 12)},
    "MPNet and LaBSE 6 together": "mpnet.layer12 + labse.layer6",
}
CANDIDATES = {MULTILINGUAL_MPNET: "MPNet", LABSE: "LaBSE, layer 6"}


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


def draw(rows: list[Row], size: int, seed: int) -> np.ndarray:
    """A mask of `size` rows a class."""
    rng, classes = np.random.default_rng(seed), np.array([row["label"] for row in rows])
    chosen = [rng.choice(np.flatnonzero(classes == one), size, replace=False) for one in np.unique(classes)]
    return np.isin(np.arange(len(rows)), chosen)


def measure(data: Path, cache: Path, name: str, size: int) -> dict[str, Any]:
    """The mean score of each of `FEATURES`, and of the product's two ways to choose between `CANDIDATES`."""
    rows = rows_of(data, name)
    stored = {encoder: dict(np.load(path_of(cache, name, encoder))) for encoder in ("minilm", "mpnet", "labse")}
    scores, chosen = [], []
    for seed in range(DRAWS):
        labelled = draw(rows, size, seed)
        fits = {title: fit_classes(joined(stored, one, labelled), rows, labelled) for title, one in FEATURES.items()}
        texts = [{"text": row["text"]} for row in compress(rows, labelled)]
        # Also for the English sets, and for documents, of which the features hold only the start.
        with patch("adapt_hf.recipes.encoders.usual_encoder", return_value=MULTILINGUAL_MPNET):
            candidates = default_encoders(Examples(name, texts, [""] * len(texts), texts), "balanced")
        errors = {one: fits[CANDIDATES[one.name]].leave_one_out_error for one in candidates}
        chosen.append(likeliest(errors, len(texts)).name)
        fits["By language"], fits["By language and rows"] = (
            fits[CANDIDATES[one]] for one in (candidates[0].name, chosen[-1])
        )
        scores.append([fit.score for fit in fits.values()])
    return {"scores": dict(zip(fits, np.mean(scores, 0).round(1).tolist(), strict=True)), "labse": chosen.count(LABSE)}


def measure_names(data: Path, cache: Path, name: str) -> dict[str, Any]:
    """With no labels, each row gets the class whose English name is nearest. Rows and names are centred apart."""
    classes, scores = np.unique([row["label"] for row in rows_of(data, name)], return_inverse=True)[1], {}
    for title in ("MiniLM", *CANDIDATES.values()):
        encoder, layer = FEATURES[title].split(".")
        rows, names = (np.load(path_of(cache, name, own))[layer] for own in (encoder, f"{encoder}-names"))
        guesses = ((rows - rows.mean(0)) @ normalize(names - names.mean(0)).T).argmax(1)
        scores[title] = round(100 * balanced_accuracy_score(classes, guesses), 1)
    return {"scores": scores}
