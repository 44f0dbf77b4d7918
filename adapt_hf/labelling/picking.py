"""Which rows a round offers, and our guess for each."""

import json
import re
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ..console import notice
from ..data.examples import Examples
from ..data.label_list import name_texts
from ..data.sampling import sample_rows
from ..data.spelling import label_key
from .choosing import choose, margins, ridge_scores
from .material import Material
from .vectors import MOST_CHARACTERS, default_encoders, features, folder_of

MOST_LABELLED = 5_000


class Picks(NamedTuple):
    """
    Attributes:
        chosen: The rows' indices in the pool.
        guesses: Our label for each, or None.
        scores: How sure each guess is, from 0 to 1, for sorting.
        material: With the task and the classes of a trained model, if one was given.
    """

    chosen: list[int]
    guesses: list[Any]
    scores: list[float | None]
    material: Material


def pick(material: Material, count: int, model: str | None, seed: int) -> Picks:
    pool, labelled = material.pool, labelled_rows(material, seed)
    named = _named(material, labelled)
    encoders = (model,) if model else default_encoders(pool, labelled, named)
    vectors, known, of_names = features(encoders, pool, labelled, named)
    predictor = None
    if model and _is_trained(model):
        from .predicting import guesses_of, open_trained

        predictor, material = open_trained(model, material)
    if material.task == "tagging" and (labelled or predictor):
        from .predicting import pick_sentences, quick_tagger

        if tagger := predictor or quick_tagger(labelled, model, seed):
            return Picks(*pick_sentences(tagger, pool, vectors, known, count, seed), material)
    if material.task == "tagging":
        among = _with_names(pool, count)
        return Picks(among[choose(vectors[among], known, None, count)].tolist(), [None] * count, [], material)
    if named and not labelled:  # or the name that lies nearest to texts at large would take nearly all rows
        of_names = of_names - of_names.mean(0)
    labels = labelled.column("label") + named.column("label")
    guesses, sureness = _guesses(material, np.concatenate([known, of_names]), labels, vectors)
    # The doubts of a model that has seen only names say little about the rows.
    chosen = choose(vectors, known, sureness if labelled else None, count)
    if predictor:
        from .novelty import with_new_topics

        chosen = with_new_topics(chosen, predictor, pool, vectors, known)
        return Picks(chosen, *guesses_of(predictor, pool.select(chosen)), material)
    scores = [] if sureness is None else sureness[chosen].clip(0, 1).round(4).tolist()
    return Picks(chosen, [guesses[index] for index in chosen], scores, material)


def _with_names(pool: Examples, count: int) -> np.ndarray:
    """The sentences that seem to hold names: words capitalised in mid-sentence, and nowhere in lower case."""
    texts = [text[:MOST_CHARACTERS] for text in pool.texts]
    words = {word for text in texts for word in re.findall(r"\w+", text)}
    inner = (re.findall(r"(?<=[\w,] )\w\w+", text) for text in texts)
    names = np.array([sum(word.istitle() and word.lower() not in words for word in own) for own in inner])
    # Asking for more than two would only favour long sentences. Enough must be left to choose from.
    least = next((least for least in (2, 1) if (names >= least).sum() >= 2 * count), 0)
    return np.flatnonzero(names >= least)


def _is_trained(name: str) -> bool:
    """Whether a model that has been opened is one of ours, and not only an encoder."""
    if (folder := folder_of(name)) is None or not (config := folder / "config.json").is_file():
        return False
    fields = json.loads(config.read_bytes())
    return "adapt_hf" in fields or fields.get("model_type", "").startswith("adapt")


def labelled_rows(material: Material, seed: int) -> Examples:
    """All labelled rows as one set."""
    rows = [row for part in material.labelled for row in part.rows]
    places = [place for part in material.labelled for place in part.places]
    if len(rows) > MOST_LABELLED:
        notice(f"The guesses come from a sample of {MOST_LABELLED:,} of the {len(rows):,} labelled rows.")
    joined = replace(material.pool, rows=rows, places=places, originals=rows, labels=list(material.names))
    return sample_rows(joined, MOST_LABELLED, seed)


def _named(material: Material, labelled: Examples) -> Examples:
    """A class that has no row yet is known by its name or its description."""
    rows = []
    if material.pool.kind == "text" and material.task != "regression":
        seen = {label_key(name) for label in labelled.column("label") for name in _as_list(label)}
        texts = name_texts(material.names)
        rows = [{"text": text, "label": name} for name, text in texts.items() if label_key(name) not in seen]
    return Examples("--labels", rows, [row["label"] for row in rows], rows)


def _guesses(
    material: Material, known: np.ndarray, labels: list[Any], pool: np.ndarray
) -> tuple[list[Any], np.ndarray | None]:
    """A guess for each row of the pool, and how sure it is. Regression has no doubts: rows unlike the known will do."""
    if material.task == "regression" and len(labels) > 1:
        values = ridge_scores(known, np.array(labels, float)[:, None], pool)[:, 0]
        return [float(f"{value:.3g}") for value in values], None
    several, keys = material.task == "multilabel", [set(map(label_key, _as_list(label))) for label in labels]
    names = list(compress(material.names, map(set().union(*keys).__contains__, map(label_key, material.names))))
    if len(set(map(frozenset, keys))) < 2:
        return [None] * len(pool), None
    wanted = list(map(label_key, names))
    scores = ridge_scores(known, np.array([[key in own for key in wanted] for own in keys], np.float32), pool)
    if not several:
        return [names[best] for best in scores.argmax(1)], margins(scores, several)
    applies = scores > 0.5
    if all(keys):  # no labelled row is without a label
        applies[range(len(pool)), scores.argmax(1)] = True
    return [list(compress(names, own)) for own in applies], margins(scores, several)


def _as_list(label: Any) -> list[Any]:
    return label if isinstance(label, list) else [label]
