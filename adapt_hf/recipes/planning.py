"""`make_plan`: the user's request laid over the task's recipe."""

import math
import os
from typing import Any

from ..console import notice
from ..data.examples import Examples, input_keys
from ..errors import AdaptError, UnusedOption, listed
from ..models.configuration_adapt import is_tiny
from ..models.losses import MULTI_LABEL
from ..storage.identity import Identity, as_json, digest, input_digests
from ..storage.loading import encoder_config
from ..storage.record import Record, publishable
from ..tasks.base import Base, Task, names_of
from .base import Context, Recipe
from .by_task import RECIPES
from .continued import class_counts, extended_outputs, keeping, kept_labels, model_renames, renamed_base
from .methods import ALIGNED, AUTO_HEAD, HEADS, head_fields, trained_head
from .names import rows_of_names
from .plan import Plan
from .request import Request
from .tiny import tiny

# A recipe's steps shrink with a larger batch (or more processes), but not below this many.
FEWEST_STEPS = 60


def make_plan(task: Task, rows: Examples, request: Request, base: Base, typical: Examples | None = None) -> Plan:
    """`typical` are rows like those that the model will be asked about, if the training rows are not."""
    trained = trained_head(task, base.config)
    recipe = choose_recipe(task, rows, request, base, trained)
    head = None if trained else head_fields(recipe.head, recipe.config, request.head)
    base, head = task.configure(base, typical or rows, request.run, head)

    change = model_renames(task, base.config if trained else None, request.data.rename_labels)
    base = renamed_base(task, base, change, rows) if trained else base
    known = names_of(base.config) if trained else []
    outputs = extended_outputs(task.outputs(rows), known)
    if kept := kept_labels(task, rows, task.labels(known), request.add_classes) if trained else []:
        recipe = keeping(kept, recipe, task, rows, request)

    freeze, training = choose_freeze(recipe, request), training_settings(recipe, request.model_training)
    extras = choose_extras(recipe, request.extras, bool(trained))
    names = rows_of_names(task.conform(rows, outputs), {}) if "name_rows" in extras else None
    if names is None and extras.pop("name_rows", False) and request.extras.get("name_rows"):
        notice("name_rows adds nothing, as the labels' names are not words that tell them apart.")
    # Class weights in the loss do little for a rare label, whose few rows the encoder memorises anyway.
    weighted = task.problem_type == MULTI_LABEL and "class_weights" in training

    identity, record = identity_and_record(
        rows, request, base, recipe.head, head, {"freeze": freeze, **extras, **training}
    )
    record.class_counts = class_counts(task, rows, outputs, kept, Record.of(base.config))
    record.renamed = change.remembered
    return Plan(
        task=task,
        method=request.method,
        base=base,
        continued=bool(trained),
        kept=tuple(kept),
        outputs=tuple(outputs),
        head=head,
        freeze=freeze,
        seed=request.run.seed,
        training=training,
        names=names,
        calibrates="calibrate" in extras,
        lifts_rare_labels=head.get("head_type") == "prototype" and (recipe.lifts_rare_labels or weighted),
        record=record,
        identity=identity,
    )


def choose_recipe(task: Task, rows: Examples, request: Request, base: Base, trained: str | None) -> Recipe:
    """`trained` is the name of the base's head, if the run goes on training it."""
    method, auto = request.method, request.method.head == "auto"
    head = (trained or AUTO_HEAD) if auto else method.head
    if trained and (head != trained or request.head):
        cure = f"Leave out {listed(request.head)}" if request.head else f"Use the method {method.name('auto')}"
        raise AdaptError(
            f"{base.name} has a trained head, which training keeps. {cure}, or start from a plain encoder."
        )
    context = Context(
        rows=rows,
        encoder=encoder_config(base.config),
        head=head,
        head_type=HEADS[head].get("head_type", "stock"),
        auto=auto,
        any_head=auto and not (trained or method.mixup_name or request.head),
        preset=request.preset,
        asked_freeze=request.run.freeze,
        cut=bool(request.run.layers),
    )
    return tiny(context, bool(trained)) if is_tiny(base.config) else RECIPES[task.reader.name](context)


def rows_per_step(training: dict[str, Any]) -> int:
    """Over all processes."""
    batch = training["per_device_train_batch_size"] * training.get("gradient_accumulation_steps", 1)
    return batch * int(os.environ.get("WORLD_SIZE", 1))


def training_settings(recipe: Recipe, given: dict[str, Any]) -> dict[str, Any]:
    """Unless the user sets the run's length, it sees as many rows as the recipe would, whatever the batch."""
    settings = recipe.training | given
    if "max_steps" not in given:
        steps = settings.pop("max_steps")
        if "num_train_epochs" not in given:
            growth = rows_per_step(settings) / recipe.training["per_device_train_batch_size"]
            settings["max_steps"] = max(min(steps, FEWEST_STEPS), math.ceil(steps / growth))
    return settings


def choose_freeze(recipe: Recipe, request: Request) -> str:
    asked = request.run.freeze
    if recipe.head == "probe" and asked not in (None, "encoder"):
        raise UnusedOption(f"The method probe keeps the encoder frozen, so it cannot take freeze={asked}.", ["freeze"])
    freeze = "encoder" if recipe.head == "probe" else recipe.freeze if asked is None else asked
    if freeze == "encoder" and "learning_rate" in request.training:
        notice("The encoder is frozen, so learning_rate has no effect. The head's rate is head_learning_rate.")
    return freeze


def choose_extras(recipe: Recipe, given: dict[str, bool], continued: bool) -> dict[str, bool]:
    """Those of `calibrate` and `name_rows` that are on. A continued model may have seen the rows, so it is not
    calibrated by default.
    """
    if unusable := sorted(name for name, wanted in given.items() if wanted and name not in recipe.extras):
        raise UnusedOption(
            f"This run has no use for {listed(unusable)}. calibrate is for any task but regression, under probe or a "
            "prototype head; name_rows for the classes or labels of single texts.",
            unusable,
        )
    chosen = {**recipe.extras, **({"calibrate": False} if continued else {}), **given}
    return {name: True for name, wanted in chosen.items() if wanted}


def identity_and_record(
    rows: Examples, request: Request, base: Base, head_name: str, head: dict[str, Any], chosen: dict[str, Any]
) -> tuple[Identity, Record]:
    """The run's identity, which `resume` and `review` compare, and the metadata that is saved with the model."""
    run, method = request.run, request.method
    settings = {"seed": run.seed, "max_length": run.max_length, **request.head, **chosen, "preset": request.preset}
    settings |= {"layers": run.layers} if run.layers else {}
    settings["prompt"] = getattr(base.processor, "init_kwargs", {}).get("prompt") or None
    settings |= {key: head[key] for key in ("pooling", "normalize", "window_tokens") if key in head}
    settings = as_json(settings | ({"add_classes": True} if request.add_classes else {}))
    identity = Identity(
        data=digest([rows.rows, input_keys(rows), *base.renamed]),
        options=as_json(request.model_options() | {"model": base.name}),
        # Stored runs know the aligned head by the method that was asked for.
        settings={"method": method.name("auto" if head_name == ALIGNED else head_name), "model": base.name, **settings},
        digests=input_digests(model=base.name, curvature_texts=request.training.get("curvature_texts")),
    )
    record = Record(rows.kind, method.name(head_name), base.hub_id, rows.columns, len(rows), publishable(settings))
    record.requested_method, record.fingerprint, record.digests = method.name(), identity.fingerprint, identity.digests
    return identity, record
