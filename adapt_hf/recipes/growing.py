"""Going on from a trained model: which of its labels the run has to keep, and what that does to the recipe."""

import math
from dataclasses import replace

from ..console import notice
from ..data.examples import Examples
from ..data.spelling import label_key
from ..errors import AdaptError, UnusedOption, listed
from ..tasks.base import Task
from .base import BATCH_SIZE, Recipe
from .request import Request

# With the encoder frozen, a class that starts at its rows' mean is soon in its place.
FEWEST_STEPS, EPOCHS = 32, 2
# What has no effect while only the classes' own weights train.
SHARED_OPTIONS = ("curvature_learning_rate", "beta", "beta_annealing", "contrast")


def _others(names: list[str], among: list[str]) -> list[str]:
    keys = set(map(label_key, among))
    return [name for name in names if label_key(name) not in keys]


def grown_outputs(needed: list[str], known: list[str]) -> list[str]:
    """A trained model keeps its labels, and any new ones come after them."""
    if (new := _others(needed, known)) and known:
        notice(f"Adding the labels {listed(new)} to the model's {len(known)}.")
    return [*known, *new]


def kept_labels(task: Task, rows: Examples, known: list[str], request: Request) -> list[str]:
    """Of the `known` outputs, the classes (or entity types) that the rows are not to teach anew."""
    adding, tagging = request.add_classes, rows.kind == "tagging"
    if task.reader.name == "regression":
        return []
    old = list(dict.fromkeys(name[2:] for name in known if name != "O")) if tagging else known
    if adding and not _others(rows.labels, old):
        raise AdaptError(
            f"{rows.source} has no class that the model lacks: it already has {listed(rows.labels)}. "
            "Leave out --add-classes to go on training those."
        )
    absent = _others(old, [name for row in rows.rows for name in task.reader.classes_of(row)])
    kept = old if adding and not tagging else absent
    if not kept or (request.first_format and not adding):
        return []
    if tagging:
        notice(f"The model keeps {listed(kept)}, which the rows lack: it first tags the rows with those types itself.")
    elif request.run.freeze not in (None, "encoder"):
        notice(f"The model may forget {listed(kept)}, as the encoder trains. Leave out --freeze to keep them.")
    else:
        if not adding:
            notice(
                f"The model keeps {listed(kept)}, which the rows lack, so its encoder stays frozen. "
                "With rows of every class, the encoder trains too."
            )
        if idle := [name for name in SHARED_OPTIONS if name in request.training]:
            notice(f"Only the classes' own weights train, so {listed(idle)} can have no effect.")
    return kept


def keeping_recipe(recipe: Recipe, rows: Examples, request: Request) -> Recipe:
    if request.extras.get("calibrate"):
        raise UnusedOption(
            "The model keeps its own calibration, as the rows cannot speak for the classes that it keeps. "
            "Leave out --calibrate.",
            ["calibrate"],
        )
    if rows.kind == "tagging" or request.run.freeze not in (None, "encoder"):
        return recipe
    steps = max(FEWEST_STEPS, EPOCHS * math.ceil(len(rows) / BATCH_SIZE))
    training = {name: value for name, value in recipe.training.items() if not name.startswith(("adam_", "contrast"))}
    return replace(recipe, training=training | {"max_steps": steps, "dropout": False}, freeze="encoder")
