"""Guesses that take a whole model: the user's own, or for entities a quick tagger."""

from dataclasses import replace
from random import Random
from typing import Any

import numpy as np

from ..console import notice, without_notices
from ..data.examples import Examples
from ..errors import AdaptError
from ..runs.fitting import fit
from ..runs.predictor import Predictor, load
from .choosing import choose
from .gathering import Material
from .sheet import span, text_of
from .vectors import is_trained

# So many sentences are tagged for each that is offered.
TAGGED_FOR_EACH = 20
MOST_TAGGED = 4_000
QUICK: dict[str, Any] = {"max_steps": 30, "calibrate": False, "disable_tqdm": True}


def guesses_of(model: str, rows: Examples) -> list[Any]:
    answers = _load(model, rows).answer(rows)
    return [next(answer[key] for key in ("label", "labels", "value") if key in answer) for answer in answers]


def pick_sentences(
    material: Material,
    labelled: Examples,
    vectors: np.ndarray,
    known: np.ndarray,
    count: int,
    model: str | None,
    seed: int,
) -> tuple[list[int], list[Any]]:
    """A sentence is as doubtful as its entities are in sum."""
    pool = material.pool
    if model and is_trained(model):
        tagger = _load(model, pool)
    elif any(tag != "O" for tags in labelled.column("tags") for tag in tags):
        rows = [{"tokens": row["tokens"], "tags": row["tags"]} for row in labelled.rows]
        with without_notices():
            tagger = fit(rows, preset="fast", model=model, seed=seed, **QUICK)
    else:
        notice("The labelled rows have no entities yet, so there are no guesses.")
        return choose(vectors, known, None, count), [None] * count
    tagged = Random(seed).sample(range(len(pool)), min(len(pool), TAGGED_FOR_EACH * count, MOST_TAGGED))
    texts = [text_of(pool, index) for index in tagged]
    answers = tagger.answer(replace(pool.select(tagged), rows=[{"text": text} for text in texts]))
    doubts = np.array([sum(1 - one["score"] for one in answer["entities"]) for answer in answers], float)
    chosen = choose(vectors[tagged], known, -doubts, count)
    guesses = [
        [span(texts[n], one["start"], one["end"], one["label"]) for one in answers[n]["entities"]] for n in chosen
    ]
    return [tagged[n] for n in chosen], guesses


def _load(model: str, rows: Examples) -> Predictor:
    predictor = load(model)
    if (kind := getattr(predictor.record, "task", rows.kind)) != rows.kind:
        raise AdaptError(
            f"{model} was trained for the task {kind}, and {rows.source} is read for {rows.kind}. "
            "Give --task, or another --model."
        )
    return predictor
