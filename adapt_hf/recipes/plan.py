"""From checked rows and options to a model, its settings and its record: all that comes before the trainer."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from datasets import Dataset, concatenate_datasets
from transformers import PreTrainedModel, set_seed

from ..console import notice
from ..data.examples import Examples
from ..data.identity import input_keys
from ..data.splits import Splits
from ..errors import AdaptError, UnusedOption, listed
from ..models.configuration_adapt import FORMAT_VERSION
from ..storage.loading import locate, read_config, reading
from ..storage.record import Record, publishable
from ..tasks.base import AUTO_HEAD
from ..tasks.rowwise import names_of
from .arguments import Options, extra_settings, training_settings
from .building import continued_model, encoder_config, head_settings, new_model, trained_head
from .methods import HEADS, Method

# Options that leave the model as it is, so they may change when a run is resumed.
INCIDENTAL = ("save_", "log", "hub_", "push_to_hub", "report_to", "run_name", "disable_tqdm", "dataloader_num_workers")


@dataclass
class Plan:
    """All that a run needs, checked. `names` are the labels' names as training rows."""

    splits: Splits
    method: Method
    model: PreTrainedModel
    processor: Any
    training: dict[str, Any]
    record: Record
    identity: dict[str, Any]
    names: Examples | None
    calibrates: bool

    def encode_training(self, rows: Examples) -> Dataset:
        """These rows, and after them the names."""
        task = self.splits.task
        parts = [task.encode_training(part, self.processor, self.model) for part in (rows, self.names) if part]
        return concatenate_datasets(parts) if self.names else parts[0]


def make_plan(
    splits: Splits,
    method: Method,
    given: Options,
    model_name: str | Path | None,
    seed: int,
    max_length: int | None,
    freeze: str | None,
) -> Plan:
    task, rows = splits.task, splits.train
    task.check_trainable(rows)
    outputs = task.outputs(rows)
    name = str(model_name or task.default_model(rows))
    source = locate(name)
    config = read_config(source)
    if trained_head(task, config):
        source = locate(name, refresh=True)
        config = read_config(source)
    with reading(source, "tokenizer or feature extractor"):
        processor = task.load_processor(source, encoder_config(config), max_length)

    trained = trained_head(task, config)
    head = method.head
    if head == "auto":
        free = not (method.mixup_name or given.head)
        head = trained or (task.auto_head(rows, encoder_config(config)) if free else AUTO_HEAD)
    recipe = task.recipe(rows, encoder_config(config), HEADS[head].get("head_type", "stock"), method.head == "auto")
    set_seed(seed)
    if trained is None:
        model = new_model(task, source, config, outputs, head_settings(head, recipe.config, given.head))
    elif head != trained or given.head:
        raise AdaptError(
            f"{name} has a trained {trained} head, which training keeps. "
            + (
                f"Leave out {listed(given.head)}"
                if given.head
                else f"Use the method {replace(method, head='auto').name('auto')}"
            )
            + ", or start from a plain encoder."
        )
    else:
        model = continued_model(task, source, config, outputs)
        splits = replace(splits, train=task.conform(rows, names_of(model.config)))
    processor = task.prepare(model, processor, rows)
    probes = head == "probe" and not recipe.tunes_probe
    if probes and freeze not in (None, "encoder"):
        raise UnusedOption(f"The method probe keeps the encoder frozen, so it cannot take freeze={freeze}.", ["freeze"])
    freeze = "encoder" if probes else recipe.freeze if freeze is None else freeze
    task.freeze(model, freeze)
    if freeze == "encoder" and "learning_rate" in given.training:
        notice("The encoder is frozen, so learning_rate has no effect. The head's rate is head_learning_rate.")

    if splits.evaluation is not None:
        splits = replace(splits, evaluation=task.conform(splits.evaluation, names_of(model.config)))
    for warning in [*splits.warnings(), *task.warnings(rows, processor, name)]:
        notice(warning)
    training = training_settings(recipe, method, given.training)
    extras = extra_settings(recipe, given.extras, continued=trained is not None)
    names = task.name_rows(splits.train) if extras.pop("name_rows", False) else None
    if names:
        extras["name_rows"] = True
    elif given.extras.get("name_rows"):
        notice("name_rows adds nothing, as the labels' names are not words that tell them apart.")
    shaping = {key: value for key, value in training.items() if not key.startswith(INCIDENTAL)}
    settings = {"seed": seed, "freeze": freeze, "max_length": max_length, **given.head, **extras, **shaping}
    settings = json.loads(json.dumps(settings, default=str))
    full_name = method.name("auto" if recipe.tunes_probe else head)
    identity = {
        "format_version": FORMAT_VERSION,
        "data": digest([rows.rows, input_keys(rows)]),
        "settings": {"method": full_name, "model": name, **settings},
    }
    record = Record(
        task=task.kind(rows),
        method=full_name,
        base_model=getattr(Record.of(config), "base_model", None) if Path(name).expanduser().exists() else name,
        columns=rows.columns,
        rows=len(rows),
        settings=publishable(settings),
        scored_on=splits.scored_on,
        fingerprint=digest(identity),
    )
    return Plan(splits, method, model, processor, training, record, identity, names, "calibrate" in extras)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()
