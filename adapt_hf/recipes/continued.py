"""Going on from a trained model: the labels that it gains, that are renamed, and that it must not forget."""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from ..console import notice
from ..data.examples import Examples
from ..data.renaming import ModelRenames
from ..data.spelling import label_key
from ..errors import AdaptError, UnusedOption, listed
from ..models.losses import MULTI_LABEL
from ..storage.record import Record
from ..tasks.base import Base, Task, label_fields, names_of
from .base import Recipe, epoch_steps
from .request import Request

# With the encoder frozen, a class that starts at its rows' mean needs few steps.
FEWEST_STEPS, EPOCHS = 32, 2
# These have no effect while only the classes' own weights train.
IDLE_OPTIONS = ("curvature_learning_rate", "beta", "beta_annealing", "contrast")


def _missing(names: list[str], among: list[str]) -> list[str]:
    keys = set(map(label_key, among))
    return [name for name in names if label_key(name) not in keys]


def model_renames(task: Task, config: Any, given: Any) -> ModelRenames:
    """`config` is that of the trained model which the run starts from, or `None` for a new model."""
    classes = task.labels(names_of(config)) if config else []
    return ModelRenames(given, classes, getattr(Record.of(config), "renamed", {}))


def renamed_base(task: Task, base: Base, change: ModelRenames, rows: Examples) -> Base:
    """The trained model with its classes renamed, merged and dropped. Its weights follow when they are loaded."""
    config = copy.deepcopy(base.config)
    if record := Record.of(config):
        record.after(change).store(config)
    if not change.changes_classes:
        return base._replace(config=config)
    renamed = task.renamed_outputs(names_of(config), change.of_classes)
    if len(outputs := list(dict.fromkeys(filter(None, renamed)))) < 2:
        raise AdaptError(f"--rename-labels leaves too few classes of {base.name}. Start from a plain encoder instead.")
    merged = [name for name in outputs if renamed.count(name) > 1]
    several_a_row = task.problem_type == MULTI_LABEL or rows.kind == "tagging"
    if several_a_row and (rowless := _missing(task.labels(merged), rows.labels)):
        raise AdaptError(
            f"A merged label must be learned anew, and {rows.source} lacks {listed(rowless)}. Add some rows."
        )
    if thresholds := getattr(config, "label_thresholds", None):
        own = dict(zip(renamed, thresholds, strict=False))
        config.label_thresholds = [0.5 if name in merged else own.get(name, 0.5) for name in outputs]
    config.update(label_fields(outputs))
    return base._replace(config=config, renamed=tuple(renamed))


def class_counts(
    task: Task, rows: Examples, outputs: list[str], kept: list[str], earlier: Record | None
) -> dict[str, int]:
    """The `kept` classes count as they did for the `earlier` model. If that did not count them, nothing is known."""
    counts = Counter(label_key(name) for row in rows.rows for name in task.reader.classes_of(row))
    before = earlier.class_counts if earlier else {}
    if kept and not before:
        return {}
    return {name: before.get(name, 0) if name in kept else counts[label_key(name)] for name in task.labels(outputs)}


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


@torch.no_grad()
def with_merged_outputs(trained: Any, config: Any, renamed: Sequence[str]) -> Any:
    """The `trained` model under a config with the outputs' `renamed` names. Merged outputs are averaged."""
    model = type(trained)(config).eval()
    learned, old, new = trained.state_dict(), list(renamed), names_of(config)
    for name, tensor in model.state_dict().items():
        if (stored := learned[name]).shape == tensor.shape:
            tensor.copy_(stored)
        elif not stored.is_floating_point():  # which tag has which type follows from the config
            continue
        elif (len(stored), len(tensor)) == (len(old), len(new)):
            tensor.copy_(_merged(stored, old, new))
        else:  # a tagging head has what all types share, and then a row for each type
            types = [own[2:] for own, tag in zip(old, names_of(trained.config), strict=True) if tag[:2] == "B-"]
            tensor.copy_(torch.cat([stored[: -len(types)], _merged(stored[-len(types) :], types, model.head.types)]))
    if hasattr(model, "embed"):
        model.head.started.fill_(True)
    return model


def _merged(rows: torch.Tensor, old: list[str], new: list[str]) -> torch.Tensor:
    return torch.stack([rows[torch.tensor([own == name for own in old])].mean(0) for name in new])
