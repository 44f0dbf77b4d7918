"""Guesses that take a whole model: the user's own, or for entities a quick tagger."""

from dataclasses import replace
from random import Random
from typing import Any

import numpy as np

from ..console import without_notices
from ..data.examples import Examples
from ..data.outputs.sheet import span, text_of
from ..errors import AdaptError
from ..runs.fitting import fit
from ..runs.predicting.predictor import Predictor, load
from .choosing import choose
from .material import Material, with_names

# So many sentences are tagged for each that is offered.
TAGGED_FOR_EACH = 20
QUICK: dict[str, Any] = {"preset": "fast", "disable_tqdm": True}
# Our own encoders tag well as they are. One that the user names is tuned a little.
FROZEN, TUNED = {"freeze": "encoder", "max_steps": 1}, {"max_steps": 30, "calibrate": False}


def open_trained(model: str, material: Material) -> tuple[Any, Material]:
    """The model, and the material with its classes. Where nothing is labelled yet, it also says the task."""
    material = replace(material, old_names=[*material.old_names, *(stored := load(model)).renames(None).known])
    predictor, pool = stored.with_renames(material.renames), material.pool
    task, kind = predictor.task.reader.name, getattr(predictor.record, "task", pool.kind)
    if kind != pool.kind or (material.labelled and task != material.task):
        ours, theirs = (task, material.task) if kind == pool.kind else (kind, pool.kind)
        raise AdaptError(
            f"{model} was trained for the task {ours}, and these rows are read for {theirs}. "
            "Give --task, or another --model."
        )
    names = predictor.task.labels(predictor.outputs)
    return predictor, replace(material, task=task, names=with_names(material.names, names))


def guesses_of(predictor: Predictor, rows: Examples) -> tuple[list[Any], list[float | None]]:
    """Each row's guess, and the probability of its least sure part."""
    answers = predictor.answer(rows)
    if "value" in answers[0]:
        return [float(f"{answer['value']:.4g}") for answer in answers], []
    if "label" in answers[0]:
        return [answer["label"] for answer in answers], [answer["score"] for answer in answers]
    chances = ([p if name in one["labels"] else 1 - p for name, p in one["scores"].items()] for one in answers)
    return [answer["labels"] for answer in answers], list(map(min, chances))


def quick_tagger(labelled: Examples, model: str | None, seed: int) -> Predictor | None:
    """None while no entity has been marked."""
    if all(tag == "O" for tags in labelled.column("tags") for tag in tags):
        return None
    rows = [{key: row[key] for key in ("tokens", "tags")} for row in labelled.rows]
    with without_notices():
        return fit(rows, model=model, seed=seed, **QUICK | (TUNED if model else FROZEN))


def pick_sentences(
    tagger: Predictor, pool: Examples, vectors: np.ndarray, known: np.ndarray, count: int, seed: int
) -> tuple[list[int], list[Any], list[float | None]]:
    """A sentence is as doubtful as its entities are in sum."""
    tagged = Random(seed).sample(range(len(pool)), min(len(pool), TAGGED_FOR_EACH * count))
    texts = [text_of(pool, index) for index in tagged]
    answers = tagger.answer(replace(pool.select(tagged), rows=[{"text": text} for text in texts]))
    entities = [answer["entities"] for answer in answers]
    doubts = np.array([sum(1 - one["score"] for one in own) for own in entities], float)
    chosen = choose(vectors[tagged], known, -doubts, count)
    guesses = [[span(texts[n], one["start"], one["end"], one["label"]) for one in entities[n]] for n in chosen]
    return [tagged[n] for n in chosen], guesses, [min((one["score"] for one in entities[n]), default=1) for n in chosen]
