"""A plan: the user's request laid over the task's recipe. It is all that training needs, besides rows."""

import copy
import hashlib
import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, NamedTuple, Self

from transformers import PreTrainedConfig

from ..console import notice
from ..data.examples import Examples, input_keys
from ..errors import AdaptError, UnusedOption, listed
from ..models.configuration_adapt import FORMAT_VERSION
from ..models.losses import MULTI_LABEL
from ..runtime.entities import Decoder
from ..storage.loading import encoder_config
from ..storage.record import Record, publishable
from ..storage.sentence_files import Usage
from ..tasks.base import Task
from ..tasks.rowwise import label_fields, names_of
from . import recipe_for
from .base import Brief, Recipe
from .growing import grown_outputs, keeping_recipe, kept_labels
from .heads import head_fields, trained_head
from .methods import Method
from .names import rows_of_names
from .pair import ALIGNED
from .reading import reading_of
from .request import Request

AUTO_HEAD = "adapt-vib"
# Options that leave the model as it is, so they are no part of a plan and may change when a run is resumed.
INCIDENTAL = ("save_", "log", "hub_", "push_to_hub", "report_to", "run_name", "disable_tqdm", "dataloader_num_workers")
# A recipe's steps shrink with a larger batch (or more processes), but not below this many.
FEWEST_STEPS = 60


class Base(NamedTuple):
    """The checkpoint that a run starts from, without its weights. `hub_id` is its own or that of its ancestor."""

    name: str
    source: str
    hub_id: str | None
    config: PreTrainedConfig
    processor: Any
    usage: Usage | None = None


class Lesson(NamedTuple):
    """A student takes `kept_share` of each class that its teacher predicts, the surest rows first.

    A `warm` one starts from its teacher's weights.
    """

    kept_share: float
    dropped_words: float
    epochs: int
    warm: bool = False


class Teaching(NamedTuple):
    """`teacher` is a trained model or the plan of one, and `training` and `names` are the student's.

    `spared` are unlabelled rows that nothing is learned from.
    """

    pool: Examples
    spared: Examples
    teacher: "Plan | str"
    lesson: Lesson
    training: Mapping[str, Any]
    names: Examples | None


@dataclass(frozen=True)
class Plan:
    """
    Attributes:
        continued: Whether the base is a trained model whose head is kept.
        kept: Its classes or entity types that the rows do not teach, and that it must not forget.
        outputs: The names of the trained model's outputs.
        head: The config fields of a new head, or those of a trained one that change; none for the stock one.
        training: Fields of the trainer's arguments.
        names: The labels' names as training rows.
        identity: The data and settings that a resumed run must share with its checkpoint.
        rowless: The classes that the user listed and no row has.
    """

    task: Task
    method: Method
    base: Base = field(compare=False)
    continued: bool
    kept: tuple[str, ...]
    outputs: tuple[str, ...]
    head: Mapping[str, Any]
    freeze: str
    seed: int
    training: Mapping[str, Any]
    names: Examples | None
    calibrates: bool
    lifts_rare_labels: bool
    record: Record
    identity: Mapping[str, Any]
    rowless: tuple[str, ...] = ()
    teaching: Teaching | None = None

    def __post_init__(self) -> None:
        for name in ("head", "training", "identity"):
            object.__setattr__(self, name, MappingProxyType(dict(getattr(self, name))))

    def labels(self, rows: Examples) -> list[str]:
        """The outputs, or for entities their types."""
        return Decoder(self.outputs).types if rows.kind == "tagging" else list(self.outputs)

    def marked(self, data: Any, **settings: Any) -> Self:
        """With more data and settings in its identity and record."""
        identity = {**self.identity, "data": digest([self.identity["data"], data])}
        identity["settings"] = identity["settings"] | settings
        record = replace(self.record, settings=self.record.settings | publishable(settings))
        return replace(self, identity=identity, record=replace(record, fingerprint=digest(identity)))

    def config(self) -> PreTrainedConfig:
        """A new copy of the config that the model is loaded with."""
        if self.continued:
            (config := copy.deepcopy(self.base.config)).update(dict(self.head))
            return config
        labels = {**label_fields(self.outputs), "problem_type": self.task.problem_type}
        encoder = copy.deepcopy(encoder_config(self.base.config))
        vars(encoder).pop("adapt_hf", None)
        encoder.name_or_path = ""
        if self.head:
            return self.task.model_class.config_class(encoder_config=encoder, **labels, **self.head)
        encoder.update(labels)
        return encoder


def make_plan(task: Task, rows: Examples, request: Request, base: Base, typical: Examples | None = None) -> Plan:
    """`typical` are rows like those that the model will be asked about, if the training rows are not."""
    run, method, trained = request.run, request.method, trained_head(task, base.config)
    auto = method.head == "auto"
    head = (trained or AUTO_HEAD) if auto else method.head
    if trained and (head != trained or request.head):
        cure = f"Leave out {listed(request.head)}" if request.head else f"Use the method {method.name('auto')}"
        raise AdaptError(
            f"{base.name} has a trained head, which training keeps. {cure}, or start from a plain encoder."
        )
    any_head = auto and not (trained or method.mixup_name or request.head)
    brief = Brief(rows, encoder_config(base.config), head, auto, any_head, request.preset_for(rows), run.freeze)
    recipe = recipe_for(task.reader.name, replace(brief, first_format=request.first_format))
    fields = {} if trained else head_fields(recipe, request.head)
    windows = None if trained else bool(fields)
    processor, read = reading_of(typical or rows, run, base.config, base.processor, base.usage, windows)
    if trained:
        fields = read
    elif fields and base.usage and rows.kind in ("text", "pair"):
        own = base.usage.config  # its dense layers suit its own pooling alone
        fields = (own if fields.get("pooling") in (None, own.get("pooling")) else {}) | read | fields
    base = base._replace(processor=processor)
    if fields.get("pooling", getattr(base.config, "pooling", None) if trained else None) == "aligned":
        if rows.kind != "pair" or base.processor.sep_token_id is None:
            raise AdaptError("Aligned pooling needs sentence pairs, and a tokenizer that separates them.")
        fields["separator_id"] = base.processor.sep_token_id
    known = names_of(base.config) if trained else []
    outputs, kept = grown_outputs(task.outputs(rows), known), kept_labels(task, rows, known, request)
    recipe = keeping_recipe(recipe, rows, request) if kept else recipe
    freeze, training = _freeze(recipe, request), training_settings(recipe, request.training)
    extras = _extras(recipe, request.extras, bool(trained))
    names = rows_of_names(task.conform(rows, outputs), {}) if extras.pop("name_rows", False) else None
    if names:
        extras["name_rows"] = True
    elif request.extras.get("name_rows"):
        notice("name_rows adds nothing, as the labels' names are not words that tell them apart.")

    settings = {"seed": run.seed, "freeze": freeze, "max_length": run.max_length, **request.head, **extras, **training}
    if not request.first_format:
        settings |= {"preset": brief.preset, "prompt": getattr(processor, "init_kwargs", {}).get("prompt") or None}
        settings |= {key: fields[key] for key in ("pooling", "normalize", "window_tokens") if key in fields}
    settings |= {"add_classes": True} if request.add_classes else {}
    settings = json.loads(json.dumps(settings, default=str))
    # Checkpoints know an aligned run by the method that was asked for.
    stored_name = method.name("auto" if recipe.head == ALIGNED else recipe.head)
    identity = {
        "format_version": 1 if request.first_format else FORMAT_VERSION,
        "data": digest([rows.rows, input_keys(rows)]),
        "settings": {"method": stored_name, "model": base.name, **settings},
    }
    record = Record(rows.kind, method.name(recipe.head), base.hub_id, rows.columns, len(rows), publishable(settings))
    record = replace(record, requested_method=method.name(), fingerprint=digest(identity))
    # An encoder learns a rare label's few rows by heart, whatever their weight in the loss.
    weighted = task.problem_type == MULTI_LABEL and "class_weights" in training and not request.first_format
    lifts = fields.get("head_type") == "prototype" and (recipe.lifts_rare_labels or weighted)
    return Plan(
        task=task,
        method=method,
        base=base,
        continued=bool(trained),
        kept=tuple(kept),
        outputs=tuple(outputs),
        head=fields,
        freeze=freeze,
        seed=run.seed,
        training=training,
        names=names,
        calibrates="calibrate" in extras,
        lifts_rare_labels=lifts,
        record=record,
        identity=identity,
    )


def training_settings(recipe: Recipe, given: dict[str, Any]) -> dict[str, Any]:
    def rows_a_step(settings: dict[str, Any]) -> int:
        return settings["per_device_train_batch_size"] * settings.get("gradient_accumulation_steps", 1)

    settings = {**recipe.training, **{name: given[name] for name in given if not name.startswith(INCIDENTAL)}}
    if "max_steps" not in given:
        steps = settings.pop("max_steps")
        if "num_train_epochs" not in given:
            growth = rows_a_step(settings) * int(os.environ.get("WORLD_SIZE", 1)) / rows_a_step(recipe.training)
            settings["max_steps"] = max(min(steps, FEWEST_STEPS), math.ceil(steps / growth))
    return settings


def _freeze(recipe: Recipe, request: Request) -> str:
    asked = request.run.freeze
    if recipe.head == "probe" and asked not in (None, "encoder"):
        raise UnusedOption(f"The method probe keeps the encoder frozen, so it cannot take freeze={asked}.", ["freeze"])
    freeze = "encoder" if recipe.head == "probe" else recipe.freeze if asked is None else asked
    if freeze == "encoder" and "learning_rate" in request.training:
        notice("The encoder is frozen, so learning_rate has no effect. The head's rate is head_learning_rate.")
    return freeze


def _extras(recipe: Recipe, given: dict[str, bool], continued: bool) -> dict[str, bool]:
    """The extras that are on. A trained model may have seen the rows, so they cannot be trusted to calibrate it."""
    if unusable := sorted(name for name, wanted in given.items() if wanted and name not in recipe.extras):
        raise UnusedOption(
            f"This run has no use for {listed(unusable)}. calibrate is for any task but regression, under probe or a "
            "prototype head; name_rows for the classes or labels of single texts.",
            unusable,
        )
    chosen = {**recipe.extras, **({"calibrate": False} if continued else {}), **given}
    return {name: True for name, wanted in chosen.items() if wanted}


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()
