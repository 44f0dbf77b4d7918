"""Going on from a trained model: the labels that it gains, and those that it must not forget."""

from dataclasses import replace

from ..console import notice
from ..data.examples import Examples
from ..data.spelling import label_key
from ..errors import AdaptError, UnusedOption, listed
from ..tasks.base import Task
from .base import Recipe, epoch_steps
from .request import Request

# With the encoder frozen, a class that starts at its rows' mean needs few steps.
FEWEST_STEPS, EPOCHS = 32, 2
# These have no effect while only the classes' own weights train.
IDLE_OPTIONS = ("curvature_learning_rate", "beta", "beta_annealing", "contrast")


def _missing(names: list[str], among: list[str]) -> list[str]:
    keys = set(map(label_key, among))
    return [name for name in names if label_key(name) not in keys]


def extended_outputs(needed: list[str], known: list[str]) -> list[str]:
    """A trained model keeps its `known` outputs, and any new ones come after them."""
    if (new := _missing(needed, known)) and known:
        notice(f"Adding the labels {listed(new)} to the model's {len(known)}.")
    return [*known, *new]


def kept_labels(task: Task, rows: Examples, old: list[str], add_classes: bool) -> list[str]:
    """Of a trained model's `old` classes or entity types, those that the rows are not to teach anew."""
    if add_classes and not _missing(rows.labels, old):
        raise AdaptError(
            f"{rows.source} has no class that the model lacks: it already has {listed(rows.labels)}. "
            "Leave out --add-classes to go on training those."
        )
    if add_classes and task.replays_features:
        return old
    return _missing(old, [name for row in rows.rows for name in task.reader.classes_of(row)])


def keeping(kept: list[str], recipe: Recipe, task: Task, rows: Examples, request: Request) -> Recipe:
    """The recipe for a run that must not forget these labels. It tells the user how it keeps them."""
    if request.extras.get("calibrate"):
        raise UnusedOption(
            "The model keeps its own calibration, as the rows cannot speak for the classes that it keeps. "
            "Leave out --calibrate.",
            ["calibrate"],
        )
    if not task.replays_features:
        notice(f"The model keeps {listed(kept)}, which the rows lack: it first tags the rows with those types itself.")
        return recipe
    if request.run.freeze not in (None, "encoder"):
        notice(f"The model may forget {listed(kept)}, as the encoder trains. Leave out --freeze to keep them.")
        return recipe
    if not request.add_classes:
        notice(
            f"The model keeps {listed(kept)}, which the rows lack, so its encoder stays frozen. "
            "With rows of every class, the encoder trains too."
        )
    if idle := [name for name in IDLE_OPTIONS if name in request.training]:
        notice(f"Only the classes' own weights train, so {listed(idle)} can have no effect.")
    training = {name: value for name, value in recipe.training.items() if not name.startswith(("adam_", "contrast"))}
    training |= {"max_steps": max(FEWEST_STEPS, EPOCHS * epoch_steps(len(rows))), "dropout": False}
    return replace(recipe, training=training, freeze="encoder")
